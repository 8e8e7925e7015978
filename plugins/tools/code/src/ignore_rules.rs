//! Decides what `.gitignore` and `.ignore` files leave out.
//!
//! The nearest folder with a matching rule decides, and no rule reaches into a nested repository.

use std::rc::Rc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use pooka_toolkit::{Entry, Kind, Listing, WorkspacePath, read_lossy};

/// In rising order of precedence.
const FILE_NAMES: [&str; 2] = [".gitignore", ".ignore"];

/// Real ones are a few KiB, and every pattern has to be compiled.
const MAX_FILE_BYTES: u64 = 128 << 10;

#[derive(Clone, Default)]
pub struct IgnoreRules(Option<Rc<Layer>>);

struct Layer {
    folder: WorkspacePath,
    patterns: Gitignore,
    outer: IgnoreRules,
}

impl IgnoreRules {
    /// The rules that the folders above `folder` lay down.
    pub fn above(folder: &WorkspacePath) -> Self {
        let upwards: Vec<_> =
            std::iter::successors(folder.parent(), WorkspacePath::parent).collect();
        upwards.iter().rev().fold(Self::default(), |rules, ancestor| match Listing::of(ancestor) {
            Ok(listing) => rules.inside(ancestor, &listing),
            Err(_) => rules,
        })
    }

    /// These rules, with those of a folder that is being entered.
    pub fn inside(self, folder: &WorkspacePath, listing: &Listing) -> Self {
        let outer = if listing.find(".git").is_some() { Self::default() } else { self };
        let mut builder = GitignoreBuilder::new(".");
        let files = FILE_NAMES.iter().filter_map(|name| listing.find(name));
        for file in files.filter(|file| file.kind == Kind::File) {
            for line in read_lossy(&file.path, MAX_FILE_BYTES).unwrap_or_default().lines() {
                // As in Git, a malformed pattern matches nothing.
                let _ = builder.add_line(None, line);
            }
        }
        match builder.build() {
            Ok(patterns) if !patterns.is_empty() => {
                Self(Some(Rc::new(Layer { folder: folder.clone(), patterns, outer })))
            }
            _ => outer,
        }
    }

    pub fn exclude(&self, entry: &Entry) -> bool {
        if entry.path.name() == ".git" {
            return true;
        }
        let mut rules = self;
        while let Some(layer) = &rules.0 {
            let path = entry.path.below(&layer.folder);
            let verdict = layer.patterns.matched(path, entry.kind == Kind::Folder);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
            rules = &layer.outer;
        }
        false
    }
}
