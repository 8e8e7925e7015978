//! How a document is to be cut.

use std::str::FromStr;

use pooka_core::{Problem, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Room for a table's header and, beside it, any one character.
const FEWEST_TOKENS: usize = 16;
/// The longest input that embedding services commonly take.
const MOST_TOKENS: usize = 8192;
/// A character takes up to four tokens.
const FEWEST_CHILD_TOKENS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Chunking {
    pub strategy: Strategy,
    /// The most tokens in a chunk's text, from 16 to 8192.
    pub max_tokens: usize,
    /// How much of the previous chunk is repeated, up to a quarter of `max_tokens`.
    pub overlap_tokens: usize,
    /// How much nearby text a table or image gets, up to half of `max_tokens`.
    pub context_tokens: usize,
    /// Cuts each text chunk again, into children of at most this size.
    pub child_tokens: Option<usize>,
    /// Semantic merging stops at this size, or at three quarters of `max_tokens`.
    pub min_tokens: usize,
    /// The least cosine similarity, from 0 to 1, at which neighbours are merged.
    pub similarity: f32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    /// All the text in order, whatever its structure.
    Tokens,
    /// Blocks of one section, merged while their embeddings are alike.
    Semantic,
    /// Section by section, with tables and images as chunks of their own.
    #[default]
    Mixed,
}

impl Default for Chunking {
    fn default() -> Self {
        Self {
            strategy: Strategy::default(),
            // What most embedding models read.
            max_tokens: 512,
            // About two sentences.
            overlap_tokens: 48,
            // A long caption.
            context_tokens: 64,
            child_tokens: None,
            // A full paragraph, which can stand alone.
            min_tokens: 128,
            // Scores differ by model. Too low a bar costs little, as merging stops at `min_tokens`.
            similarity: 0.5,
        }
    }
}

impl Chunking {
    pub fn check(&self) -> Result<()> {
        let Self { max_tokens, similarity, .. } = *self;
        if !(FEWEST_TOKENS..=MOST_TOKENS).contains(&max_tokens) {
            return Err(Problem::invalid(format!(
                "`max_tokens` is {max_tokens}; give a number from {FEWEST_TOKENS} to {MOST_TOKENS}"
            )));
        }
        if let Some(child_tokens) = self.child_tokens
            && !(FEWEST_CHILD_TOKENS..max_tokens).contains(&child_tokens)
        {
            return Err(Problem::invalid(format!(
                "`child_tokens` is {child_tokens}; give a number that is at least \
                 {FEWEST_CHILD_TOKENS} and less than `max_tokens` ({max_tokens}), or leave it out"
            )));
        }
        if !(0.0..=1.0).contains(&similarity) {
            let detail = format!("`similarity` is {similarity}; give a number from 0 to 1");
            return Err(Problem::invalid(detail));
        }
        Ok(())
    }

    /// The sizes in force, so that a small `max_tokens` works with the other defaults.
    pub(super) fn capped(&self) -> Self {
        let max_tokens = self.max_tokens.clamp(FEWEST_TOKENS, MOST_TOKENS);
        Self {
            max_tokens,
            overlap_tokens: self.overlap_tokens.min(max_tokens / 4),
            context_tokens: self.context_tokens.min(max_tokens / 2),
            child_tokens: self.child_tokens.map(|size| size.clamp(FEWEST_CHILD_TOKENS, max_tokens)),
            min_tokens: self.min_tokens.min(max_tokens * 3 / 4),
            ..*self
        }
    }
}

impl FromStr for Strategy {
    type Err = Problem;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "tokens" => Ok(Self::Tokens),
            "semantic" => Ok(Self::Semantic),
            "mixed" => Ok(Self::Mixed),
            _ => Err(Problem::invalid(format!(
                "`{name}` is not a chunking strategy; choose tokens, semantic or mixed"
            ))),
        }
    }
}
