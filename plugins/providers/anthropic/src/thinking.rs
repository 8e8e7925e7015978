//! Chooses how the model thinks, and how many tokens it may write.

use pooka_openai_dialect::parameters::{adapter_option, wants_thinking};
use pooka_plugin_sdk::provider::{Failure, Options};
use serde_json::{Value, json};

/// The API has no default. Every current model allows this many.
const ANSWER_TOKENS: u64 = 8192;

/// The least that the API accepts.
const MIN_BUDGET: u64 = 1024;

/// Marks the ids of models from before adaptive thinking.
const BUDGET_ONLY: [&str; 5] = ["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Thinking {
    /// Nothing is sent, which leaves it to the model.
    Unstated,
    Disabled,
    Adaptive,
    Budget(u64),
}

impl Thinking {
    pub fn requested(model: &str, options: &Options) -> Result<Self, Failure> {
        let style = adapter_option(options, "thinking", "`adaptive` or `budget`", |value| {
            value.as_str().filter(|style| matches!(*style, "adaptive" | "budget"))
        })?;
        let takes_budget = match style {
            Some(style) => style == "budget",
            None => {
                options.thinking_budget.is_some()
                    || BUDGET_ONLY.iter().any(|mark| model.contains(*mark))
            }
        };
        Ok(match wants_thinking(options) {
            None => Self::Unstated,
            Some(false) => Self::Disabled,
            Some(true) if takes_budget => budget(options),
            Some(true) => Self::Adaptive,
        })
    }

    pub fn to_value(self) -> Option<Value> {
        match self {
            Self::Unstated => None,
            Self::Disabled => Some(json!({"type": "disabled"})),
            Self::Adaptive => Some(json!({"type": "adaptive"})),
            Self::Budget(tokens) => Some(json!({"type": "enabled", "budget_tokens": tokens})),
        }
    }
}

/// The limit counts thinking too, so the default leaves room for both.
pub fn default_max_tokens(thinking: Option<&Value>) -> u64 {
    let thinking_tokens = match thinking {
        Some(thinking) if thinking["type"] == "adaptive" => ANSWER_TOKENS,
        Some(thinking) => thinking["budget_tokens"].as_u64().unwrap_or(0),
        None => 0,
    };
    ANSWER_TOKENS.saturating_add(thinking_tokens)
}

/// The effort of adaptive thinking, in the API's words.
pub fn effort(options: &Options) -> Option<&str> {
    match options.reasoning_effort.as_deref()? {
        "none" => None,
        "minimal" => Some("low"),
        other => Some(other),
    }
}

fn budget(options: &Options) -> Thinking {
    let by_effort = match effort(options) {
        Some("low") => 2048,
        None | Some("medium") => 4096,
        Some(_) => 16_384,
    };
    let wanted = options.thinking_budget.unwrap_or(by_effort).max(MIN_BUDGET);
    // The budget must stay below the limit.
    match options.max_tokens {
        Some(limit) if limit <= MIN_BUDGET => Thinking::Unstated,
        Some(limit) if limit <= wanted => Thinking::Budget((limit / 2).max(MIN_BUDGET)),
        _ => Thinking::Budget(wanted),
    }
}
