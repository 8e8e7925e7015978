//! Reads a list of embeddings. A vector that might belong to another input is never passed on.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pooka_plugin_sdk::provider::{Delta, Embedding, Failure, FailureKind, FinishReason};

use super::chunk::{Envelope, objects};
use super::usage;
use crate::wire::{Ending, Json, Reading, Reply, unreadable};
use crate::{ProviderError, Quirks};

pub struct EmbeddingReply {
    quirks: Box<dyn Quirks>,
    inputs: usize,
}

impl EmbeddingReply {
    pub fn new(quirks: Box<dyn Quirks>, inputs: usize) -> Self {
        Self { quirks, inputs }
    }
}

impl Reply for EmbeddingReply {
    fn read(&mut self, _: &str, json: Json, deltas: &mut Vec<Delta>) -> Result<Reading, Failure> {
        let envelope = Envelope::read(json, "data");
        if envelope.is_error {
            return Err(self.reported(json));
        }
        if envelope.payload.is_absent() {
            return Ok(Reading::Foreign);
        }
        let items = objects(envelope.payload)?;
        if items.len() != self.inputs {
            let (got, sent) = (items.len(), self.inputs);
            return Err(Failure::other(format!("the server gave {got} vectors for {sent} inputs")));
        }
        let fields: Vec<_> = items.iter().map(|item| item.fields(["index", "embedding"])).collect();
        // Gemini leaves out an index of zero.
        let stated: Vec<_> = fields.iter().map(|[index, _]| index.count().unwrap_or(0)).collect();
        let positions = positions(&stated)
            .ok_or_else(|| Failure::other("the vectors' indexes do not match the inputs"))?;
        for ((index, [_, embedding]), item) in positions.into_iter().zip(fields).zip(items) {
            let vector = vector(embedding).ok_or_else(|| unreadable(item.raw()))?;
            deltas.push(Delta::Embedding(Embedding { index, vector }));
        }
        deltas.extend(usage::of_embeddings(envelope.usage).map(Delta::Usage));
        deltas.push(Delta::Finish(FinishReason::Stop));
        Ok(Reading::Last)
    }

    fn end(&mut self, _: Ending, _: &mut Vec<Delta>) -> Result<(), Failure> {
        Ok(())
    }

    fn classify(&self, error: &ProviderError) -> FailureKind {
        self.quirks.classify(error)
    }
}

/// Indexes may count from one. When all are the same they say nothing, and the order decides.
fn positions(stated: &[u64]) -> Option<Vec<u32>> {
    let lowest = stated.iter().copied().min().unwrap_or(0);
    if stated.iter().all(|index| *index == lowest) {
        return Some((0..).take(stated.len()).collect());
    }
    let mut taken = vec![false; stated.len()];
    let mut positions = Vec::new();
    for index in stated {
        let position = u32::try_from(index - lowest.min(1)).ok()?;
        if std::mem::replace(taken.get_mut(position as usize)?, true) {
            return None;
        }
        positions.push(position);
    }
    Some(positions)
}

/// A list of numbers, or little-endian floats in base64.
fn vector(embedding: Json) -> Option<Vec<f32>> {
    let vector: Vec<f32> = if embedding.is_text() {
        let bytes = STANDARD.decode(embedding.text().as_bytes()).ok()?;
        let (floats, rest) = bytes.as_chunks::<4>();
        if !rest.is_empty() {
            return None;
        }
        floats.iter().copied().map(f32::from_le_bytes).collect()
    } else {
        serde_json::from_str(embedding.raw()).ok()?
    };
    (!vector.is_empty() && vector.iter().all(|number| number.is_finite())).then_some(vector)
}
