//! The `read_file`, `write_file` and `list_directory` tools, over the calling user's workspace.

mod list;
mod read;
#[cfg(test)]
mod tests;
mod write;

use pooka_plugin_sdk::{Workspace, manifest, plugin, tool};
use pooka_toolkit::WorkspacePath;

/// Reads a text file in the workspace. A long one comes in parts.
#[tool(read_only)]
fn read_file(
    /// Relative to the workspace
    file_path: &str,
    /// Counted from 1
    start_line: Option<u32>,
    max_lines: Option<u32>,
) -> Result<String, String> {
    let file = WorkspacePath::root().resolve(file_path)?;
    let max_lines = max_lines.filter(|count| *count > 0).unwrap_or(u32::MAX);
    read::excerpt(&file, start_line.unwrap_or(1) as usize, max_lines as usize)
}

/// Creates or replaces a file in the workspace, making its folders as needed.
#[tool]
fn write_file(
    /// Relative to the workspace
    file_path: &str,
    /// The file's whole text
    content: &str,
) -> Result<String, String> {
    if file_path.trim_end().ends_with('/') {
        return Err(format!("`{file_path}` names a folder; add the file's name"));
    }
    write::save(&WorkspacePath::root().resolve(file_path)?, content)
}

/// Lists a folder in the workspace.
#[tool(read_only)]
fn list_directory(
    /// The workspace itself by default
    directory_path: Option<String>,
) -> Result<String, String> {
    list::describe(&WorkspacePath::root().resolve(&directory_path.unwrap_or_default())?)
}

plugin! {
    manifest: manifest!("files").workspace(Workspace::Write),
    tools: [read_file, write_file, list_directory],
}
