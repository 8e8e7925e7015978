//! Finds whose a row is, for callers who may act for any user of a namespace.

use pooka_core::Owner;
use sqlx::{Row, query};

use crate::documents::Document;
use crate::{Result, Store};

impl Store {
    /// Up to two, which is enough to tell that the id is ambiguous.
    pub async fn conversation_owners(&self, namespace: &str, id: &str) -> Result<Vec<Owner>> {
        let select = "SELECT owner FROM conversations
            WHERE id = $2 AND parent IS NULL AND SUBSTR(owner, 1, LENGTH($1)) = $1 LIMIT 2";
        self.owners(select, namespace, id).await
    }

    /// Up to two, which is enough to tell that the id is ambiguous.
    pub async fn file_owners(&self, namespace: &str, id: &str) -> Result<Vec<Owner>> {
        let select =
            "SELECT owner FROM files WHERE id = $2 AND SUBSTR(owner, 1, LENGTH($1)) = $1 LIMIT 2";
        self.owners(select, namespace, id).await
    }

    pub async fn document_names<T: Document>(
        &self,
        namespace: &str,
    ) -> Result<Vec<(Owner, String)>> {
        let select = query(
            "SELECT owner, name FROM documents WHERE kind = $2 AND SUBSTR(owner, 1, LENGTH($1)) = $1",
        );
        let rows = select.bind(prefix(namespace)).bind(T::KIND).fetch_all(&self.reader).await?;
        rows.iter().map(|row| Ok((Owner::from_stored(row.try_get(0)?), row.try_get(1)?))).collect()
    }

    async fn owners(&self, select: &'static str, namespace: &str, id: &str) -> Result<Vec<Owner>> {
        let rows = query(select).bind(prefix(namespace)).bind(id).fetch_all(&self.reader).await?;
        rows.iter().map(|row| Ok(Owner::from_stored(row.try_get(0)?))).collect()
    }
}

/// Compared whole, since `LIKE` ignores letter case on SQLite and a range depends on collation.
fn prefix(namespace: &str) -> String {
    format!("{namespace}/")
}
