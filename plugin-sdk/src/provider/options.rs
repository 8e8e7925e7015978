//! The options of a request, parsed.

use serde::Deserialize;
use serde_json::{Map, Number, Value};

use super::{Failure, Request};

/// Only what was configured or asked for is present, so send nothing that is absent here.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Options {
    pub temperature: Option<Number>,
    pub top_p: Option<Number>,
    pub max_tokens: Option<u64>,
    pub stop: Vec<String>,
    pub frequency_penalty: Option<Number>,
    pub presence_penalty: Option<Number>,
    pub seed: Option<i64>,
    pub tool_choice: Option<Value>,
    pub parallel_tool_calls: Option<bool>,
    pub response_format: Option<Value>,
    pub reasoning_effort: Option<String>,
    pub enable_thinking: Option<bool>,
    pub thinking_budget: Option<u64>,
    pub dimensions: Option<u64>,
    /// Settings for the adapter itself.
    pub adapter: Map<String, Value>,
    /// Belongs in the request body as it is.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Request {
    pub fn parse_options(&self) -> Result<Options, Failure> {
        serde_json::from_str(&self.options)
            .map_err(|error| Failure::other(format!("invalid model parameters: {error}")))
    }
}
