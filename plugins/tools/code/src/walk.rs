//! Gathers what is under a folder, less what is ignored. Links are listed but never followed.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use pooka_toolkit::{Entry, Kind, Listing, WorkspacePath};

use crate::ignore_rules::IgnoreRules;

/// Their paths take some ten MiB of a plugin's memory.
const MAX_ENTRIES: usize = 50_000;

/// A third of the time that the host gives a call by default, leaving the rest to a search.
const MAX_TIME: Duration = Duration::from_secs(10);

pub struct Walk {
    /// By path, with each folder just before what it holds.
    pub entries: Vec<Entry>,
    /// Why some entries are missing, if any are.
    pub caveat: Option<String>,
}

impl Walk {
    /// Goes level by level, so that one huge folder cannot use up the limits before the top of a
    /// project is seen.
    pub fn of(start: &WorkspacePath) -> Result<Self, String> {
        start.require_folder()?;
        let began = Instant::now();
        let mut walk = Self { entries: Vec::new(), caveat: None };
        let mut pending = VecDeque::from([(start.clone(), IgnoreRules::above(start))]);
        while let Some((folder, rules)) = pending.pop_front() {
            if walk.entries.len() >= MAX_ENTRIES || began.elapsed() > MAX_TIME {
                walk.caveat = Some(format!(
                    "[`{start}` is too large to visit whole, so its deeper folders were left out. \
                     Give a narrower `directory_path`.]"
                ));
                break;
            }
            let listing = match Listing::of(&folder) {
                Ok(listing) => listing,
                Err(error) if folder == *start => return Err(error),
                Err(_) => Listing { entries: Vec::new(), is_complete: false },
            };
            if !listing.is_complete {
                walk.caveat = Some(format!("[Not all of `{folder}` could be read.]"));
            }
            let rules = rules.inside(&folder, &listing);
            for entry in listing.entries.into_iter().filter(|entry| !rules.exclude(entry)) {
                if entry.kind == Kind::Folder {
                    pending.push_back((entry.path.clone(), rules.clone()));
                }
                walk.entries.push(entry);
            }
        }
        // With NUL for `/`, `a/b` sorts before `a.rs`.
        walk.entries.sort_by_cached_key(|entry| entry.path.relative().replace('/', "\0"));
        Ok(walk)
    }

    pub fn files(&self) -> impl Iterator<Item = &WorkspacePath> {
        self.entries.iter().filter(|entry| entry.kind == Kind::File).map(|entry| &entry.path)
    }
}
