//! The replay data of a thinking block.
//!
//! A signature may cover everything that came before its block. So the data also holds a
//! fingerprint of that prefix, which tells whether the block can still be sent.

use pooka_openai_dialect::Object;
use pooka_openai_dialect::wire::{Json, object};
use serde_json::json;

#[derive(Debug)]
pub enum Seal {
    Signature(String),
    /// The thought itself, encrypted.
    Redacted(String),
}

impl Seal {
    pub fn to_replay(&self, prefix: &str) -> String {
        match self {
            Self::Signature(signature) => json!({"signature": signature, "prefix": prefix}),
            Self::Redacted(data) => json!({"redacted": data, "prefix": prefix}),
        }
        .to_string()
    }
}

/// The block as it was received, and its prefix. Nothing if it has no seal: the API refuses that.
pub fn restore(thought: &str, replay: &str) -> Option<(Object, String)> {
    let (replay, _) = Json::first(replay).ok()?;
    let [signature, redacted, prefix] =
        replay.fields(["signature", "redacted", "prefix"]).map(|value| value.text().into_owned());
    let block = if !redacted.is_empty() {
        object([("type", "redacted_thinking".into()), ("data", redacted.into())])
    } else if !signature.is_empty() {
        object([
            ("type", "thinking".into()),
            ("thinking", thought.into()),
            ("signature", signature.into()),
        ])
    } else {
        return None;
    };
    Some((block, prefix))
}
