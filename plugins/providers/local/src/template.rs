//! Writes a conversation in ChatML, with tools as SmolLM2 was trained to see them.
//!
//! Only the marks around a turn are special tokens, so no message can end its own turn. What is
//! written for a turn never depends on later ones, so each prompt begins with the one before.

use pooka_openai_dialect::wire::{input_schema, is_blank, omitted, parse_object};
use pooka_plugin_sdk::provider::{Content, Message, Role, ToolDefinition};
use serde_json::{Value, json};

use crate::calls::{CLOSE, OPEN};

const TURN_START: &str = "<|im_start|>";
const TURN_END: &str = "<|im_end|>";

const USUAL_SYSTEM: &str = "You are a helpful assistant.";

const BEFORE_TOOLS: &str = "You have access to the following tools:";

const HOW_TO_CALL: &str = r#"To call a tool, reply with exactly this and nothing else:
<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>
When you have the tool's result, answer the user in plain words."#;

/// The format has no role for tools, and without this the model calls the same one again.
const AFTER_RESULTS: &str = "Now answer my question in plain words.";

/// The model is to carry on from `opening`.
pub fn pieces(messages: &[Message], tools: &[ToolDefinition], opening: &str) -> Vec<Value> {
    let mut turns = vec![("system", system(messages, tools))];
    let both_results = |left: &Message, right: &Message| {
        matches!((left.role, right.role), (Role::Tool, Role::Tool))
    };
    for group in messages.chunk_by(both_results) {
        match group[0].role {
            Role::System => {}
            Role::User => turns.push(("user", words(&group[0]))),
            Role::Assistant => turns.push(("assistant", words(&group[0]) + &calls(&group[0]))),
            Role::Tool => turns.push(("user", results(group))),
        }
    }
    let mut pieces = Vec::new();
    for (role, text) in turns {
        pieces.extend([
            json!({"special": TURN_START}),
            json!({"text": format!("{role}\n{text}")}),
            json!({"special": TURN_END}),
            json!({"text": "\n"}),
        ]);
    }
    pieces.push(json!({"special": TURN_START}));
    pieces.push(json!({"text": format!("assistant\n{opening}")}));
    pieces
}

fn system(messages: &[Message], tools: &[ToolDefinition]) -> String {
    let given = messages.iter().filter(|message| matches!(message.role, Role::System));
    let given = given.map(words).collect::<Vec<_>>().join("\n\n");
    let text = if is_blank(&given) { USUAL_SYSTEM } else { given.trim() };
    if tools.is_empty() {
        return text.into();
    }
    let listed = spaced(&tools.iter().map(definition).collect());
    format!("{text}\n\n{BEFORE_TOOLS}\n<tools>{listed}</tools>\n\n{HOW_TO_CALL}")
}

fn definition(tool: &ToolDefinition) -> Value {
    let mut parameters = input_schema(tool);
    prune(&mut parameters);
    let function =
        json!({"name": tool.name, "description": tool.description, "parameters": parameters});
    json!({"type": "function", "function": function})
}

/// Leaves out what only a validator needs, since each token of a prompt takes time to read.
fn prune(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| match keyword.as_str() {
        "$schema" | "title" => false,
        "additionalProperties" => !value.is_boolean(),
        "format" => !value.as_str().is_some_and(|format| format.contains("int")),
        _ => true,
    });
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(prune),
            ("items", items) => prune(items),
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("type", kinds) if kinds[1] == "null" && kinds[2].is_null() => *kinds = kinds[0].take(),
            _ => {}
        }
    }
}

/// JSON with a space after each colon and comma, as the model writes it.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

fn words(message: &Message) -> String {
    let texts = message.parts.iter().filter_map(|part| match &part.content {
        Content::Text(text) => Some(text.clone()),
        Content::Media(media) => Some(omitted(media)),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

fn calls(message: &Message) -> String {
    let calls = message.parts.iter().filter_map(|part| match &part.content {
        Content::ToolCall(call) => {
            Some(json!({"name": call.name, "arguments": parse_object(&call.arguments)}))
        }
        _ => None,
    });
    let calls: Vec<_> = calls.collect();
    if calls.is_empty() { String::new() } else { format!("{OPEN}{}{CLOSE}", spaced(&calls.into())) }
}

fn results(messages: &[Message]) -> String {
    let mut lines = Vec::new();
    for part in messages.iter().flat_map(|message| &message.parts) {
        if let Content::ToolResult(result) = &part.content {
            let outcome = if result.is_error { "failed" } else { "returned" };
            lines.push(format!("The {} tool {outcome}: {}", result.name, result.text));
            lines.extend(result.media.iter().map(omitted));
        }
    }
    lines.push(AFTER_RESULTS.into());
    lines.join("\n")
}
