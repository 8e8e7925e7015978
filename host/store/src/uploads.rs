//! Files that arrive in parts.

use std::collections::BTreeMap;

use pooka_core::{Owner, now_millis};
use sqlx::{AnyConnection, Row, query};

use crate::files::{self, Blob, File, sweep_job};
use crate::{Result, Store};

#[derive(Debug, Clone, PartialEq)]
pub struct Upload {
    pub id: String,
    pub name: String,
    pub size: u64,
    pub parts: u32,
    /// SHA-256 or MD5, in lower-case hex.
    pub checksum: String,
    /// Set once it is whole.
    pub file_id: Option<String>,
    pub expires_at: i64,
    /// The key and size of each part that has arrived.
    pub received: BTreeMap<u32, (String, u64)>,
}

impl Upload {
    pub fn missing(&self) -> Vec<u32> {
        (0..self.parts)
            .filter(|number| self.file_id.is_none() && !self.received.contains_key(number))
            .collect()
    }
}

impl Store {
    /// Starts it afresh, with no parts, or as whole if there is a `file`.
    pub async fn put_upload(
        &self,
        owner: &Owner,
        upload: &Upload,
        file: Option<&File>,
    ) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        let delete = query("DELETE FROM upload_parts WHERE owner = $1 AND upload_id = $2");
        let dropped =
            delete.bind(owner.as_str()).bind(&upload.id).execute(&mut *transaction).await?;
        if let Some(file) = file {
            files::put(&mut transaction, owner, file).await?;
        }
        query(
            "INSERT INTO uploads (owner, id, name, size, parts, checksum, file_id, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (owner, id)
             DO UPDATE SET name = $3, size = $4, parts = $5, file_id = $7, expires_at = $8",
        )
        .bind(owner.as_str())
        .bind(&upload.id)
        .bind(&upload.name)
        .bind(upload.size as i64)
        .bind(i64::from(upload.parts))
        .bind(&upload.checksum)
        .bind(file.map(|file| file.id.clone()))
        .bind(upload.expires_at)
        .execute(&mut *transaction)
        .await?;
        let sweep = (dropped.rows_affected() > 0).then(sweep_job);
        self.commit_with(transaction, sweep.as_slice()).await
    }

    /// An expired one is not found.
    pub async fn upload(&self, owner: &Owner, id: &str) -> Result<Option<Upload>> {
        let select =
            query("SELECT * FROM uploads WHERE owner = $1 AND id = $2 AND expires_at >= $3");
        let row = select
            .bind(owner.as_str())
            .bind(id)
            .bind(now_millis())
            .fetch_optional(&self.reader)
            .await?;
        let Some(row) = row else { return Ok(None) };
        let parts = query(
            "SELECT number, blob_key, size FROM upload_parts WHERE owner = $1 AND upload_id = $2",
        );
        let mut received = BTreeMap::new();
        for part in parts.bind(owner.as_str()).bind(id).fetch_all(&self.reader).await? {
            let (number, size): (i64, i64) = (part.try_get(0)?, part.try_get(2)?);
            received.insert(number as u32, (part.try_get(1)?, size as u64));
        }
        Ok(Some(Upload {
            id: id.into(),
            name: row.try_get("name")?,
            size: row.try_get::<i64, _>("size")? as u64,
            parts: row.try_get::<i64, _>("parts")? as u32,
            checksum: row.try_get("checksum")?,
            file_id: row.try_get("file_id")?,
            expires_at: row.try_get("expires_at")?,
            received,
        }))
    }

    /// Replaces a part with that number, and gives the upload more time. False when the upload is
    /// gone or whole.
    pub async fn put_part(
        &self,
        owner: &Owner,
        id: &str,
        number: u32,
        blob: &Blob,
        expires_at: i64,
    ) -> Result<bool> {
        let mut transaction = self.writer.begin().await?;
        if !extend(&mut transaction, owner, id, expires_at).await? {
            return Ok(false);
        }
        let delete =
            query("DELETE FROM upload_parts WHERE owner = $1 AND upload_id = $2 AND number = $3");
        let delete = delete.bind(owner.as_str()).bind(id).bind(i64::from(number));
        let replaced = delete.execute(&mut *transaction).await?.rows_affected() > 0;
        files::keep(&mut transaction, blob).await?;
        query(
            "INSERT INTO upload_parts (owner, upload_id, number, blob_key, size) VALUES ($1, $2, $3, $4, $5)",
        )
        .bind(owner.as_str())
        .bind(id)
        .bind(i64::from(number))
        .bind(&blob.key)
        .bind(blob.size as i64)
        .execute(&mut *transaction)
        .await?;
        let sweep = replaced.then(sweep_job);
        self.commit_with(transaction, sweep.as_slice()).await.map(|()| true)
    }

    /// Puts a file in place of its parts. False when the upload is gone or whole.
    pub async fn finish_upload(
        &self,
        owner: &Owner,
        id: &str,
        file: &File,
        expires_at: i64,
    ) -> Result<bool> {
        let mut transaction = self.writer.begin().await?;
        if !extend(&mut transaction, owner, id, expires_at).await? {
            return Ok(false);
        }
        files::put(&mut transaction, owner, file).await?;
        let update = query("UPDATE uploads SET file_id = $3 WHERE owner = $1 AND id = $2");
        update.bind(owner.as_str()).bind(id).bind(&file.id).execute(&mut *transaction).await?;
        let delete = query("DELETE FROM upload_parts WHERE owner = $1 AND upload_id = $2");
        delete.bind(owner.as_str()).bind(id).execute(&mut *transaction).await?;
        self.commit_with(transaction, &[sweep_job()]).await.map(|()| true)
    }

    /// False when there is no such upload.
    pub async fn delete_upload(&self, owner: &Owner, id: &str) -> Result<bool> {
        let mut transaction = self.writer.begin().await?;
        let delete =
            query("DELETE FROM uploads WHERE owner = $1 AND id = $2").bind(owner.as_str()).bind(id);
        let deleted = delete.execute(&mut *transaction).await?.rows_affected() > 0;
        self.commit_with(transaction, &[sweep_job()]).await.map(|()| deleted)
    }
}

/// Locks an upload and gives it more time. False when it is gone or whole.
async fn extend(
    connection: &mut AnyConnection,
    owner: &Owner,
    id: &str,
    expires_at: i64,
) -> Result<bool> {
    let update = query(
        "UPDATE uploads SET expires_at = $3 WHERE owner = $1 AND id = $2 AND file_id IS NULL",
    );
    let update = update.bind(owner.as_str()).bind(id).bind(expires_at);
    Ok(update.execute(connection).await?.rows_affected() > 0)
}
