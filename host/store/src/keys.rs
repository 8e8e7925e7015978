//! API keys. Only their hashes are stored, and a row is never deleted, so the first key ends
//! local mode for good.
//!
//! Reading a key would be a large part of a request's cost, so each process trusts what it has read
//! for one [`LEASE`]. A change that takes access away waits that long before it reports success. So it
//! then holds on every node, and for `pooka keys` too, with no message between them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use pooka_core::ids::new_id;
use pooka_core::{Digest, Owner, lock, now_millis};
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{Row, query};
use utoipa::ToSchema;

use crate::sealing::random;
use crate::{Result, Store, from_text, variant_name};

const LEASE: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyKind {
    /// One user.
    User,
    /// Acts for any user of its namespace.
    Service,
    /// Does that, and manages the server.
    Admin,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Key {
    pub id: String,
    pub kind: KeyKind,
    pub name: String,
    /// Who it acts as when a request names no user.
    pub owner: Owner,
    pub created_at: i64,
    pub expires_at: Option<i64>,
    pub revoked_at: Option<i64>,
}

impl Key {
    pub fn new(kind: KeyKind, name: String, owner: Owner, expires_at: Option<i64>) -> Self {
        let (id, created_at) = (new_id("key"), now_millis());
        Self { id, kind, name, owner, created_at, expires_at, revoked_at: None }
    }

    /// 192 random bits, so a fast hash is enough to store it.
    pub fn generate_token() -> String {
        format!("pk_{}", hex::encode(random::<24>()))
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Lookup {
    Any,
    Hash(Digest),
    Id(String),
}

/// The answers to reads that began during the current lease.
#[derive(Default)]
pub(crate) struct RecentKeys {
    since: Option<Instant>,
    answers: HashMap<Lookup, Option<Key>>,
}

impl Store {
    pub async fn add_key(&self, key: &Key, token: &str) -> Result<()> {
        let ends_local_mode = self.read_key(&Lookup::Any).await?.is_none();
        self.add_key_at_start(key, token).await?;
        if ends_local_mode {
            tokio::time::sleep(LEASE).await;
        }
        Ok(())
    }

    /// For a server that has yet to read any. Does nothing if the token is stored already.
    pub async fn add_key_at_start(&self, key: &Key, token: &str) -> Result<()> {
        query(
            "INSERT INTO api_keys (id, hash, kind, name, owner, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (hash) DO NOTHING",
        )
        .bind(&key.id)
        .bind(Digest::of(token).as_str())
        .bind(variant_name(&key.kind)?)
        .bind(&key.name)
        .bind(key.owner.as_str())
        .bind(key.created_at)
        .bind(key.expires_at)
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    pub async fn has_keys(&self) -> Result<bool> {
        Ok(self.recent_key(Lookup::Any).await?.is_some())
    }

    pub async fn key_by_token(&self, token: &str) -> Result<Option<Key>> {
        self.recent_key(Lookup::Hash(Digest::of(token))).await
    }

    pub async fn key(&self, id: &str) -> Result<Option<Key>> {
        self.recent_key(Lookup::Id(id.into())).await
    }

    async fn recent_key(&self, lookup: Lookup) -> Result<Option<Key>> {
        let lease = {
            let mut recent = lock(&self.recent_keys);
            if recent.since.is_none_or(|since| since.elapsed() >= LEASE) {
                recent.since = Some(Instant::now());
                recent.answers.clear();
            }
            if let Some(answer) = recent.answers.get(&lookup) {
                return Ok(answer.clone());
            }
            recent.since
        };
        let answer = self.read_key(&lookup).await?;
        let mut recent = lock(&self.recent_keys);
        // An unknown token is not kept: it may be made next, and anyone can send any number of them.
        if recent.since == lease && (answer.is_some() || lookup == Lookup::Any) {
            recent.answers.insert(lookup, answer.clone());
        }
        Ok(answer)
    }

    async fn read_key(&self, lookup: &Lookup) -> Result<Option<Key>> {
        let select = match lookup {
            Lookup::Any => query("SELECT * FROM api_keys LIMIT 1"),
            Lookup::Hash(hash) => {
                query("SELECT * FROM api_keys WHERE hash = $1").bind(hash.as_str())
            }
            Lookup::Id(id) => query("SELECT * FROM api_keys WHERE id = $1").bind(id),
        };
        select.fetch_optional(&self.reader).await?.map(key).transpose()
    }

    /// Oldest first, starting after the key with id `after`.
    pub async fn keys(&self, after: &str, limit: u32) -> Result<Vec<Key>> {
        let select = query("SELECT * FROM api_keys WHERE id > $1 ORDER BY id LIMIT $2");
        let rows = select.bind(after).bind(i64::from(limit)).fetch_all(&self.reader).await?;
        rows.into_iter().map(key).collect()
    }

    pub async fn revoke_key(&self, id: &str) -> Result<Option<Key>> {
        let update =
            query("UPDATE api_keys SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL");
        update.bind(id).bind(now_millis()).execute(&self.writer).await?;
        self.changed_key(id).await
    }

    pub async fn expire_key(&self, id: &str, expires_at: Option<i64>) -> Result<Option<Key>> {
        let update = query("UPDATE api_keys SET expires_at = $2 WHERE id = $1");
        update.bind(id).bind(expires_at).execute(&self.writer).await?;
        self.changed_key(id).await
    }

    async fn changed_key(&self, id: &str) -> Result<Option<Key>> {
        let changed = self.read_key(&Lookup::Id(id.into())).await?;
        if changed.is_some() {
            tokio::time::sleep(LEASE).await;
        }
        Ok(changed)
    }
}

fn key(row: AnyRow) -> Result<Key> {
    Ok(Key {
        id: row.try_get("id")?,
        kind: from_text(row.try_get("kind")?)?,
        name: row.try_get("name")?,
        owner: Owner::from_stored(row.try_get("owner")?),
        created_at: row.try_get("created_at")?,
        expires_at: row.try_get("expires_at")?,
        revoked_at: row.try_get("revoked_at")?,
    })
}
