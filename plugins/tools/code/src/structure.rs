//! Draws a project's tree. A large one loses its deepest levels, not its last folders.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use pooka_toolkit::{Entry, Kind, WorkspacePath, counted};

use crate::walk::Walk;

/// More would crowd the model's context.
const MAX_LINES: usize = 400;

/// Enough to tell what a project is written in.
const MAX_EXTENSIONS: usize = 8;

pub fn describe(start: &WorkspacePath, max_depth: usize) -> Result<String, String> {
    let walk = Walk::of(start)?;
    let depths: Vec<_> =
        walk.entries.iter().map(|entry| entry.path.below(start).split('/').count()).collect();
    let count_to = |depth: usize| depths.iter().filter(|own| **own <= depth).count();
    let deepest = depths.iter().copied().max().unwrap_or(1);
    let wanted = max_depth.min(deepest);
    let depth = (1..=wanted).take_while(|depth| count_to(*depth) <= MAX_LINES).last().unwrap_or(1);

    let mut lines = vec![summary(start, &walk)];
    for index in (0..depths.len()).filter(|index| depths[*index] <= depth).take(MAX_LINES) {
        let own = depths[index];
        let inside = depths[index + 1..].iter().take_while(|next| **next > own).count();
        let label = label(&walk.entries[index], &walk.entries[index + 1..][..inside]);
        lines.push(format!("{}{label}", "  ".repeat(own - 1)));
    }
    if count_to(depth) > MAX_LINES {
        lines.push(format!(
            "[{MAX_LINES} of {} entries at the top. find_files finds the others by name.]",
            count_to(depth)
        ));
    } else if depth < deepest {
        let deeper = if depth < wanted { "" } else { ", or raise `max_depth`" };
        lines.push(format!(
            "[Shown to depth {depth} of {deepest}. For more, give a folder as \
             `directory_path`{deeper}.]"
        ));
    }
    lines.extend(walk.caveat);
    Ok(lines.join("\n"))
}

fn label(entry: &Entry, inside: &[Entry]) -> String {
    let name = entry.path.name();
    match entry.kind {
        Kind::Folder => format!("{name}/ ({})", counted(count(inside, Kind::File), "file")),
        Kind::Link => format!("{name} (symbolic link)"),
        Kind::File | Kind::Special => name.into(),
    }
}

fn summary(start: &WorkspacePath, walk: &Walk) -> String {
    let mut extensions = BTreeMap::<&str, usize>::new();
    for file in walk.files() {
        if let Some((_, extension)) = file.name().trim_start_matches('.').rsplit_once('.') {
            *extensions.entry(extension).or_default() += 1;
        }
    }
    let mut extensions: Vec<_> = extensions.into_iter().collect();
    extensions.sort_by_key(|(_, files)| Reverse(*files));
    let commonest: Vec<_> = extensions
        .iter()
        .take(MAX_EXTENSIONS)
        .map(|(extension, files)| format!("{files} .{extension}"))
        .collect();
    let kinds =
        if commonest.is_empty() { String::new() } else { format!(" ({})", commonest.join(", ")) };
    format!(
        "`{start}` holds {} and {}{kinds}.",
        counted(count(&walk.entries, Kind::Folder), "folder"),
        counted(count(&walk.entries, Kind::File), "file"),
    )
}

fn count(entries: &[Entry], kind: Kind) -> usize {
    entries.iter().filter(|entry| entry.kind == kind).count()
}
