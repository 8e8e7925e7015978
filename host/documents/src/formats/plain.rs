//! Reads plain text: blank lines separate paragraphs.

use super::outline::Outline;
use crate::document::{BlockKind, Document};

pub(super) fn read(text: &str) -> Document {
    let mut outline = Outline::default();
    let (mut start, mut end) = (0, 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        if line.trim().is_empty() {
            outline.text(BlockKind::Paragraph, &text[start..end]);
            start = end;
        }
    }
    outline.text(BlockKind::Paragraph, &text[start..]);
    outline.finish()
}
