//! Tools that map, search and outline the code in the calling user's workspace.

mod declarations;
mod find;
mod ignore_rules;
mod search;
mod structure;
#[cfg(test)]
mod tests;
mod walk;

use pooka_plugin_sdk::{Workspace, manifest, plugin, tool};
use pooka_toolkit::WorkspacePath;

const DEFAULT_DEPTH: u32 = 4;
const DEFAULT_MATCHES: u32 = 20;
const DEFAULT_FILES: u32 = 50;

/// More would crowd the model's context.
const MAX_RESULTS: usize = 200;

/// Shows a project's tree of folders and files, less those that it ignores.
#[tool(read_only)]
fn analyze_project_structure(
    /// The whole workspace by default
    directory_path: Option<String>,
    max_depth: Option<u32>,
) -> Result<String, String> {
    let max_depth = max_depth.unwrap_or(DEFAULT_DEPTH).max(1);
    structure::describe(&start(directory_path)?, max_depth as usize)
}

/// Finds the lines that match a regular expression in the workspace's files.
#[tool(read_only)]
fn search_code(
    pattern: &str,
    /// A folder or file; the whole workspace by default
    directory_path: Option<String>,
    case_sensitive: Option<bool>,
    max_results: Option<u32>,
) -> Result<String, String> {
    let regex = search::compile(pattern, case_sensitive.unwrap_or(false))?;
    search::matching_lines(&start(directory_path)?, &regex, limit(max_results, DEFAULT_MATCHES))
}

/// Finds files in the workspace by name.
#[tool(read_only)]
fn find_files(
    /// Part of a name, or a glob such as *.py or src/**/*.ts
    name_pattern: &str,
    /// The whole workspace by default
    directory_path: Option<String>,
    max_results: Option<u32>,
) -> Result<String, String> {
    find::by_name(&start(directory_path)?, name_pattern, limit(max_results, DEFAULT_FILES))
}

/// Lists a source file's imports, classes and functions, with their line numbers.
#[tool(read_only)]
fn analyze_file(
    /// Python, JavaScript, TypeScript, Rust, Java or Go
    file_path: &str,
) -> Result<String, String> {
    declarations::describe(&WorkspacePath::root().resolve(file_path)?)
}

fn start(directory_path: Option<String>) -> Result<WorkspacePath, String> {
    WorkspacePath::root().resolve(&directory_path.unwrap_or_default())
}

fn limit(asked: Option<u32>, default: u32) -> usize {
    (asked.unwrap_or(default) as usize).clamp(1, MAX_RESULTS)
}

/// The next step when there are more than `limit` results.
fn how_to_see_more(limit: usize) -> String {
    let advice = "Narrow the pattern or `directory_path`";
    if limit < MAX_RESULTS {
        return format!("{advice}, or raise `max_results` (up to {MAX_RESULTS}).");
    }
    format!("{advice}.")
}

plugin! {
    manifest: manifest!("code").workspace(Workspace::Read),
    tools: [analyze_project_structure, search_code, find_files, analyze_file],
}
