//! Finds files by a glob or a part of their name, in any letter case and at any depth.

use globset::{GlobBuilder, GlobSet};
use pooka_toolkit::WorkspacePath;

use crate::how_to_see_more;
use crate::walk::Walk;

pub fn by_name(start: &WorkspacePath, pattern: &str, limit: usize) -> Result<String, String> {
    let pattern = pattern.trim().trim_start_matches("./").trim_start_matches('/');
    let glob = compile(pattern)?;
    let walk = Walk::of(start)?;
    // A name such as `[id].tsx` is also a glob, which does not match it.
    let found: Vec<_> = walk
        .files()
        .filter(|file| file.name() == pattern || glob.is_match(file.relative()))
        .collect();

    let mut lines: Vec<_> = found.iter().take(limit).map(|file| file.to_string()).collect();
    if found.is_empty() {
        lines.push(format!(
            "No file in `{start}` matches `{pattern}`. Ignored files are left out; \
             list_directory shows them."
        ));
    } else if found.len() > limit {
        lines.push(format!("[{limit} of {} files. {}]", found.len(), how_to_see_more(limit)));
    }
    lines.extend(walk.caveat);
    Ok(lines.join("\n"))
}

fn compile(pattern: &str) -> Result<GlobSet, String> {
    if pattern.is_empty() {
        return Err("give `name_pattern`: a part of a name, or a glob such as *.py".into());
    }
    let is_glob = pattern.contains(['*', '?', '[', '{']);
    let anywhere = if is_glob { format!("**/{pattern}") } else { format!("**/*{pattern}*") };
    GlobBuilder::new(&anywhere)
        .case_insensitive(true)
        .literal_separator(true)
        .build()
        .and_then(|glob| GlobSet::builder().add(glob).build())
        .map_err(|error| {
            format!("`name_pattern` is not a valid glob: {}; try one such as *.py", error.kind())
        })
}
