//! The shapes in a reply. Each borrows from the chunk's text and ignores keys it does not know.

use pooka_plugin_sdk::provider::Failure;

use crate::wire::{Json, unreadable};

/// The top level of a chunk, a whole completion or a list of embeddings.
pub struct Envelope<'a> {
    pub payload: Json<'a>,
    pub usage: Json<'a>,
    pub is_error: bool,
}

impl<'a> Envelope<'a> {
    pub fn read(json: Json<'a>, payload_key: &str) -> Self {
        let keys = [payload_key, "usage", "object", "error", "type", "base_resp"];
        let [payload, usage, object, error, kind, base_resp] = json.fields(keys);
        let is_error = says_something(error)
            || object.text() == "error"
            || kind.text() == "error"
            || !matches!(&*base_resp.get("status_code").scalar(), "" | "0")
            || (payload.is_absent() && usage.is_absent() && is_flat_error(json));
        Self { payload, usage, is_error }
    }
}

pub struct Choice<'a> {
    pub index: Option<u64>,
    pub delta: Json<'a>,
    pub message: Json<'a>,
    pub finish_reason: Json<'a>,
    pub usage: Json<'a>,
    pub is_error: bool,
}

impl<'a> Choice<'a> {
    pub fn read(json: Json<'a>) -> Self {
        let [index, delta, finish_reason, message, usage, error] =
            json.fields(["index", "delta", "finish_reason", "message", "usage", "error"]);
        let is_error = says_something(error);
        Self { index: index.count(), delta, message, finish_reason, usage, is_error }
    }
}

/// A choice's `delta` or `message`.
#[derive(Default)]
pub struct Output<'a> {
    pub content: Json<'a>,
    pub refusal: Json<'a>,
    pub reasoning_content: Json<'a>,
    pub reasoning: Json<'a>,
    pub reasoning_details: Json<'a>,
    pub tool_calls: Vec<Json<'a>>,
    pub extra_content: Json<'a>,
}

impl<'a> Output<'a> {
    pub fn read(json: Json<'a>) -> Result<Self, Failure> {
        if !json.is_object() && !json.is_blank() {
            return Err(unreadable(json.raw()));
        }
        let [
            content,
            reasoning_content,
            reasoning,
            reasoning_details,
            tool_calls,
            function_call,
            refusal,
            extra_content,
        ] = json.fields([
            "content",
            "reasoning_content",
            "reasoning",
            "reasoning_details",
            "tool_calls",
            "function_call",
            "refusal",
            "extra_content",
        ]);
        let tool_calls = objects(if tool_calls.is_blank() { function_call } else { tool_calls })?;
        Ok(Self {
            content,
            refusal,
            reasoning_content,
            reasoning,
            reasoning_details,
            tool_calls,
            extra_content,
        })
    }

    pub fn is_empty(&self) -> bool {
        let texts = [
            self.content,
            self.refusal,
            self.reasoning_content,
            self.reasoning,
            self.reasoning_details,
        ];
        self.tool_calls.is_empty() && texts.into_iter().all(Json::is_blank)
    }
}

/// The objects in a list. Anything else in their place may be output, so it is not skipped.
pub fn objects(list: Json<'_>) -> Result<Vec<Json<'_>>, Failure> {
    let mut items = list.items();
    items.retain(|item| !item.is_blank());
    if items.iter().all(|item| item.is_object()) { Ok(items) } else { Err(unreadable(list.raw())) }
}

/// Some servers put an `error` with every field empty on each chunk.
fn says_something(error: Json) -> bool {
    let mut said = !error.is_object() && !error.is_blank();
    error.for_each_entry(&mut |_, value| said |= !value.is_blank());
    said
}

/// An object that holds only an explanation. One with a `type` and no code is some other notice.
fn is_flat_error(json: Json) -> bool {
    let [message, msg, detail, code, kind] =
        json.fields(["message", "msg", "detail", "code", "type"]);
    let is_explained = !message.text().is_empty() || !msg.text().is_empty() || !detail.is_blank();
    is_explained && (kind.is_absent() || kind.text().contains("error") || !code.is_blank())
}
