//! The text of some blocks, tokenized once, with the way back from an offset to its line.

use std::ops::Range;

use crate::document::{Block, Position};
use crate::tokens;

pub(super) struct Passage<'a> {
    /// The lines, each followed by `\n`.
    pub text: String,
    pub lines: Vec<PlacedLine<'a>>,
    token_ends: Vec<usize>,
}

pub(super) struct PlacedLine<'a> {
    pub range: Range<usize>,
    pub position: Option<Position>,
    pub block: &'a Block,
    /// The block's place in the document.
    pub block_index: usize,
    pub ends_block: bool,
}

impl<'a> Passage<'a> {
    pub fn new(blocks: impl IntoIterator<Item = (usize, &'a Block)>) -> Self {
        let mut text = String::new();
        let mut lines = Vec::new();
        for (block_index, block) in blocks {
            for (index, line) in block.lines.iter().enumerate() {
                lines.push(PlacedLine {
                    range: text.len()..text.len() + line.text.len(),
                    position: line.position,
                    block,
                    block_index,
                    ends_block: index + 1 == block.lines.len(),
                });
                text.extend([line.text.as_str(), "\n"]);
            }
        }
        Self { token_ends: tokens::ends(&text), text, lines }
    }

    /// The lines that have a part in `range`.
    pub fn lines_in(&self, range: Range<usize>) -> &[PlacedLine<'a>] {
        let first = self.lines.partition_point(|line| line.range.end <= range.start);
        let rest = &self.lines[first..];
        &rest[..rest.partition_point(|line| line.range.start < range.end)]
    }

    /// About where the text is, `tokens` after `offset`.
    pub fn forward(&self, offset: usize, tokens: usize) -> usize {
        let Some(further) = tokens.checked_sub(1) else { return offset };
        let last = self.token_ends.partition_point(|&end| end <= offset) + further;
        self.token_ends.get(last).map_or(self.text.len(), |&end| self.text.floor_char_boundary(end))
    }

    /// About where the text is, `tokens` before `offset`.
    pub fn back(&self, offset: usize, tokens: usize) -> usize {
        let last = self.token_ends.partition_point(|&end| end < offset);
        let before = last.checked_sub(tokens).and_then(|index| self.token_ends.get(index));
        before.map_or(0, |&end| self.text.ceil_char_boundary(end))
    }

    /// The first offset from `offset` that is not white space, or the end.
    pub fn skip_space(&self, offset: usize) -> usize {
        self.text.len() - self.text[offset..].trim_start().len()
    }
}
