//! Builds the bodies of chat and embedding requests.

mod assistant;
mod messages;
mod tools;

use pooka_plugin_sdk::provider::{Chat, Failure, Options, ToolDefinition};
use serde_json::{Value, json};

use self::tools::WithTools;
use crate::parameters::{forces_a_call, pass_through, set_present};
use crate::wire::object;
use crate::{Object, Quirks, Settings};

pub fn chat<'a>(
    quirks: &dyn Quirks,
    settings: &Settings,
    model: &str,
    chat: &'a Chat,
    options: &Options,
) -> Result<WithTools<'a>, Failure> {
    let mut body = object([
        ("model", model.into()),
        ("messages", messages::encode(&chat.messages, settings).into()),
        ("stream", true.into()),
    ]);
    if settings.stream_usage {
        body.insert("stream_options".into(), json!({"include_usage": true}));
    }
    add_tools(&mut body, &chat.tools, settings, options)?;
    set_present(&mut body, &settings.max_tokens_field, options.max_tokens);
    set_present(&mut body, "temperature", options.temperature.clone());
    set_present(&mut body, "top_p", options.top_p.clone());
    set_present(&mut body, "stop", (!options.stop.is_empty()).then(|| options.stop.clone()));
    set_present(&mut body, "frequency_penalty", options.frequency_penalty.clone());
    set_present(&mut body, "presence_penalty", options.presence_penalty.clone());
    set_present(&mut body, "seed", options.seed);
    set_present(&mut body, "response_format", options.response_format.clone());
    set_present(&mut body, "reasoning_effort", options.reasoning_effort.clone());
    quirks.adjust(options, &mut body)?;
    pass_through(&mut body, options, &["model", "messages", "tools", "stream"]);
    Ok(WithTools(body, &chat.tools))
}

pub fn embeddings(
    settings: &Settings,
    model: &str,
    inputs: &[String],
    options: &Options,
) -> Object {
    // One empty input would get the whole batch refused.
    let inputs: Vec<&str> =
        inputs.iter().map(|input| if input.is_empty() { " " } else { input.as_str() }).collect();
    let mut body = object([("model", model.into()), ("input", inputs.into())]);
    set_present(&mut body, "dimensions", options.dimensions);
    set_present(&mut body, "encoding_format", settings.base64_embeddings.then_some("base64"));
    pass_through(&mut body, options, &["model", "input", "stream"]);
    body
}

fn add_tools(
    body: &mut Object,
    tools: &[ToolDefinition],
    settings: &Settings,
    options: &Options,
) -> Result<(), Failure> {
    if tools.is_empty() {
        return Ok(());
    }
    let choice = match &options.tool_choice {
        choice if settings.tool_choice => choice.clone(),
        Some(choice) if forces_a_call(choice) => {
            return Err(Failure::other(
                "this provider cannot force a tool call; set `tool_choice` to `auto`, \
                 or `adapter.tool_choice` to true if the server does support it",
            ));
        }
        // The only other way to rule out a call is to offer no tools.
        Some(choice) if choice.as_str() == Some("none") => return Ok(()),
        _ => None,
    };
    body.insert(tools::KEY.into(), Value::Null);
    set_present(body, "tool_choice", choice);
    set_present(body, "parallel_tool_calls", options.parallel_tool_calls);
    Ok(())
}
