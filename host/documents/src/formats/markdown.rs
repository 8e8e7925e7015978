//! Reads Markdown. Each top-level block keeps its source text, except that tables are rewritten
//! in the form that every format shares.

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::grid::Grid;
use super::outline::Outline;
use crate::document::{BlockKind, Document};

pub(super) fn read(text: &str) -> Document {
    let mut outline = Outline::default();
    let (front_matter, text) = text.split_at(front_matter_length(text));
    outline.text(BlockKind::Code, front_matter);

    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
    let mut events = Parser::new_ext(text, options).into_offset_iter();
    let mut done = 0;
    while let Some((event, range)) = events.next() {
        // From the start of the line, to keep the indentation of code.
        let start = text[..range.start].rfind('\n').map_or(0, |end| end + 1).max(done);
        // Link definitions make no events, so they lie between the blocks.
        outline.text(BlockKind::Paragraph, &text[done..start]);
        done = range.end.max(start);
        let source = &text[start..done];

        let Event::Start(tag) = event else { continue };
        let words = words_until_end(events.by_ref().map(|(event, _)| event));
        match tag {
            Tag::Heading { level, .. } => {
                outline.open(level as u8, &words);
                outline.text(BlockKind::Heading, source);
            }
            Tag::Table(_) => outline.table(grid(source)),
            Tag::List(_) => outline.text(BlockKind::List, source),
            Tag::BlockQuote(_) => outline.text(BlockKind::Quote, source),
            Tag::CodeBlock(_) => outline.text(BlockKind::Code, source),
            _ => outline.text(BlockKind::Paragraph, source),
        }
    }
    outline.text(BlockKind::Paragraph, &text[done..]);
    outline.finish()
}

/// The parser's own option would also take what lies between two rules further down.
fn front_matter_length(text: &str) -> usize {
    let mut lines = text.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| matches!(line.trim_end(), "---" | "+++")) else {
        return 0;
    };
    let mut length = first.len();
    if text[length..].starts_with('\n') {
        return 0;
    }
    for line in lines {
        length += line.len();
        if line.trim_end() == first.trim_end() || line.trim_end() == "..." {
            return length;
        }
    }
    0
}

/// Reads to the end of the block that has just started, and gives its text without markup.
fn words_until_end<'a>(events: impl Iterator<Item = Event<'a>>) -> String {
    let mut words = String::new();
    let mut depth = 0;
    for event in events {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) if depth == 0 => break,
            Event::End(_) => depth -= 1,
            Event::Text(text) | Event::Code(text) => words.push_str(&text),
            Event::SoftBreak | Event::HardBreak => words.push(' '),
            _ => {}
        }
    }
    words
}

/// From the source, because the parser drops cells beyond the header's width.
fn grid(source: &str) -> Grid {
    let mut grid = Grid::default();
    let mut lines = source.lines();
    let header = lines.next();
    for line in header.into_iter().chain(lines.skip(1)) {
        // Decoded text holds no NUL, so one can stand in for an escaped pipe.
        let line = line.trim().replace("\\|", "\0");
        let cells = line.strip_prefix('|').unwrap_or(&line).split('|');
        grid.push_row(cells.map(|cell| cell.replace('\0', "|")).enumerate());
    }
    grid
}
