//! What is remembered of each user, and what it was before.

use pooka_core::ids::new_id;
use pooka_core::{Digest, Owner};
use serde::{Deserialize, Serialize};
use sqlx::{Row, query};
use utoipa::ToSchema;

use crate::messages::{Chore, StoredMessage, mark_done};
use crate::{Result, Store, json_column};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub id: String,
    /// What it is about. A user has one fact for each key.
    pub key: String,
    pub category: Category,
    pub content: String,
    /// From 1 to 10.
    pub importance: u8,
    /// The ids of the latest messages that said it.
    pub sources: Vec<String>,
    pub created_at: i64,
    /// When the user last said it or edited it.
    pub updated_at: i64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// Who the user is.
    #[default]
    User,
    /// What they like, and how they want to be answered.
    Preference,
    Project,
    /// Where something is to be found.
    Reference,
}

/// A fact as it was until something ended it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Past {
    pub ending: Ending,
    pub ended_at: i64,
    /// None once it is forgotten.
    pub fact: Option<Fact>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Superseded,
    /// The user said that it no longer holds.
    Retracted,
    /// It gave way to the cap.
    Evicted,
    /// The user had it deleted, and its history with it.
    Forgotten,
}

/// A user's facts at one moment, oldest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Facts {
    pub all: Vec<Fact>,
    version: i64,
}

impl Store {
    pub async fn facts(&self, owner: &Owner) -> Result<Facts> {
        let select = query(
            "SELECT v.version, f.body FROM fact_versions v LEFT JOIN facts f ON f.owner = v.owner
             WHERE v.owner = $1 ORDER BY f.id",
        );
        let mut facts = Facts::default();
        for row in select.bind(owner.as_str()).fetch_all(&self.reader).await? {
            facts.version = row.try_get("version")?;
            let body: Option<String> = row.try_get("body")?;
            facts.all.extend(body.map(|body| serde_json::from_str::<Fact>(&body)).transpose()?);
        }
        Ok(facts)
    }

    /// Replaces `before` by `after`, adds to the history by key, and marks `extracted` as done, all
    /// or nothing. False when the facts or those messages have changed since they were read.
    pub async fn change_facts(
        &self,
        owner: &Owner,
        before: &Facts,
        after: &[Fact],
        ended: &[(String, Past)],
        extracted: &[StoredMessage],
    ) -> Result<bool> {
        let mut transaction = self.writer.begin().await?;
        let raise = query(
            "INSERT INTO fact_versions (owner, version) VALUES ($1, 1) ON CONFLICT (owner)
             DO UPDATE SET version = fact_versions.version + 1 RETURNING version",
        );
        let version: i64 =
            raise.bind(owner.as_str()).fetch_one(&mut *transaction).await?.try_get(0)?;
        if version != before.version + 1
            || !mark_done(&mut transaction, owner, extracted, Chore::Extract).await?
        {
            return Ok(false);
        }
        for gone in before.all.iter().filter(|fact| !after.contains(fact)) {
            let delete = query("DELETE FROM facts WHERE owner = $1 AND id = $2");
            delete.bind(owner.as_str()).bind(&gone.id).execute(&mut *transaction).await?;
        }
        for new in after.iter().filter(|fact| !before.all.contains(fact)) {
            let insert = query("INSERT INTO facts (owner, id, body) VALUES ($1, $2, $3)");
            let insert =
                insert.bind(owner.as_str()).bind(&new.id).bind(serde_json::to_string(new)?);
            insert.execute(&mut *transaction).await?;
        }
        for (key, past) in ended {
            let key = Digest::of(key);
            if past.ending == Ending::Forgotten {
                let delete = query("DELETE FROM fact_history WHERE owner = $1 AND key_digest = $2");
                delete.bind(owner.as_str()).bind(key.as_str()).execute(&mut *transaction).await?;
            }
            query("INSERT INTO fact_history (owner, id, key_digest, body) VALUES ($1, $2, $3, $4)")
                .bind(owner.as_str())
                .bind(new_id("past"))
                .bind(key.as_str())
                .bind(serde_json::to_string(past)?)
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// What one key, or every key, has meant, oldest first.
    pub async fn fact_history(&self, owner: &Owner, key: Option<&str>) -> Result<Vec<Past>> {
        let select = query(
            "SELECT body FROM fact_history WHERE owner = $1 AND ($2 = '' OR key_digest = $2) ORDER BY id",
        );
        let key = key.map(|key| Digest::of(key).to_string()).unwrap_or_default();
        let rows = select.bind(owner.as_str()).bind(key).fetch_all(&self.reader).await?;
        rows.iter().map(|row| json_column(row, "body")).collect()
    }
}
