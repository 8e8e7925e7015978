//! Conversations and their messages. Messages are only ever appended, by the run that holds the
//! conversation.

use pooka_core::ids::new_id;
use pooka_core::message::{Message, Role};
use pooka_core::{Owner, now_millis};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row, query};

use crate::runs::Run;
use crate::{Result, Store};

#[derive(Debug, Clone, PartialEq)]
pub struct Conversation {
    pub id: String,
    pub title: Option<String>,
    pub created_at: i64,
    pub updated_at: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StoredMessage {
    pub id: String,
    /// Counts from 1 within the conversation.
    pub position: i64,
    pub run_id: Option<String>,
    pub message: Message,
    pub created_at: i64,
}

/// The latest `limit` messages before a position.
#[derive(Debug, Clone, Copy)]
pub struct MessageWindow {
    pub before: Option<i64>,
    pub limit: u32,
    /// Whether to include tool results, and assistant turns with no text.
    pub with_tools: bool,
}

impl Store {
    pub async fn conversation(&self, owner: &Owner, id: &str) -> Result<Option<Conversation>> {
        let select = query("SELECT * FROM conversations WHERE owner = $1 AND id = $2");
        let row = select.bind(owner.as_str()).bind(id).fetch_optional(&self.reader).await?;
        row.map(conversation).transpose()
    }

    /// Most recently active first, starting after the one with this `updated_at` and id.
    pub async fn conversations(
        &self,
        owner: &Owner,
        after: Option<(i64, &str)>,
        limit: u32,
    ) -> Result<Vec<Conversation>> {
        let (updated_at, id) = after.unwrap_or((i64::MAX, ""));
        let rows = query(
            "SELECT * FROM conversations WHERE owner = $1 AND (updated_at, id) < ($2, $3)
             ORDER BY updated_at DESC, id DESC LIMIT $4",
        )
        .bind(owner.as_str())
        .bind(updated_at)
        .bind(id)
        .bind(i64::from(limit))
        .fetch_all(&self.reader)
        .await?;
        rows.into_iter().map(conversation).collect()
    }

    pub async fn rename_conversation(
        &self,
        owner: &Owner,
        id: &str,
        title: &str,
    ) -> Result<Option<Conversation>> {
        let update = query("UPDATE conversations SET title = $3 WHERE owner = $1 AND id = $2");
        update.bind(owner.as_str()).bind(id).bind(title).execute(&self.writer).await?;
        self.conversation(owner, id).await
    }

    /// Deletes its messages and runs too. False when there is no such conversation.
    pub async fn delete_conversation(&self, owner: &Owner, id: &str) -> Result<bool> {
        let delete = query("DELETE FROM conversations WHERE owner = $1 AND id = $2");
        Ok(delete.bind(owner.as_str()).bind(id).execute(&self.writer).await?.rows_affected() > 0)
    }

    /// Oldest first.
    pub async fn messages(
        &self,
        owner: &Owner,
        conversation_id: &str,
        window: MessageWindow,
    ) -> Result<Vec<StoredMessage>> {
        let rows = query(
            "SELECT id, position, run_id, body, created_at FROM messages
             WHERE owner = $1 AND conversation_id = $2 AND position < $3 AND spoken >= $4
             ORDER BY position DESC LIMIT $5",
        )
        .bind(owner.as_str())
        .bind(conversation_id)
        .bind(window.before.unwrap_or(i64::MAX))
        .bind(i64::from(!window.with_tools))
        .bind(i64::from(window.limit))
        .fetch_all(&self.reader)
        .await?;
        rows.into_iter().rev().map(stored_message).collect()
    }

    /// All that one run has committed, oldest first.
    pub async fn messages_of(&self, run: &Run) -> Result<Vec<StoredMessage>> {
        let rows = query(
            "SELECT id, position, run_id, body, created_at FROM messages
             WHERE owner = $1 AND conversation_id = $2 AND run_id = $3 ORDER BY position",
        )
        .bind(run.owner.as_str())
        .bind(&run.conversation_id)
        .bind(&run.id)
        .fetch_all(&self.reader)
        .await?;
        rows.into_iter().map(stored_message).collect()
    }
}

/// Creates the run's conversation, or marks it as active now.
pub(crate) async fn touch(connection: &mut AnyConnection, run: &Run) -> Result<()> {
    query(
        "INSERT INTO conversations (owner, id, created_at, updated_at) VALUES ($1, $2, $3, $3)
         ON CONFLICT (owner, id) DO UPDATE SET updated_at = $3",
    )
    .bind(run.owner.as_str())
    .bind(&run.conversation_id)
    .bind(now_millis())
    .execute(connection)
    .await?;
    Ok(())
}

/// Gives the message's position.
pub(crate) async fn append(
    connection: &mut AnyConnection,
    run: &Run,
    message: &Message,
) -> Result<i64> {
    let spoken = match message.role {
        Role::Tool => false,
        Role::Assistant => !message.text().trim().is_empty(),
        Role::System | Role::User => true,
    };
    let row = query(
        "INSERT INTO messages (owner, conversation_id, position, id, run_id, spoken, body, created_at)
         SELECT $1, $2, COALESCE(MAX(position), 0) + 1, $3, $4, $5, $6, $7
         FROM messages WHERE owner = $1 AND conversation_id = $2 RETURNING position",
    )
    .bind(run.owner.as_str())
    .bind(&run.conversation_id)
    .bind(new_id("msg"))
    .bind(&run.id)
    .bind(i64::from(spoken))
    .bind(serde_json::to_string(message)?)
    .bind(now_millis())
    .fetch_one(connection)
    .await?;
    Ok(row.try_get(0)?)
}

fn conversation(row: AnyRow) -> Result<Conversation> {
    Ok(Conversation {
        id: row.try_get("id")?,
        title: row.try_get("title")?,
        created_at: row.try_get("created_at")?,
        updated_at: row.try_get("updated_at")?,
    })
}

fn stored_message(row: AnyRow) -> Result<StoredMessage> {
    Ok(StoredMessage {
        id: row.try_get("id")?,
        position: row.try_get("position")?,
        run_id: row.try_get("run_id")?,
        message: serde_json::from_str(&row.try_get::<String, _>("body")?)?,
        created_at: row.try_get("created_at")?,
    })
}
