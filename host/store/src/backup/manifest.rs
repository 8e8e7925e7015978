//! Says what a backup holds, and by being there, that it is whole.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lines::{Summary, Writer};
use super::{TABLES, cannot, damaged};
use crate::{Error, Result};

const FILE: &str = "manifest.json";

/// Raised when an older Pooka would misread a backup. A new table or column does not need that.
const FORMAT: u64 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    format: u64,
    pooka_version: String,
    created_at: i64,
    pub(super) tables: BTreeMap<String, Table>,
    pub(super) blobs: Summary,
    /// Blobs that rows refer to, but that the blob store did not have.
    pub missing_blobs: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Table {
    pub columns: Vec<String>,
    pub rows: Summary,
}

impl Manifest {
    pub(super) fn new(
        tables: BTreeMap<String, Table>,
        blobs: Summary,
        missing_blobs: Vec<String>,
    ) -> Self {
        Self {
            format: FORMAT,
            pooka_version: env!("CARGO_PKG_VERSION").into(),
            created_at: pooka_core::now_millis(),
            tables,
            blobs,
            missing_blobs,
        }
    }

    pub async fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let bytes = tokio::fs::read(&path).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::new(format!(
                "{} has no {FILE}, so it is not a backup, or one that was cut short; name a \
                 folder that `pooka backup` finished",
                folder.display()
            )),
            _ => cannot("read", &path, error),
        })?;
        let value: Value = serde_json::from_slice(&bytes).map_err(|_| damaged(&path))?;
        if let Some(format) = value["format"].as_u64().filter(|format| *format != FORMAT) {
            return Err(unknown(&format!("the format {format}")));
        }
        let manifest: Self = serde_json::from_value(value).map_err(|_| damaged(&path))?;
        if let Some(table) = manifest.tables.keys().find(|name| !TABLES.contains(&name.as_str())) {
            return Err(unknown(&format!("the table `{table}`")));
        }
        Ok(manifest)
    }

    pub(super) async fn write(&self, folder: &Path) -> Result<()> {
        let mut file = Writer::create(&folder.join(FILE)).await?;
        file.write(&serde_json::to_vec_pretty(self)?).await?;
        file.finish().await?;
        let sync = async { tokio::fs::File::open(folder).await?.sync_all().await };
        sync.await.map_err(|error| cannot("write", folder, error))
    }

    pub fn row_count(&self) -> u64 {
        self.tables.values().map(|table| table.rows.lines).sum()
    }

    pub fn blob_count(&self) -> u64 {
        self.blobs.lines
    }
}

pub(super) fn table_file(folder: &Path, table: &str) -> PathBuf {
    folder.join("tables").join(format!("{table}.jsonl"))
}

pub(super) fn unknown(what: &str) -> Error {
    Error::new(format!(
        "the backup has {what}, which this Pooka does not know; restore it with the version \
         that made it, or a later one"
    ))
}
