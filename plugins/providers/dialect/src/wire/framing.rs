//! Cuts a response body into events, or finds that it is one document.
//!
//! The bytes decide, because content types are often wrong. A line that starts like JSON or HTML
//! begins a document, even after events: some servers drop the `data:` prefix to report an error.

use pooka_plugin_sdk::provider::Failure;
use pooka_plugin_sdk::sse::{Event, Parser};

/// A full batch of 2048 vectors of 3072 dimensions takes 32 MiB in base64.
const MAX_DOCUMENT_BYTES: usize = 64 << 20;

/// Enough to show what a server said in place of a stream.
const OPENING_BYTES: usize = 1024;

/// Skipped at the start of a line: blanks, and the bytes of a byte order mark.
const PADDING: [u8; 5] = [b' ', b'\t', 0xef, 0xbb, 0xbf];

#[derive(Default)]
pub struct Framer {
    parser: Parser,
    mid_line: bool,
    has_events: bool,
    /// The last line was the blank one that ends an event.
    has_closed_event: bool,
    opening: Vec<u8>,
    document: Option<Vec<u8>>,
}

/// What is left when the body ends.
pub enum Tail {
    Nothing,
    /// It lacks its closing blank line, so it may be cut short.
    Event(Event),
    Document(String),
    /// The start of a body that was neither events nor a document.
    Prose(String),
}

impl Framer {
    /// Adds the events that these bytes complete, even when it then fails.
    pub fn feed(&mut self, mut bytes: &[u8], events: &mut Vec<Event>) -> Result<(), Failure> {
        while self.document.is_none()
            && let Some(first) = bytes.first()
        {
            if !self.mid_line && PADDING.contains(first) {
                bytes = &bytes[1..];
            } else if !self.mid_line && matches!(*first, b'{' | b'[' | b'<') {
                events.extend(self.parser.finish());
                self.document = Some(Vec::new());
            } else {
                let end = bytes.iter().position(|byte| matches!(*byte, b'\n' | b'\r'));
                let (line, rest) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
                let (is_blank, earlier) = (!self.mid_line && line == b"\n", events.len());
                self.mid_line = end.is_none();
                self.feed_line(line, events)?;
                self.has_closed_event = is_blank && events.len() > earlier;
                bytes = rest;
            }
        }
        if let Some(document) = &mut self.document {
            if document.len() + bytes.len() > MAX_DOCUMENT_BYTES {
                let limit = MAX_DOCUMENT_BYTES >> 20;
                return Err(Failure::other(format!("the response is larger than {limit} MiB")));
            }
            document.extend_from_slice(bytes);
        }
        Ok(())
    }

    pub fn is_between_events(&self) -> bool {
        self.has_closed_event && self.document.is_none()
    }

    pub fn finish(&mut self) -> Tail {
        if let Some(document) = self.document.take() {
            return Tail::Document(match String::from_utf8(document) {
                Ok(text) => text,
                Err(error) => String::from_utf8_lossy(error.as_bytes()).into_owned(),
            });
        }
        if let Some(event) = self.parser.finish() {
            return Tail::Event(event);
        }
        let opening = String::from_utf8_lossy(&self.opening);
        if self.has_events || opening.lines().all(could_be_a_field) {
            Tail::Nothing
        } else {
            Tail::Prose(opening.into_owned())
        }
    }

    fn feed_line(&mut self, line: &[u8], events: &mut Vec<Event>) -> Result<(), Failure> {
        if !self.has_events {
            self.opening.extend(line.iter().take(OPENING_BYTES - self.opening.len()));
        }
        let complete = self.parser.feed(line).map_err(|error| Failure::other(error.to_string()))?;
        self.has_events |= !complete.is_empty();
        events.extend(complete);
        Ok(())
    }
}

/// Also true of a comment, a blank line, and a field whose name was cut short.
fn could_be_a_field(line: &str) -> bool {
    let name = line.split(':').next().unwrap_or_default().trim();
    ["data", "event", "id", "retry"].iter().any(|field| field.starts_with(name))
}
