//! Lays out Word documents by their headings, and presentations by their slides.

use office_oxide::DocumentIR;
use office_oxide::ir::{Element, inline_to_text};

use super::elements;
use crate::document::{BlockKind, Document};
use crate::formats::outline::Outline;

pub(super) fn read_prose(content: &DocumentIR) -> Document {
    let mut outline = Outline::default();
    let mut margins: Vec<String> = Vec::new();
    for section in &content.sections {
        elements::write(&mut outline, &section.elements);
        let headers = [&section.first_page_header, &section.header, &section.even_page_header];
        let footers = [&section.first_page_footer, &section.footer, &section.even_page_footer];
        for margin in headers.into_iter().chain(footers).flatten() {
            let text = elements::flat_text(&margin.content, &mut Vec::new());
            if !margins.contains(&text) {
                margins.push(text);
            }
        }
    }
    // Headers and footers belong to no heading, and are given once.
    outline.restart(None);
    outline.text(BlockKind::Paragraph, &margins.concat());
    finish(outline, content)
}

/// Sections after the first `slides` hold the text of the slide masters.
pub(super) fn read_slides(content: &DocumentIR, slides: usize) -> Document {
    let mut outline = Outline::default();
    for (index, slide) in content.sections.iter().enumerate() {
        let number = (index < slides).then_some(index as u32 + 1);
        outline.restart(number);
        let title = slide.elements.iter().enumerate().find_map(|(at, element)| match element {
            Element::Heading(heading) => Some((at, inline_to_text(&heading.content))),
            _ => None,
        });
        match title.filter(|(_, title)| !title.trim().is_empty()) {
            Some((at, title)) => {
                // Level 0 stays open under any other heading on the slide.
                outline.heading(0, &title);
                elements::write(&mut outline, &slide.elements[..at]);
                elements::write(&mut outline, &slide.elements[at + 1..]);
            }
            None => {
                if let Some(number) = number {
                    outline.open(0, &format!("Slide {number}"));
                }
                elements::write(&mut outline, &slide.elements);
            }
        }
        let notes = slide.speaker_notes.as_deref().unwrap_or_default();
        let notes = elements::flat_text(notes, &mut Vec::new());
        if !notes.trim().is_empty() {
            outline.text(BlockKind::Paragraph, &format!("Speaker notes: {}", notes.trim()));
        }
    }
    Document { pages: Some(slides as u32), ..finish(outline, content) }
}

fn finish(outline: Outline, content: &DocumentIR) -> Document {
    let mut document = outline.finish();
    if content.metadata.text_truncated {
        let warning = "part of the file could not be read; open it and save a new copy";
        document.warnings.push(warning.into());
        document.warnings.extend_from_slice(&content.metadata.warnings);
    }
    document
}
