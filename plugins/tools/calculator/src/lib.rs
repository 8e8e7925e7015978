//! The `calculator` tool.

mod decimal;
mod functions;
mod literal;
mod number;
mod parser;
#[cfg(test)]
mod tests;

use pooka_plugin_sdk::{manifest, plugin, tool};

/// With the limit on a number's size, this bounds the work in one call.
const MAX_CHARACTERS: usize = 1000;

/// Works out a maths expression.
#[tool(read_only)]
fn calculator(
    /// Such as (2 + 3) * sqrt(16)
    expression: &str,
) -> Result<String, String> {
    let expression =
        expression.trim_end_matches(|c: char| c.is_whitespace() || "=＝?？".contains(c));
    if expression.is_empty() {
        return Err("the expression is empty; give one such as 2 * (3 + 4)".into());
    }
    if expression.chars().nth(MAX_CHARACTERS).is_some() {
        return Err(format!("the expression is over {MAX_CHARACTERS} characters; split it up"));
    }
    let value = parser::evaluate(expression)?;
    Ok(format!("{} = {value}", expression.trim_start()))
}

plugin! { manifest: manifest!("calculator"), tools: [calculator] }
