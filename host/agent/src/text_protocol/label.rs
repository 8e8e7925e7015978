//! Recognises the labels of the protocol, in the ways that models write them.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Label {
    Thought,
    Action,
    ActionInput,
    FinalAnswer,
    Observation,
}

pub enum Scan<'a> {
    Found {
        label: Label,
        /// The stars before the label that were not closed before its colon.
        open_stars: usize,
        rest: &'a str,
    },
    /// More text could still make it a label.
    Undecided,
    Absent,
}

pub const COLONS: [char; 2] = [':', '：'];
pub const FENCE: &str = "```";

const BLANKS: [char; 2] = [' ', '\t'];

/// Fences that a model puts around the protocol itself. One that names a language holds code,
/// where `action:` is a common key.
const PLAIN_FENCES: [&str; 2] = ["```\n", "```text\n"];

const NAMES: [(&str, Label); 5] = [
    ("thought", Label::Thought),
    ("action", Label::Action),
    ("action input", Label::ActionInput),
    ("final answer", Label::FinalAnswer),
    ("observation", Label::Observation),
];

/// Looks for a label at the start of `text`.
pub fn scan(text: &str) -> Scan<'_> {
    let text = text.trim_start_matches(BLANKS);
    if PLAIN_FENCES.iter().any(|fence| fence.starts_with(text)) {
        return Scan::Undecided;
    }
    let line = PLAIN_FENCES.iter().find_map(|fence| text.strip_prefix(*fence)).unwrap_or(text);
    let (opened, word) = split_stars(line.trim_start_matches(BLANKS));
    for (name, label) in NAMES {
        let shared = name.len().min(word.len());
        if !word.get(..shared).is_some_and(|start| start.eq_ignore_ascii_case(&name[..shared])) {
            continue;
        }
        let (closed, after) = split_stars(&word[shared..]);
        let after = after.trim_start_matches(BLANKS);
        if after.is_empty() {
            return Scan::Undecided;
        }
        if let Some(rest) = after.strip_prefix(COLONS) {
            return Scan::Found { label, open_stars: opened.saturating_sub(closed), rest };
        }
    }
    Scan::Absent
}

/// The text before the first later line that starts with a label.
pub fn until_next(text: &str) -> &str {
    let mut line_ends = text.match_indices('\n').map(|(at, _)| at);
    let end = line_ends.find(|at| matches!(scan(&text[at + 1..]), Scan::Found { .. }));
    &text[..end.unwrap_or(text.len())]
}

fn split_stars(text: &str) -> (usize, &str) {
    let rest = text.trim_start_matches('*');
    (text.len() - rest.len(), rest)
}
