//! The tool of the `dev-doc-writer` skill.

mod report;
mod source_file;
#[cfg(test)]
mod tests;

use pooka_outline::{Language, Outline};
use pooka_plugin_sdk::{Workspace, manifest, plugin, tool};

/// Lists a source file's declarations and which are undocumented. Give path, or source and language.
#[tool(read_only)]
fn outline_source(
    /// A file in the workspace
    path: Option<String>,
    /// The code itself
    source: Option<String>,
    /// A language or a file name
    language: Option<String>,
) -> Result<String, String> {
    let (path, language) = (given(path), given(language));
    let source = match (given(source), path.as_deref()) {
        (Some(source), _) => {
            source_file::check_size(source.len())?;
            source
        }
        (None, Some(path)) => source_file::read(path.trim())?,
        (None, None) => return Err("give `path`, or `source` and `language`".into()),
    };
    let language =
        [language, path].iter().flatten().find_map(|name| Language::detect(name)).ok_or(
            "set `language` to Rust, Python, JavaScript, TypeScript, Java or Go; \
         no other can be outlined",
        )?;
    Ok(report::write(&Outline::of(&source, language), language))
}

/// Models often send an empty string for an argument they mean to leave out.
fn given(argument: Option<String>) -> Option<String> {
    argument.filter(|text| !text.trim().is_empty())
}

plugin! {
    manifest: manifest!("dev-doc-writer").workspace(Workspace::Read),
    tools: [outline_source],
}
