//! Turns a conversation into `messages`: alternating turns with no blank block, results first,
//! unique call ids, and only the thinking blocks whose signatures still hold.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pooka_openai_dialect::Object;
use pooka_openai_dialect::parameters::set_present;
use pooka_openai_dialect::wire::{
    Fingerprint, is_blank, is_image, object, omitted, parse_object, substitute_call_id,
};
use pooka_plugin_sdk::provider::{Content, Message, Part, Role, ToolResult};
use pooka_plugin_sdk::{Media, MediaSource};
use serde_json::Value;

use crate::signature;

const MAX_CALL_ID_LENGTH: usize = 64;

pub struct History {
    pub messages: Vec<Value>,
    /// Covers the system prompt, the tools and all the messages.
    pub fingerprint: Fingerprint,
    /// A tool loop is in progress, and it did not begin with a thinking block.
    pub in_unsigned_loop: bool,
}

struct Turn {
    is_assistant: bool,
    blocks: Vec<Block>,
}

enum Block {
    Plain(Object),
    ToolResult(Object),
    Thinking { block: Object, prefix: String },
}

/// `fingerprint` covers what precedes the messages. With `checks_prefix`, a thinking block is
/// left out when what comes before it has changed since it was signed.
pub fn encode(messages: &[Message], mut fingerprint: Fingerprint, checks_prefix: bool) -> History {
    let mut encoded = Vec::new();
    let mut in_loop = false;
    let mut began_with_thinking = false;
    for Turn { is_assistant, mut blocks } in turns(messages) {
        let current = fingerprint.hex();
        blocks.retain(|block| match block {
            Block::Thinking { prefix, .. } => !checks_prefix || *prefix == current,
            _ => true,
        });
        if !is_assistant {
            in_loop = matches!(blocks.first(), Some(Block::ToolResult(_)));
        } else if !in_loop {
            began_with_thinking = blocks.iter().any(Block::is_thinking);
        }
        let role = if is_assistant { "assistant" } else { "user" };
        let content: Value = blocks.into_iter().map(Block::into_object).collect();
        let message = Value::Object(object([("role", role.into()), ("content", content)]));
        fingerprint.update(&message.to_string());
        encoded.push(message);
    }
    History { messages: encoded, fingerprint, in_unsigned_loop: in_loop && !began_with_thinking }
}

fn turns(messages: &[Message]) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    let mut ids = CallIds::default();
    for message in messages.iter().filter(|message| message.role != Role::System) {
        let is_assistant = message.role == Role::Assistant;
        let blocks: Vec<_> =
            message.parts.iter().filter_map(|part| block(part, is_assistant, &mut ids)).collect();
        if blocks.iter().all(Block::is_thinking) {
            continue;
        }
        if is_assistant && turns.is_empty() {
            let opening = Block::Plain(text_block("(The conversation begins.)"));
            turns.push(Turn { is_assistant: false, blocks: vec![opening] });
        }
        if turns.last().is_none_or(|turn| turn.is_assistant != is_assistant) {
            turns.push(Turn { is_assistant, blocks: Vec::new() });
        }
        let Some(turn) = turns.last_mut() else { continue };
        for block in blocks {
            let position = if block.is_result() {
                turn.blocks.iter().take_while(|earlier| earlier.is_result()).count()
            } else {
                turn.blocks.len()
            };
            turn.blocks.insert(position, block);
        }
    }
    turns
}

fn block(part: &Part, is_assistant: bool, ids: &mut CallIds) -> Option<Block> {
    Some(match &part.content {
        Content::Text(text) if !is_blank(text) => Block::Plain(text_block(text)),
        Content::Media(media) if !is_assistant => Block::Plain(media_block(media)),
        Content::Reasoning(thought) if is_assistant => {
            let (block, prefix) = signature::restore(thought, part.replay.as_deref()?)?;
            Block::Thinking { block, prefix }
        }
        Content::ToolCall(call) => Block::Plain(object([
            ("type", "tool_use".into()),
            ("id", ids.for_call(&call.id).into()),
            ("name", call.name.as_str().into()),
            ("input", parse_object(&call.arguments).into()),
        ])),
        Content::ToolResult(result) => Block::ToolResult(result_block(result, ids)),
        _ => return None,
    })
}

fn text_block(text: &str) -> Object {
    object([("type", "text".into()), ("text", text.into())])
}

fn media_block(media: &Media) -> Object {
    let kind = match media.media_type.as_str() {
        "application/pdf" => "document",
        _ if is_image(media) => "image",
        _ => return text_block(&omitted(media)),
    };
    let source = match &media.source {
        MediaSource::Url(url) => object([("type", "url".into()), ("url", url.as_str().into())]),
        MediaSource::Data(data) => object([
            ("type", "base64".into()),
            ("media_type", media.media_type.as_str().into()),
            ("data", STANDARD.encode(data).into()),
        ]),
    };
    object([("type", kind.into()), ("source", source.into())])
}

fn result_block(result: &ToolResult, ids: &CallIds) -> Object {
    let text = (!is_blank(&result.text)).then_some(result.text.as_str());
    let content: Value = if result.media.is_empty() {
        text.unwrap_or("(no output)").into()
    } else {
        text.map(text_block).into_iter().chain(result.media.iter().map(media_block)).collect()
    };
    let mut block = object([
        ("type", "tool_result".into()),
        ("tool_use_id", ids.latest(&result.call_id).into()),
        ("content", content),
    ]);
    set_present(&mut block, "is_error", result.is_error.then_some(true));
    block
}

impl Block {
    fn is_thinking(&self) -> bool {
        matches!(self, Self::Thinking { .. })
    }

    fn is_result(&self) -> bool {
        matches!(self, Self::ToolResult(_))
    }

    fn into_object(self) -> Object {
        match self {
            Self::Plain(block) | Self::ToolResult(block) | Self::Thinking { block, .. } => block,
        }
    }
}

/// An id may be used only once in a conversation, but other providers start again at each turn.
#[derive(Default)]
struct CallIds {
    uses: BTreeMap<String, u32>,
}

impl CallIds {
    fn for_call(&mut self, id: &str) -> String {
        *self.uses.entry(id.into()).or_default() += 1;
        self.latest(id)
    }

    fn latest(&self, id: &str) -> String {
        let uses = self.uses.get(id).copied().unwrap_or(1);
        let is_acceptable = (1..=MAX_CALL_ID_LENGTH).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
        if is_acceptable && uses == 1 {
            id.into()
        } else {
            substitute_call_id(&format!("{uses} {id}"), MAX_CALL_ID_LENGTH)
        }
    }
}
