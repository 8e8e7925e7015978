//! Turns a conversation into `messages`, leaving out whatever a server would refuse as empty.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pooka_plugin_sdk::provider::{Content, Message, Role, ToolResult};
use pooka_plugin_sdk::{Media, MediaSource};
use serde_json::Value;

use super::assistant;
use crate::Settings;
use crate::wire::{is_blank, is_image, object, omitted, substitute_call_id};

/// A piece of a system or user message.
enum Piece {
    Text(String),
    Image(String),
}

pub fn encode(messages: &[Message], settings: &Settings) -> Vec<Value> {
    let is_hoisted = |message: &Message| settings.merge_system && message.role == Role::System;
    let hoisted = messages.iter().filter(|message| is_hoisted(message));
    let system = hoisted.flat_map(|message| pieces(message, settings)).collect();
    let mut encoded = Vec::from_iter(spoken("system", system));

    // A tool message takes only text, and nothing may come between the results of one turn,
    // so their images wait for a user message after the last.
    let mut attachments = Vec::new();
    for message in messages.iter().filter(|message| !is_hoisted(message)) {
        for part in &message.parts {
            if let Content::ToolResult(result) = &part.content {
                encoded.push(tool_message(result, settings, &mut attachments));
            }
        }
        let next = match message.role {
            Role::Tool => continue,
            Role::System => spoken("system", pieces(message, settings)),
            Role::User => spoken("user", pieces(message, settings)),
            Role::Assistant => assistant::encode(message, settings),
        };
        encoded.extend(spoken("user", std::mem::take(&mut attachments)));
        encoded.extend(next);
    }
    encoded.extend(spoken("user", attachments));
    encoded
}

pub fn call_id(id: &str, settings: &Settings) -> String {
    let limit = settings.max_call_id_length;
    if (1..=limit).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic()) {
        id.into()
    } else {
        substitute_call_id(id, limit)
    }
}

fn tool_message(result: &ToolResult, settings: &Settings, attachments: &mut Vec<Piece>) -> Value {
    let id = call_id(&result.call_id, settings);
    if !result.media.is_empty() {
        attachments.push(Piece::Text(format!("Attached to the result of {} ({id}):", result.name)));
        attachments.extend(result.media.iter().map(|media| attachment(media, settings)));
    }
    let text = if !is_blank(&result.text) {
        result.text.as_str()
    } else if result.media.is_empty() {
        "(no output)"
    } else {
        "(attached below)"
    };
    object([("role", "tool".into()), ("tool_call_id", id.into()), ("content", text.into())]).into()
}

fn pieces(message: &Message, settings: &Settings) -> Vec<Piece> {
    let pieces = message.parts.iter().filter_map(|part| match &part.content {
        Content::Text(text) if !is_blank(text) => Some(Piece::Text(text.clone())),
        Content::Media(media) => Some(attachment(media, settings)),
        _ => None,
    });
    pieces.collect()
}

fn attachment(media: &Media, settings: &Settings) -> Piece {
    if !settings.images || !is_image(media) {
        return Piece::Text(omitted(media));
    }
    Piece::Image(match &media.source {
        MediaSource::Url(url) => url.clone(),
        MediaSource::Data(data) => {
            format!("data:{};base64,{}", media.media_type, STANDARD.encode(data))
        }
    })
}

/// Text alone goes as a string, since not every server takes a list of parts.
fn spoken(role: &str, pieces: Vec<Piece>) -> Option<Value> {
    if pieces.is_empty() {
        return None;
    }
    let texts: Option<Vec<&str>> = pieces.iter().map(Piece::as_text).collect();
    let text = texts.map(|texts| texts.join("\n\n"));
    let content: Value = match text {
        Some(text) => text.into(),
        None => pieces.into_iter().map(Piece::into_part).collect(),
    };
    Some(object([("role", role.into()), ("content", content)]).into())
}

impl Piece {
    fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text.as_str()),
            Self::Image(_) => None,
        }
    }

    fn into_part(self) -> Value {
        let (kind, value): (&str, Value) = match self {
            Self::Text(text) => ("text", text.into()),
            Self::Image(url) => ("image_url", object([("url", url.into())]).into()),
        };
        object([("type", kind.into()), (kind, value)]).into()
    }
}
