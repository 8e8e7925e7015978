//! Reads reasoning once, however many ways it is sent, and records how to send it back.

use pooka_plugin_sdk::provider::{Delta, ReplayTarget};
use serde_json::Value;

use super::chunk::Output;
use super::replay;
use super::replay_keys::{DETAILS, FIELD, THINK_TAGS};
use crate::Object;
use crate::parameters::set_present;
use crate::wire::{Json, TextStream};

#[derive(Clone, Copy, PartialEq)]
pub enum Channel {
    Field,
    Tags,
}

#[derive(Default)]
pub struct Reasoning {
    may_repeat: bool,
    /// Kept only when pieces may repeat it.
    so_far: String,
    stream: TextStream,
    /// The first to carry a thought. The other can only be a copy.
    channel: Option<Channel>,
    field: Option<&'static str>,
    details: Vec<Object>,
    unrecorded: bool,
}

impl Reasoning {
    pub fn new(may_repeat: bool) -> Self {
        Self { may_repeat, ..Self::default() }
    }

    pub fn read_fields(&mut self, output: &Output, deltas: &mut Vec<Delta>) {
        let fields =
            [("reasoning_content", output.reasoning_content), ("reasoning", output.reasoning)];
        let mut text = String::new();
        let mut is_given = false;
        for (name, value) in fields.into_iter().filter(|(_, value)| value.is_text()) {
            if !value.is_blank() {
                self.field = Some(name);
                text = self.stream.next_piece(value);
                is_given = true;
                break;
            }
            // A server that sends the key empty may still insist on getting it back.
            if self.field.is_none() {
                self.field = Some(name);
                self.unrecorded = true;
            }
        }
        for detail in output.reasoning_details.items().into_iter().filter(|item| item.is_object()) {
            if !is_given {
                text.extend(detail.fields(["text", "summary"]).map(Json::text));
            }
            self.add_detail(detail);
        }
        if self.may_repeat {
            text = without_repeat(&self.so_far, &text).into();
            self.so_far.push_str(&text);
        }
        self.emit(Channel::Field, text, deltas);
    }

    pub fn emit(&mut self, channel: Channel, text: String, deltas: &mut Vec<Delta>) {
        if !text.is_empty() && *self.channel.get_or_insert(channel) == channel {
            self.unrecorded = true;
            deltas.push(Delta::Reasoning(text));
        }
    }

    pub fn record(&mut self, has_calls: bool, deltas: &mut Vec<Delta>) {
        let is_needed = has_calls || self.channel.is_some() || !self.details.is_empty();
        if !is_needed || !std::mem::take(&mut self.unrecorded) {
            return;
        }
        let field = if self.channel == Some(Channel::Tags) { Some(THINK_TAGS) } else { self.field };
        let mut data = Object::new();
        set_present(&mut data, FIELD, field);
        set_present(&mut data, DETAILS, (!self.details.is_empty()).then(|| self.details.clone()));
        deltas.push(replay(ReplayTarget::Reasoning, data));
    }

    /// Details stream in fragments, but a signature holds only for the whole text of its entry.
    fn add_detail(&mut self, fragment: Json) {
        self.unrecorded = true;
        if !self.details.last().is_some_and(|entry| continues(entry, fragment)) {
            self.details.push(Object::new());
        }
        let may_repeat = self.may_repeat;
        let Some(entry) = self.details.last_mut() else { return };
        fragment.for_each_entry(&mut |key, value| match entry.get_mut(key) {
            Some(Value::String(text)) if matches!(key, "text" | "summary") => {
                let piece = value.text();
                let piece = if may_repeat { without_repeat(text, &piece) } else { &*piece };
                text.push_str(piece);
            }
            Some(_) if value.is_blank() => {}
            _ => {
                entry.insert(key.into(), value.to_value());
            }
        });
    }
}

fn continues(entry: &Object, fragment: Json) -> bool {
    let text_of = |key: &str| entry.get(key).and_then(Value::as_str).unwrap_or_default();
    let [kind, index, data] = fragment.fields(["type", "index", "data"]);
    data.is_absent()
        && text_of("signature").is_empty()
        && kind.text() == text_of("type")
        && index.count() == entry.get("index").and_then(Value::as_u64)
}

fn without_repeat<'a>(so_far: &str, piece: &'a str) -> &'a str {
    piece.strip_prefix(so_far).unwrap_or(piece)
}
