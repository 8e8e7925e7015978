//! The adapter for DeepSeek, which thinks by default and insists on getting its reasoning back.

mod samples;
#[cfg(test)]
mod tests;

use pooka_openai_dialect::parameters::{set_present, thinking_unless_forced};
use pooka_openai_dialect::wire::no_embeddings;
use pooka_openai_dialect::{Exchange, Object, Quirks, ReasoningField, ResponseDecoder, Settings};
use pooka_plugin_sdk::provider::{
    Description, Failure, Model, Options, Provider, Request, Sample, Task,
};
use pooka_plugin_sdk::{manifest, plugin};
use serde_json::{Value, json};

plugin! { manifest: manifest!("deepseek"), provider: DeepSeek }

pub struct DeepSeek {
    has_tools: bool,
}

impl Provider for DeepSeek {
    type Decoder = ResponseDecoder;

    fn describe() -> Description {
        Description {
            models: vec![
                Model::chat("deepseek-flash").aliases(&["deepseek", "ds"]),
                Model::chat("deepseek-v4-pro"),
            ],
            ..Description::new("https://api.deepseek.com", "DEEPSEEK_API_KEY")
        }
    }

    fn encode(request: Request) -> Exchange {
        let has_tools = match &request.task {
            Task::Chat(chat) => !chat.tools.is_empty(),
            Task::Embed(_) => return Err(no_embeddings("deepseek")),
            Task::Other(_) => false,
        };
        pooka_openai_dialect::encode(Self { has_tools }, &request)
    }

    fn samples() -> Vec<Sample> {
        samples::all()
    }
}

impl Quirks for DeepSeek {
    fn settings(&self, _: &Options) -> Settings {
        Settings {
            reasoning_field: ReasoningField::Named("reasoning_content".into()),
            reasoning_on_every_turn: self.has_tools,
            ..Settings::default()
        }
    }

    fn adjust(&self, options: &Options, body: &mut Object) -> Result<(), Failure> {
        let thinks = thinking_unless_forced(options, body)?;
        let mode = thinks.map(|thinks| if thinks { "enabled" } else { "disabled" });
        set_present(body, "thinking", mode.map(|mode| json!({"type": mode})));

        body.remove("reasoning_effort");
        let effort = options.reasoning_effort.as_deref().filter(|_| thinks == Some(true));
        set_present(body, "reasoning_effort", effort.and_then(nearest_effort));

        // It is the default, and the key is best left out while thinking.
        if body.get("tool_choice").and_then(Value::as_str) == Some("auto") {
            body.remove("tool_choice");
        }
        Ok(())
    }
}

/// DeepSeek has three levels.
fn nearest_effort(effort: &str) -> Option<&str> {
    match effort {
        "none" => None,
        "minimal" => Some("low"),
        "medium" => Some("high"),
        "xhigh" => Some("max"),
        other => Some(other),
    }
}
