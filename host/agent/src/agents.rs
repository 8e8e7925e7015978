//! The agents that a run can name. There is one: the general assistant.

use pooka_core::{Problem, Result, shorten};

pub const DEFAULT: &str = "assistant";

const ALIASES: [&str; 3] = ["default", "general", "通用助理"];

/// The agent's own name, given any of its names or none.
pub fn resolve(name: Option<&str>) -> Result<&'static str> {
    let name = name.unwrap_or_default().trim().to_lowercase();
    if name.is_empty() || name == DEFAULT || ALIASES.contains(&name.as_str()) {
        return Ok(DEFAULT);
    }
    let detail = format!("there is no agent `{}`; choose one of: {DEFAULT}", shorten(&name, 80));
    Err(Problem::new(404, "agent_not_found", detail))
}
