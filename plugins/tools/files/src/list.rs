//! Describes one folder's entries.

use std::fs;

use pooka_toolkit::{Entry, Kind, Listing, WorkspacePath, size};

/// More would crowd the model's context.
const MAX_SHOWN: usize = 300;

pub fn describe(folder: &WorkspacePath) -> Result<String, String> {
    folder.require_folder()?;
    let Listing { entries, is_complete } = Listing::of(folder)?;
    let mut lines: Vec<_> = entries.iter().take(MAX_SHOWN).map(line).collect();
    if !is_complete || entries.len() > MAX_SHOWN {
        let bound = if is_complete { "" } else { "more than " };
        lines.push(format!(
            "[{} of {bound}{} entries. find_files finds the others by name.]",
            lines.len(),
            entries.len()
        ));
    }
    if lines.is_empty() {
        return Ok(format!("[`{folder}` is empty.]"));
    }
    Ok(lines.join("\n"))
}

fn line(Entry { path, kind }: &Entry) -> String {
    match kind {
        Kind::Folder => format!("{path}/"),
        Kind::File => match fs::symlink_metadata(path.absolute()) {
            Ok(metadata) => format!("{path} ({})", size(metadata.len())),
            Err(_) => path.to_string(),
        },
        Kind::Link => format!("{path} (symbolic link)"),
        Kind::Special => format!("{path} (special file)"),
    }
}
