//! Assembles tool calls from fragments.
//!
//! Neither `index` nor `id` can be trusted alone: servers omit them, repeat them across calls and
//! change them within one. So the name and the state of the arguments also have a say in whether
//! a fragment continues a call. Arguments are never judged here; the host does that.

use pooka_plugin_sdk::provider::{Delta, Failure, ReplayTarget, ToolArguments, ToolCallStart};
use serde_json::Value;

use super::replay;
use super::replay_keys::EXTRA_CONTENT;
use crate::wire::{Json, TextStream, is_blank, object};

#[derive(Default)]
pub struct ToolCalls {
    /// The tools on offer, which tell half a name from a whole one.
    offered: Vec<String>,
    calls: Vec<Call>,
    opened: u32,
    stream: TextStream,
}

struct Fragment {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Option<Value>,
}

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Option<Value>,
    /// Set once the host has been told of the call.
    number: Option<u32>,
    sent_bytes: usize,
}

impl ToolCalls {
    pub fn new(offered: Vec<String>) -> Self {
        Self { offered, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn add_fragment(&mut self, json: Json, deltas: &mut Vec<Delta>) {
        let fragment = self.parse(json);
        if fragment.is_empty() {
            return;
        }
        match self.candidate(&fragment) {
            Some(position) if self.calls[position].is_repeated_by(&fragment) => {}
            Some(position) if !self.begins_another(&self.calls[position], &fragment) => {
                self.append(position, fragment, deltas);
            }
            _ => self.begin(fragment, deltas),
        }
    }

    /// A call from a message that was not streamed.
    pub fn add_whole(&mut self, json: Json, deltas: &mut Vec<Delta>) {
        let fragment = self.parse(json);
        if !fragment.is_empty() {
            self.begin(fragment, deltas);
        }
    }

    pub fn flush(&mut self, deltas: &mut Vec<Delta>) -> Result<(), Failure> {
        if self.calls.iter().any(|call| call.name.is_empty() && !is_blank(&call.arguments)) {
            return Err(Failure::other("the reply has a tool call without a name"));
        }
        for call in &mut self.calls {
            call.send(&mut self.opened, deltas);
        }
        Ok(())
    }

    fn parse(&mut self, json: Json) -> Fragment {
        let [index, id, function, extra_content] =
            json.fields(["index", "id", "function", EXTRA_CONTENT]);
        // A legacy `function_call` is the function itself.
        let function = if function.is_object() { function } else { json };
        let [name, arguments] = function.fields(["name", "arguments"]);
        let arguments = if arguments.is_text() {
            self.stream.next_piece(arguments)
        } else if arguments.is_blank() && !arguments.is_object() {
            String::new()
        } else {
            arguments.raw().into()
        };
        Fragment {
            index: index.count(),
            id: id.scalar().trim().into(),
            name: name.text().trim().into(),
            arguments,
            extra_content: extra_content.is_object().then(|| extra_content.to_value()),
        }
    }

    /// The only call that this fragment could continue.
    fn candidate(&self, fragment: &Fragment) -> Option<usize> {
        let same_id = |call: &Call| !fragment.id.is_empty() && call.id == fragment.id;
        let same_index = |call: &Call| {
            fragment.index.is_none() || call.index.is_none() || call.index == fragment.index
        };
        let awaits_more = |call: &Call| fragment.name.is_empty() && !call.has_whole_arguments();
        let calls = &self.calls;
        calls
            .iter()
            .rposition(|call| same_index(call) && same_id(call))
            .or_else(|| calls.iter().rposition(same_index))
            .or_else(|| calls.iter().rposition(|call| same_id(call) && awaits_more(call)))
    }

    fn begins_another(&self, call: &Call, fragment: &Fragment) -> bool {
        let has_new_id = !fragment.id.is_empty() && !call.id.is_empty() && fragment.id != call.id;
        let is_named_again = !fragment.name.is_empty() && !call.name.is_empty();
        let opens_object = fragment.arguments.trim_start().starts_with('{');
        if is_named_again && fragment.name != call.name {
            let joined = format!("{}{}", call.name, fragment.name);
            let is_rest_of_name =
                call.number.is_none() && self.offered.iter().any(|tool| tool.starts_with(&joined));
            has_new_id || !is_rest_of_name
        } else if has_new_id {
            // A few servers make up an id for every fragment, so it must also look like a start.
            let is_opener = if fragment.arguments.is_empty() {
                is_named_again || call.arguments.is_empty()
            } else {
                is_named_again && opens_object
            };
            is_opener || call.has_whole_arguments()
        } else {
            is_named_again && opens_object && call.has_whole_arguments()
        }
    }

    fn begin(&mut self, fragment: Fragment, deltas: &mut Vec<Delta>) {
        let position = self.calls.len();
        self.calls.push(Call::default());
        self.append(position, fragment, deltas);
    }

    fn append(&mut self, position: usize, fragment: Fragment, deltas: &mut Vec<Delta>) {
        let call = &mut self.calls[position];
        call.index = call.index.or(fragment.index);
        if call.id.is_empty() {
            call.id = fragment.id;
        }
        if call.name != fragment.name {
            call.name.push_str(&fragment.name);
        }
        call.arguments.push_str(&fragment.arguments);
        call.extra_content = fragment.extra_content.or(call.extra_content.take());
        if call.number.is_some() {
            call.send(&mut self.opened, deltas);
            return;
        }
        let name = call.name.as_str();
        let may_grow = fragment.arguments.is_empty()
            && self.offered.iter().any(|tool| tool.len() > name.len() && tool.starts_with(name));
        if !name.is_empty() && !may_grow {
            // Calls that were waiting go first, to keep the model's order.
            for call in &mut self.calls[..=position] {
                call.send(&mut self.opened, deltas);
            }
        }
    }
}

impl Fragment {
    fn is_empty(&self) -> bool {
        self.id.is_empty()
            && self.name.is_empty()
            && self.arguments.is_empty()
            && self.extra_content.is_none()
    }
}

impl Call {
    fn has_whole_arguments(&self) -> bool {
        self.arguments.trim_end().ends_with('}') && Json::first(&self.arguments).is_ok()
    }

    /// Some servers close the stream by sending each call again in full.
    fn is_repeated_by(&self, fragment: &Fragment) -> bool {
        !self.id.is_empty()
            && (&self.id, &self.name) == (&fragment.id, &fragment.name)
            && self.arguments == fragment.arguments
            && self.has_whole_arguments()
    }

    /// Sends whatever the host has not seen, unless the name is still missing.
    fn send(&mut self, opened: &mut u32, deltas: &mut Vec<Delta>) {
        if self.name.is_empty() {
            return;
        }
        let number = self.number.unwrap_or(*opened);
        if self.number.replace(number).is_none() {
            *opened += 1;
            let id = (!self.id.is_empty()).then(|| self.id.clone());
            deltas.push(Delta::ToolCall(ToolCallStart { id, name: self.name.clone() }));
        }
        if self.sent_bytes < self.arguments.len() {
            let text = self.arguments[self.sent_bytes..].to_owned();
            self.sent_bytes = self.arguments.len();
            deltas.push(Delta::ToolArguments(ToolArguments { call: number, text }));
        }
        if let Some(extra) = self.extra_content.take() {
            deltas.push(replay(ReplayTarget::ToolCall(number), object([(EXTRA_CONTENT, extra)])));
        }
    }
}
