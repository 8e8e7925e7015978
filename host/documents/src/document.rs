//! What every format is read into: blocks of lines, in reading order.

pub use pooka_core::citation::Position;
use serde::{Deserialize, Serialize};

/// What a file cannot say about itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReadOptions {
    pub password: Option<String>,
    /// A WHATWG label such as `gbk`, for text that is not Unicode.
    pub encoding: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Document {
    /// PDF pages or slides. Other formats have none.
    pub pages: Option<u32>,
    pub blocks: Vec<Block>,
    pub images: Vec<Image>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Block {
    pub kind: BlockKind,
    /// The headings, slide or sheet it stands under, outermost first. A heading is under itself.
    pub section: Vec<String>,
    /// The page or slide it is on, from 1.
    pub page: Option<u32>,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BlockKind {
    Heading,
    Paragraph,
    List,
    Quote,
    Code,
    /// Each line is a row, written `| a | b |`, and the first is the header.
    Table,
    /// An index into [`Document::images`]. Its one line holds the alternative text, if any.
    Image(usize),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    pub text: String,
    pub position: Option<Position>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Image {
    pub media_type: String,
    pub bytes: Vec<u8>,
}
