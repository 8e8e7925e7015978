//! Separates a leading `<think>` span from the answer, wherever the pieces happen to break.
//!
//! Once the answer has begun, a tag is ordinary text: the answer may well be about such tags.

use std::mem::{replace, take};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

pub struct ThinkSplitter {
    place: Place,
    /// Text that may yet turn out to be a tag.
    held: String,
}

#[derive(Default)]
pub struct Split {
    pub reasoning: String,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Thought,
    /// The blank space between the span and the answer.
    Gap,
    Answer,
}

impl ThinkSplitter {
    pub fn new(enabled: bool) -> Self {
        Self { place: if enabled { Place::Start } else { Place::Answer }, held: String::new() }
    }

    pub fn push(&mut self, piece: String) -> Split {
        if self.place == Place::Answer {
            return Split { reasoning: String::new(), text: piece };
        }
        self.held.push_str(&piece);
        let mut split = Split::default();
        // A blank piece decides nothing, and a long run of them would be read again each time.
        if self.place == Place::Start && !piece.trim().is_empty() {
            self.leave_start();
        }
        if self.place == Place::Thought {
            split.reasoning = self.take_thought();
        }
        if self.place == Place::Gap {
            self.held = self.held.trim_start().to_owned();
            if !self.held.is_empty() {
                self.place = Place::Answer;
            }
        }
        if self.place == Place::Answer {
            split.text = take(&mut self.held);
        }
        split
    }

    /// Gives up waiting for the rest of a tag.
    pub fn flush(&mut self) -> Split {
        let held = take(&mut self.held);
        if self.place == Place::Thought {
            Split { reasoning: held, text: String::new() }
        } else {
            Split { reasoning: String::new(), text: held }
        }
    }

    fn leave_start(&mut self) {
        let start = self.held.trim_start();
        if let Some(rest) = start.strip_prefix(OPEN) {
            self.held = rest.to_owned();
            self.place = Place::Thought;
        } else if let Some(rest) = start.strip_prefix(CLOSE) {
            // Left behind by a server that moved the thought to a field.
            self.held = rest.to_owned();
            self.place = Place::Gap;
        } else if !OPEN.starts_with(start) && !CLOSE.starts_with(start) {
            self.place = Place::Answer;
        }
    }

    fn take_thought(&mut self) -> String {
        if let Some((thought, rest)) = self.held.split_once(CLOSE) {
            let thought = thought.to_owned();
            self.held = rest.to_owned();
            self.place = Place::Gap;
            return thought;
        }
        let tag_start = self.held.rfind('<').filter(|&at| CLOSE.starts_with(&self.held[at..]));
        let end = tag_start.unwrap_or(self.held.len());
        let undecided = self.held.split_off(end);
        replace(&mut self.held, undecided)
    }
}
