//! Reads the names in one folder, without following links.

use std::fs::{self, DirEntry};
use std::io;

use crate::WorkspacePath;

/// Each entry costs a call to the host, and more would use up a tool's time.
const MAX_ENTRIES: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Folder,
    File,
    Link,
    /// A pipe, socket or device, which could block whoever opens it.
    Special,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub path: WorkspacePath,
    pub kind: Kind,
}

pub struct Listing {
    /// Folders first, each kind by name.
    pub entries: Vec<Entry>,
    pub is_complete: bool,
}

impl Listing {
    pub fn of(folder: &WorkspacePath) -> Result<Self, String> {
        let mut found = fs::read_dir(folder.absolute()).map_err(|error| folder.explain(&error))?;
        let mut entries = Vec::new();
        let mut is_complete = true;
        for item in found.by_ref().take(MAX_ENTRIES) {
            match item.and_then(|item| entry(folder, &item)) {
                Ok(entry) => entries.push(entry),
                Err(_) => is_complete = false,
            }
        }
        entries.sort_unstable_by(|a, b| (a.kind, a.path.name()).cmp(&(b.kind, b.path.name())));
        Ok(Self { entries, is_complete: is_complete && found.next().is_none() })
    }

    pub fn find(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.path.name() == name)
    }
}

fn entry(folder: &WorkspacePath, item: &DirEntry) -> io::Result<Entry> {
    let kind = match item.file_type()? {
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_file() => Kind::File,
        kind if kind.is_symlink() => Kind::Link,
        _ => Kind::Special,
    };
    Ok(Entry { path: folder.child(&item.file_name().to_string_lossy()), kind })
}
