//! Builds the body of a Messages request.

use pooka_openai_dialect::Object;
use pooka_openai_dialect::parameters::{
    adapter_option, clamp, forces_a_call, pass_through, set_present,
};
use pooka_openai_dialect::wire::{Fingerprint, input_schema, is_blank, object, parse_object};
use pooka_plugin_sdk::provider::{Chat, Content, Failure, Options, Role, ToolDefinition};
use serde_json::{Value, json};

use crate::history;
use crate::thinking::{self, Thinking};

/// `thinking` is passed through too, but only where the API would accept it.
const RESERVED: [&str; 6] = ["model", "messages", "system", "tools", "stream", "thinking"];

/// The body, and the fingerprint of all that the reply's signatures may cover.
pub fn body(model: &str, chat: &Chat, options: &Options) -> Result<(Object, String), Failure> {
    let mut body = object([("model", model.into()), ("stream", true.into())]);
    set_present(&mut body, "system", system(chat, options));
    if !chat.tools.is_empty() {
        body.insert("tools".into(), chat.tools.iter().map(tool).collect());
        set_present(&mut body, "tool_choice", tool_choice(options)?);
    }

    let mut preamble = Fingerprint::default();
    for value in ["system", "tools"].into_iter().filter_map(|key| body.get(key)) {
        preamble.update(&value.to_string());
    }
    let checks_prefix = adapter_option(options, "check_prefix", "true or false", Value::as_bool)?;
    let history = history::encode(&chat.messages, preamble, checks_prefix.unwrap_or(true));
    body.insert("messages".into(), history.messages.into());

    let is_forced =
        !chat.tools.is_empty() && options.tool_choice.as_ref().is_some_and(forces_a_call);
    let requested = Thinking::requested(model, options)?.to_value();
    let thinking = options.other.get("thinking").cloned().or(requested).filter(|thinking| {
        match thinking["type"].as_str() {
            Some("enabled") => !is_forced && !history.in_unsigned_loop,
            Some("adaptive") => !is_forced,
            _ => true,
        }
    });
    add_generation(&mut body, thinking, options);
    pass_through(&mut body, options, &RESERVED);
    Ok((body, history.fingerprint.hex()))
}

fn add_generation(body: &mut Object, thinking: Option<Value>, options: &Options) {
    let default_limit = thinking::default_max_tokens(thinking.as_ref());
    body.insert("max_tokens".into(), options.max_tokens.unwrap_or(default_limit).into());
    set_present(body, "stop_sequences", (!options.stop.is_empty()).then(|| options.stop.clone()));

    let mode = thinking.as_ref().and_then(|thinking| thinking["type"].as_str());
    // Thinking allows only the default sampling.
    if !matches!(mode, Some("enabled" | "adaptive")) {
        set_present(body, "temperature", options.temperature.clone());
        set_present(body, "top_p", options.top_p.clone());
        clamp(body, "temperature", 0.0..=1.0);
    }

    let mut output = Object::new();
    set_present(
        &mut output,
        "effort",
        thinking::effort(options).filter(|_| mode == Some("adaptive")),
    );
    let schema =
        options.response_format.as_ref().and_then(|format| format["json_schema"].get("schema"));
    set_present(
        &mut output,
        "format",
        schema.map(|schema| json!({"type": "json_schema", "schema": schema})),
    );
    set_present(body, "output_config", (!output.is_empty()).then_some(output));
    set_present(body, "thinking", thinking);
}

fn system(chat: &Chat, options: &Options) -> Option<String> {
    let messages = chat.messages.iter().filter(|message| message.role == Role::System);
    let mut texts: Vec<&str> = messages
        .flat_map(|message| &message.parts)
        .filter_map(|part| match &part.content {
            Content::Text(text) if !is_blank(text) => Some(text.as_str()),
            _ => None,
        })
        .collect();
    // The API has no JSON mode without a schema.
    if options.response_format.as_ref().is_some_and(|format| format["type"] == "json_object") {
        texts.push("Reply with one JSON object and nothing else.");
    }
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}

fn tool(definition: &ToolDefinition) -> Value {
    let mut tool = object([
        ("name", definition.name.as_str().into()),
        ("description", definition.description.as_str().into()),
        ("input_schema", input_schema(definition)),
    ]);
    // The API refuses fields that it does not know.
    let extra = parse_object(&definition.extra);
    for key in ["strict", "cache_control"] {
        set_present(&mut tool, key, extra.get(key).filter(|value| !value.is_null()).cloned());
    }
    tool.into()
}

fn tool_choice(options: &Options) -> Result<Option<Value>, Failure> {
    let one_at_a_time = options.parallel_tool_calls == Some(false);
    let mut choice = match &options.tool_choice {
        None if one_at_a_time => json!({"type": "auto"}),
        None => return Ok(None),
        Some(choice) => match (choice.as_str(), choice["function"]["name"].as_str()) {
            (Some("none"), _) => return Ok(Some(json!({"type": "none"}))),
            (Some("auto"), _) => json!({"type": "auto"}),
            (Some("required"), _) => json!({"type": "any"}),
            (_, Some(name)) => json!({"type": "tool", "name": name}),
            _ => {
                return Err(Failure::other(format!(
                    "`tool_choice` must be `auto`, `none`, `required` or a function, not {choice}"
                )));
            }
        },
    };
    if one_at_a_time {
        choice["disable_parallel_tool_use"] = true.into();
    }
    Ok(Some(choice))
}
