//! What a document came to, once cut.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Chunk, ChunkKind};

/// Overlap counts each time it appears. Children and context do not count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Statistics {
    pub chunks: usize,
    pub tokens: usize,
    pub average_tokens: usize,
    pub characters: usize,
    /// How many of the chunks are a table or part of one.
    pub tables: usize,
    /// How many of the chunks are an image.
    pub images: usize,
}

impl Statistics {
    pub fn of(chunks: &[Chunk]) -> Self {
        let tokens: usize = chunks.iter().map(|chunk| chunk.tokens).sum();
        let number_of = |kind: ChunkKind| chunks.iter().filter(|chunk| chunk.kind == kind).count();
        Self {
            chunks: chunks.len(),
            tokens,
            average_tokens: tokens / chunks.len().max(1),
            characters: chunks.iter().map(|chunk| chunk.text.chars().count()).sum(),
            tables: number_of(ChunkKind::Table),
            images: number_of(ChunkKind::Image),
        }
    }
}
