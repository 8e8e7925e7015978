//! Splits a streamed reply into its thought, its answer and its action.
//!
//! It reads one character at a time, so the result does not depend on how the reply was cut into
//! deltas. Text is held back only while it may be a label, trailing space, or an answer's last
//! bracket and what follows that.

use std::mem;
use std::sync::Arc;

use pooka_core::model::Delta;
use pooka_core::tool::ToolSpec;

use super::action::{self, Action};
use super::label::{self, COLONS, FENCE, Label, Scan};

/// Room for the longest label with a fence, an indent and stars. A possible label is scanned again
/// for each character, so this bound keeps the time linear.
const LABEL_BYTES: usize = 48;

/// Small models often put the action on the same line as the thought.
const SENTENCE_ENDS: [char; 6] = ['.', '!', '?', '。', '！', '？'];

pub struct Parser {
    tools: Vec<Arc<ToolSpec>>,
    state: State,
    /// What has come since a place where a label may start, while it may still be one.
    possible_label: Option<String>,
    /// The stars that may still follow the colon of the last label.
    open_stars: usize,
    thought: Trimmed,
    answer: Trimmed,
    ready: Vec<Delta>,
}

enum State {
    /// No label so far.
    Prose(Fences),
    Thought,
    /// After `Action:`.
    Name(String),
    /// After a tool's name. It is read once the reply is whole.
    Call {
        name: String,
        rest: String,
    },
    /// After `Finish[`.
    Bracketed(Brackets),
    Answer,
    Ended,
}

impl Parser {
    pub fn new(tools: Vec<Arc<ToolSpec>>) -> Self {
        Self {
            tools,
            state: State::Prose(Fences::default()),
            possible_label: Some(String::new()),
            open_stars: 0,
            thought: Trimmed::default(),
            answer: Trimmed::default(),
            ready: Vec::new(),
        }
    }

    pub fn push(&mut self, text: &str) -> Vec<Delta> {
        text.chars().for_each(|character| self.read(character));
        self.flush();
        mem::take(&mut self.ready)
    }

    /// What was held back, and the action if there was one.
    pub fn finish(mut self, cut_short: bool) -> (Vec<Delta>, Option<Action>) {
        let held = self.possible_label.take().unwrap_or_default();
        held.chars().for_each(|character| self.accept(character));
        if let State::Name(written) = &self.state {
            self.state = self.after_name(written, None);
        }
        self.flush();
        match &self.state {
            State::Call { name, rest } => {
                return (self.ready, Some(action::read(name, rest, &self.tools, cut_short)));
            }
            State::Bracketed(brackets) if cut_short => self.answer.push_str(&brackets.held),
            _ => {}
        }
        if matches!(self.state, State::Thought) || self.answer.text.is_empty() {
            self.answer.push_str(&self.thought.text);
        }
        self.flush();
        (self.ready, None)
    }

    fn read(&mut self, character: char) {
        if self.open_stars > 0 && character == '*' {
            self.open_stars -= 1;
            return;
        }
        let open_stars = mem::take(&mut self.open_stars);
        if open_stars > 0 && character == ' ' && matches!(self.state, State::Answer) {
            // The whole line is bold, so its closing stars need their pair.
            self.answer.push_str(&"*".repeat(open_stars));
            return;
        }
        let Some(mut held) = self.possible_label.take() else {
            self.accept(character);
            self.watch_after(character);
            return;
        };
        held.push(character);
        match label::scan(&held) {
            Scan::Found { label, open_stars, .. } if self.heeds(label) => {
                self.enter(label);
                self.open_stars = open_stars;
            }
            Scan::Undecided if held.len() < LABEL_BYTES => self.possible_label = Some(held),
            _ => held.chars().for_each(|character| self.read(character)),
        }
    }

    fn watch_after(&mut self, character: char) {
        let may_follow = match &self.state {
            State::Call { .. } | State::Ended => false,
            State::Prose(fences) if fences.is_open => false,
            State::Thought if SENTENCE_ENDS.contains(&character) => true,
            _ => character == '\n',
        };
        self.possible_label = may_follow.then(String::new);
    }

    /// Anywhere else, the same words are ordinary text.
    fn heeds(&self, label: Label) -> bool {
        match (&self.state, label) {
            (State::Prose(_), Label::ActionInput | Label::Observation) => false,
            (State::Thought, Label::ActionInput) => false,
            (State::Prose(_) | State::Thought, _) => true,
            (State::Name(_), Label::FinalAnswer) => true,
            (State::Bracketed(brackets), Label::Observation) => !brackets.held.is_empty(),
            (State::Bracketed(brackets), _) => brackets.is_closed,
            (State::Answer, Label::Observation) => true,
            (State::Answer, Label::ActionInput | Label::FinalAnswer) => self.answer.text.is_empty(),
            _ => false,
        }
    }

    fn enter(&mut self, label: Label) {
        self.flush();
        self.thought.has_begun = false;
        self.answer.has_begun = false;
        self.state = match (&self.state, label) {
            (State::Bracketed(_), _) | (_, Label::Observation) => State::Ended,
            (_, Label::Thought) => State::Thought,
            (_, Label::Action) => State::Name(String::new()),
            (_, Label::ActionInput | Label::FinalAnswer) => State::Answer,
        };
        self.possible_label =
            matches!(self.state, State::Thought | State::Name(_)).then(String::new);
    }

    /// Takes a character that is no part of a label.
    fn accept(&mut self, character: char) {
        match &mut self.state {
            State::Prose(fences) => {
                fences.push(character);
                self.answer.push(character);
            }
            State::Thought => self.thought.push(character),
            State::Name(written) if "[({\n".contains(character) || COLONS.contains(&character) => {
                let written = mem::take(written);
                if character != '\n' || !precedes_name(&written) {
                    self.state = self.after_name(&written, Some(character));
                }
            }
            State::Name(text) | State::Call { rest: text, .. } => text.push(character),
            State::Bracketed(brackets) => brackets.push(character, &mut self.answer),
            State::Answer => self.answer.push(character),
            State::Ended => {}
        }
    }

    fn after_name(&self, written: &str, next: Option<char>) -> State {
        let name = written.trim_matches(|it: char| it.is_whitespace() || "*`\"'".contains(it));
        let is_tool = self.tools.iter().any(|tool| tool.name == name);
        let finishes = ["finish", "final answer"].iter().any(|it| name.eq_ignore_ascii_case(it));
        match next {
            Some('[') if finishes && !is_tool => State::Bracketed(Brackets::default()),
            None | Some('\n' | ':' | '：') if finishes && !is_tool => State::Answer,
            None | Some('\n') if action::means_nothing(name) && !is_tool => State::Thought,
            _ => State::Call { name: name.to_owned(), rest: next.into_iter().collect() },
        }
    }

    fn flush(&mut self) {
        self.ready.extend(self.thought.take_new().map(Delta::Reasoning));
        self.ready.extend(self.answer.take_new().map(Delta::Text));
    }
}

/// Whether a line after `Action:` is blank or only opens a fence.
fn precedes_name(line: &str) -> bool {
    let line = line.trim();
    line.is_empty() || line.strip_prefix(FENCE).is_some_and(|language| !language.contains('`'))
}

/// Text that is handed out as it grows, without the space around it.
#[derive(Default)]
struct Trimmed {
    text: String,
    has_begun: bool,
    /// Where trailing space starts.
    end: usize,
    taken: usize,
}

impl Trimmed {
    fn push(&mut self, character: char) {
        if !character.is_whitespace() {
            self.text.push(character);
            self.has_begun = true;
            self.end = self.text.len();
        } else if self.has_begun {
            self.text.push(character);
        }
    }

    fn push_str(&mut self, text: &str) {
        text.chars().for_each(|character| self.push(character));
    }

    fn take_new(&mut self) -> Option<String> {
        let start = mem::replace(&mut self.taken, self.end);
        (start < self.end).then(|| self.text[start..self.end].to_owned())
    }
}

/// Tracks whether prose is inside a block of code, where nothing is a label.
#[derive(Default)]
struct Fences {
    is_open: bool,
    backticks: usize,
}

impl Fences {
    fn push(&mut self, character: char) {
        self.backticks = if character == '`' { self.backticks + 1 } else { 0 };
        self.is_open ^= self.backticks == FENCE.len();
    }
}

/// Holds back the bracket that may turn out to close `Finish[`.
#[derive(Default)]
struct Brackets {
    /// How many of the answer's own brackets are open.
    depth: usize,
    /// The last `]` and what has followed it.
    held: String,
    /// The last `]` paired with none of the answer's own, so only another can extend the answer.
    is_closed: bool,
}

impl Brackets {
    fn push(&mut self, character: char, answer: &mut Trimmed) {
        let is_decoration = character.is_whitespace() || "*`".contains(character);
        self.depth += usize::from(character == '[');
        if character == ']' {
            answer.push_str(&mem::replace(&mut self.held, character.into()));
            self.is_closed = self.depth == 0;
            self.depth = self.depth.saturating_sub(1);
        } else if self.is_closed || (is_decoration && !self.held.is_empty()) {
            self.held.push(character);
        } else {
            answer.push_str(&mem::take(&mut self.held));
            answer.push(character);
        }
    }
}
