//! Turns a whole action into a tool's name and arguments.

use std::sync::Arc;

use pooka_core::shorten;
use pooka_core::tool::ToolSpec;
use serde_json::{Deserializer, Map, Value};

use super::label::{self, COLONS, FENCE, Label, Scan};

/// Longer than any tool's name, so only a sentence written in place of one is cut.
const NAME_CHARACTERS: usize = 80;

pub struct Action {
    pub name: String,
    /// Not JSON if the action was malformed.
    pub arguments: String,
}

enum Input<'a> {
    Object(&'a str),
    Bare(&'a str),
    Broken(&'a str),
}

/// `rest` is all of the reply after the name.
pub fn read(name: &str, rest: &str, tools: &[Arc<ToolSpec>], cut_short: bool) -> Action {
    let exact = tools.iter().find(|tool| tool.name == name);
    let tool = exact.or_else(|| tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(name)));
    let arguments = match input(rest, cut_short) {
        Input::Object(json) => json.to_owned(),
        Input::Bare("") => "{}".to_owned(),
        Input::Bare(text) => {
            tool.and_then(|tool| from_bare(text, tool)).unwrap_or_else(|| text.to_owned())
        }
        // The loop would take these for a call with no arguments.
        Input::Broken("" | "null") => "{".to_owned(),
        Input::Broken(text) => text.to_owned(),
    };
    let name = match tool {
        Some(tool) => tool.name.clone(),
        None if name.is_empty() => "unnamed".to_owned(),
        None => shorten(name, NAME_CHARACTERS).into_owned(),
    };
    Action { name, arguments }
}

/// Whether it is how a model fills in a part of the protocol that it has no use for.
pub fn means_nothing(text: &str) -> bool {
    ["none", "null", "n/a"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn input(rest: &str, cut_short: bool) -> Input<'_> {
    let rest = rest.trim_start();
    let after_brackets = rest.strip_prefix("[]").unwrap_or(rest).trim_start();
    if let Scan::Found { label: Label::ActionInput, open_stars, rest } = label::scan(after_brackets)
    {
        let unbolded = if open_stars > 0 { rest.trim_start_matches('*') } else { rest };
        return unbracketed(unbolded, cut_short);
    }
    match rest.chars().next() {
        Some('[') => bracketed(&rest[1..], '[', ']'),
        Some('(') => bracketed(&rest[1..], '(', ')'),
        Some(':' | '：') => unbracketed(rest.trim_start_matches(COLONS), cut_short),
        _ if after_fence(rest).starts_with('{') => unbracketed(rest, cut_short),
        None if cut_short => Input::Broken(""),
        _ => Input::Bare(""),
    }
}

fn bracketed(inside: &str, open: char, close: char) -> Input<'_> {
    if let Some(json) = leading_object(inside) {
        return Input::Object(json);
    }
    let section = label::until_next(inside);
    let mut depth: i64 = 1;
    let end = section.find(|character: char| {
        depth += i64::from(character == open) - i64::from(character == close);
        depth == 0
    });
    let Some(end) = end else {
        return Input::Broken(section.trim());
    };
    let rest_of_line = section[end + 1..].lines().next().unwrap_or_default();
    if rest_of_line.matches(close).count() > rest_of_line.matches(open).count() {
        // The bracket was part of the value, and half a value must not reach a tool.
        return Input::Broken(section.trim());
    }
    Input::Bare(unfenced(&section[..end]))
}

fn unbracketed(text: &str, cut_short: bool) -> Input<'_> {
    if let Some(json) = leading_object(text) {
        return Input::Object(json);
    }
    let section = label::until_next(text);
    if cut_short && section.len() == text.len() {
        return Input::Broken(section.trim());
    }
    // The stop sequence leaves the stars of a bold `Observation:` behind.
    Input::Bare(unfenced(section.strip_suffix("\n**").unwrap_or(section)))
}

/// The JSON object that `text` starts with, unless it is the first of a list.
fn leading_object(text: &str) -> Option<&str> {
    let text = after_fence(text);
    let mut objects = Deserializer::from_str(text).into_iter::<Map<String, Value>>();
    objects.next()?.ok()?;
    let (json, rest) = text.split_at(objects.byte_offset());
    (!rest.trim_start().starts_with(',')).then_some(json)
}

fn after_fence(text: &str) -> &str {
    let text = text.trim_start();
    let Some(fenced) = text.strip_prefix(FENCE) else {
        return text.strip_prefix('`').filter(|code| code.starts_with('{')).unwrap_or(text);
    };
    let after_language = fenced.trim_start_matches(|it: char| it.is_ascii_alphanumeric());
    let names_language = after_language.trim_start_matches(' ').starts_with(['\r', '\n', '{']);
    if names_language { after_language.trim_start() } else { fenced }
}

fn unfenced(text: &str) -> &str {
    let text = after_fence(text);
    text.split_once(FENCE).map_or(text, |(inside, _)| inside).trim()
}

/// The arguments that a value which is not a JSON object clearly stands for.
fn from_bare(text: &str, tool: &ToolSpec) -> Option<String> {
    let braced = format!("{{{text}}}");
    if serde_json::from_str::<Map<String, Value>>(&braced).is_ok() {
        return Some(braced);
    }
    let schema = &tool.input_schema;
    let parameter = match schema["required"].as_array().map(Vec::as_slice).unwrap_or_default() {
        [] if means_nothing(text) => return Some("{}".to_owned()),
        [Value::String(only)] if schema["properties"][only.as_str()]["type"] == "string" => only,
        _ => return None,
    };
    let after_name = text.trim_start_matches(['"', '\'']).strip_prefix(parameter.as_str());
    let is_keyword = after_name
        .is_some_and(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(['=', ':']));
    if is_keyword || text.starts_with('{') {
        return None;
    }
    let value = serde_json::from_str::<String>(text).unwrap_or_else(|_| text.to_owned());
    Some(Value::Object(Map::from_iter([(parameter.clone(), Value::String(value))])).to_string())
}
