//! Parts a model's words from the tool calls that it writes among them.
//!
//! Words pass as they come, up to the first opening tag. All that follows is read at the end, when
//! it is plain whether a closing tag is markup or part of an argument.

use pooka_openai_dialect::wire::{Json, is_blank};

pub const OPEN: &str = "<tool_call>";
pub const CLOSE: &str = "</tool_call>";

const FENCE: &str = "```json";
const FIRST_KEY: &str = r#"{"name""#;

#[derive(Debug, PartialEq)]
pub struct Call {
    pub name: String,
    /// As written, so the host can tell the model when they are not JSON.
    pub arguments: String,
}

pub struct Splitter {
    /// The tools' names.
    offered: Vec<String>,
    /// What may yet become a call, or else everything from the first call on.
    held: String,
    has_spoken: bool,
}

impl Splitter {
    /// `opening` is empty, or the start of a call that the prompt ended with.
    pub fn new(offered: Vec<String>, opening: &str) -> Self {
        Self { offered, held: opening.into(), has_spoken: false }
    }

    /// Gives the words that are now certain to be words.
    pub fn push(&mut self, text: &str) -> String {
        self.held.push_str(text);
        if self.may_be_untagged() {
            return String::new();
        }
        let held = &self.held;
        let partial = || held.rfind('<').filter(|start| OPEN.starts_with(&held[*start..]));
        let end = held.find(OPEN).or_else(partial).unwrap_or(held.len());
        self.has_spoken |= end > 0;
        self.held.drain(..end).collect()
    }

    /// Gives the last words and the calls. Words after a call are dropped: they guess at its result.
    pub fn finish(self) -> (String, Vec<Call>) {
        let mut calls = Vec::new();
        if self.may_be_untagged() {
            read_calls(self.held.trim_start().trim_start_matches(FENCE), &mut calls);
            // Any other name means that the JSON is the answer.
            calls.retain(|call| self.offered.contains(&call.name));
            if !calls.is_empty() {
                return (String::new(), calls);
            }
        }
        let (words, tagged) = self.held.split_at(self.held.find(OPEN).unwrap_or(self.held.len()));
        let mut rest = tagged;
        while let Some((_, inside)) = rest.split_once(OPEN) {
            rest = read_calls(inside, &mut calls);
        }
        let more = if calls.is_empty() { after_empty_list(tagged).unwrap_or(tagged) } else { "" };
        (format!("{words}{more}"), calls)
    }

    /// A model may leave the tags out when its whole reply is a call.
    fn may_be_untagged(&self) -> bool {
        let marks = self.held.chars().filter(|mark| !mark.is_whitespace());
        let start: String = marks.take(FENCE.len() + 1 + FIRST_KEY.len()).collect();
        let unfenced = start.strip_prefix(FENCE).unwrap_or(&start);
        let object = unfenced.strip_prefix('[').unwrap_or(unfenced);
        let fits = FENCE.starts_with(&start)
            || FIRST_KEY.starts_with(object)
            || object.starts_with(FIRST_KEY);
        fits && !self.has_spoken
    }
}

/// An empty list is how the model says that no tool fits.
fn after_empty_list(tagged: &str) -> Option<&str> {
    let rest = [OPEN, "[", "]"]
        .into_iter()
        .try_fold(tagged, |text, mark| text.strip_prefix(mark).map(str::trim_start))?;
    Some(rest.strip_prefix(CLOSE).map_or(rest, str::trim_start))
}

/// Reads objects, in a list or not, and gives the text after them.
fn read_calls<'a>(mut text: &'a str, calls: &mut Vec<Call>) -> &'a str {
    loop {
        text = text.trim_start_matches(|it: char| it.is_whitespace() || "[,]".contains(it));
        if !text.starts_with('{') {
            return text;
        }
        let Ok((object, rest)) = Json::first(text) else {
            let (broken, rest) = text.split_once(CLOSE).unwrap_or((text, ""));
            calls.extend(salvaged(broken));
            return rest;
        };
        let [name, arguments, parameters] = object.fields(["name", "arguments", "parameters"]);
        let arguments = if arguments.is_absent() { parameters } else { arguments };
        calls.extend(call(name, written(arguments)));
        text = rest;
    }
}

/// A broken object usually lacks only a brace, or has a fault inside its arguments.
fn salvaged(broken: &str) -> Option<Call> {
    let after = |key: &str| broken.split_once(key)?.1.trim_start().strip_prefix(':');
    let (name, _) = Json::first(after("\"name\"")?).ok()?;
    // Blank arguments would run the tool with none.
    let arguments = after("\"arguments\"").filter(|text| !is_blank(text)).unwrap_or("{");
    let whole = Json::first(arguments).ok().map(|(json, _)| written(json));
    call(name, whole.unwrap_or_else(|| arguments.trim().into()))
}

fn call(name: Json, arguments: String) -> Option<Call> {
    let name = name.text().trim().to_owned();
    (!name.is_empty()).then_some(Call { name, arguments })
}

/// Some models put the object in a string.
fn written(arguments: Json) -> String {
    match arguments {
        _ if arguments.is_blank() => "{}".into(),
        _ if arguments.is_text() => arguments.text().into_owned(),
        _ => arguments.raw().into(),
    }
}
