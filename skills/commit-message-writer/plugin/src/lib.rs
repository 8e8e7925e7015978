//! The tools of the `commit-message-writer` skill, which follow Conventional Commits 1.0.0.

mod check;
mod compose;
mod footer;
mod header;
mod review;
#[cfg(test)]
mod tests;

use pooka_plugin_sdk::{manifest, plugin, tool};

use compose::Parts;

/// Builds a Conventional Commits message.
#[tool(read_only)]
fn build_commit_message(
    /// Such as feat or fix
    r#type: &str,
    /// What the commit does, in one short line
    subject: &str,
    scope: Option<String>,
    /// Why the change was made
    body: Option<String>,
    /// What users must change, if anything
    breaking_change: Option<String>,
    /// Such as "Refs: #12"
    footers: Option<Vec<String>>,
) -> Result<String, String> {
    let (message, review) = compose::message(&Parts {
        kind: r#type,
        subject,
        scope: scope.as_deref().unwrap_or_default(),
        body: body.as_deref().unwrap_or_default(),
        breaking_change: breaking_change.as_deref().unwrap_or_default(),
        footers: footers.as_deref().unwrap_or_default(),
    })?;
    if review.problems.is_empty() {
        return Ok(message);
    }
    Ok(format!("{message}\n\n--- The message ends above this line. ---\n{}", review.list()))
}

/// Lists the problems in a commit message.
#[tool(read_only)]
fn check_commit_message(message: &str) -> String {
    check::message(message).to_string()
}

plugin! {
    manifest: manifest!("commit-message-writer"),
    tools: [build_commit_message, check_commit_message],
}
