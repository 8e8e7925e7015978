//! Copies the records and the blobs to a folder and back, in a form that suits either database.
//!
//! The manifest is written last and holds the other files' checksums, so a backup that was cut
//! short or damaged is refused. What lies in the data folder is left to the caller.

mod blobs;
mod lines;
mod manifest;
mod restore;
mod save;
mod schema;

use std::path::Path;

pub use manifest::Manifest;
pub use restore::RestoreOptions;
pub use schema::{SKIPPED_TABLES, TABLES};

use crate::Error;

/// Told what is being copied, how many of them are done, and how many there are.
pub type Progress<'a> = &'a (dyn Fn(&'static str, u64, u64) + Sync);

fn cannot(verb: &str, path: &Path, error: std::io::Error) -> Error {
    Error::new(format!("cannot {verb} {}: {error}", path.display()))
}

fn damaged(path: &Path) -> Error {
    Error::new(format!("{} is damaged; copy the backup again, or use another", path.display()))
}
