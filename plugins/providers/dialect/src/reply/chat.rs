//! Reads a chat completion, streamed or whole.

use pooka_plugin_sdk::provider::{
    Chat, Delta, Failure, FailureKind, FinishReason, Options, ReplayTarget,
};
use serde_json::Value;

use super::chunk::{Choice, Envelope, Output, objects};
use super::reasoning::{Channel, Reasoning};
use super::replay;
use super::replay_keys::EXTRA_CONTENT;
use super::think_tags::{Split, ThinkSplitter};
use super::tool_calls::ToolCalls;
use super::usage::Totals;
use crate::wire::{Blanks, Ending, Json, Reading, Reply, TextStream, object};
use crate::{ProviderError, Quirks, Settings};

pub struct ChatReply {
    quirks: Box<dyn Quirks>,
    asked_for_several: bool,
    content: TextStream,
    splitter: ThinkSplitter,
    reasoning: Reasoning,
    calls: ToolCalls,
    totals: Totals,
    extra_content: Option<Value>,
    has_deltas: bool,
    has_message: bool,
    refused: bool,
    finished: bool,
}

impl Reply for ChatReply {
    fn read(&mut self, _: &str, json: Json, deltas: &mut Vec<Delta>) -> Result<Reading, Failure> {
        let envelope = Envelope::read(json, "choices");
        if envelope.is_error {
            return Err(self.reported(json));
        }
        if envelope.payload.is_absent() && envelope.usage.is_absent() {
            return Ok(Reading::Foreign);
        }
        self.totals.read(envelope.usage, deltas);
        let choices = objects(envelope.payload)?;
        // Otherwise the index means nothing: some servers count chunks with it.
        let has_alternatives = self.asked_for_several || choices.len() > 1;
        for json in choices {
            let choice = Choice::read(json);
            if choice.is_error {
                return Err(self.reported(json));
            }
            if !has_alternatives || choice.index.unwrap_or(0) == 0 {
                self.read_choice(&choice, deltas)?;
            }
        }
        Ok(Reading::Understood)
    }

    fn blanks<'a>(&self, json: Json<'a>) -> Option<Blanks<'a>> {
        let envelope = Envelope::read(json, "choices");
        let [choice] = objects(envelope.payload).ok()?[..] else { return None };
        let choice = Choice::read(choice);
        let delta = Output::read(choice.delta).ok()?;
        let pieces = [delta.content, delta.reasoning_content, delta.reasoning];
        let kind = pieces.iter().position(|piece| piece.is_text())?;
        let others = [
            envelope.usage,
            choice.usage,
            choice.message,
            delta.refusal,
            delta.reasoning_details,
            delta.extra_content,
        ];
        let is_plain = pieces.iter().chain(&others).filter(|it| !it.is_absent()).count() == 1
            && delta.tool_calls.is_empty()
            && choice.finish_reason.is_blank()
            && !(envelope.is_error || choice.is_error || self.asked_for_several);
        // OpenAI pads each chunk with random letters, to hide its length.
        is_plain.then(|| Blanks { piece: pieces[kind], kind, padding: json.get("obfuscation") })
    }

    fn read_piece(&mut self, kind: usize, piece: Json, deltas: &mut Vec<Delta>) {
        let mut delta = Output::default();
        *[&mut delta.content, &mut delta.reasoning_content, &mut delta.reasoning][kind] = piece;
        self.has_deltas |= !piece.is_blank();
        self.read_words(&delta, deltas);
    }

    fn end(&mut self, ending: Ending, deltas: &mut Vec<Delta>) -> Result<(), Failure> {
        let is_whole = self.finished
            || ending == Ending::Terminator
            || (ending == Ending::Document && self.has_message);
        if !is_whole {
            self.release_text(deltas);
            return Ok(());
        }
        let reason =
            if self.calls.is_empty() { FinishReason::Stop } else { FinishReason::ToolCalls };
        self.finish(reason, deltas)
    }

    fn classify(&self, error: &ProviderError) -> FailureKind {
        self.quirks.classify(error)
    }
}

impl ChatReply {
    pub fn new(
        quirks: Box<dyn Quirks>,
        settings: &Settings,
        chat: &Chat,
        options: &Options,
    ) -> Self {
        Self {
            quirks,
            asked_for_several: options
                .other
                .get("n")
                .and_then(Value::as_u64)
                .is_some_and(|n| n > 1),
            content: TextStream::default(),
            splitter: ThinkSplitter::new(settings.think_tags),
            reasoning: Reasoning::new(settings.cumulative_reasoning),
            calls: ToolCalls::new(chat.tools.iter().map(|tool| tool.name.clone()).collect()),
            totals: Totals::default(),
            extra_content: None,
            has_deltas: false,
            has_message: false,
            refused: false,
            finished: false,
        }
    }

    fn read_choice(&mut self, choice: &Choice, deltas: &mut Vec<Delta>) -> Result<(), Failure> {
        self.totals.read(choice.usage, deltas);

        let delta = Output::read(choice.delta)?;
        self.has_deltas |= !delta.is_empty();
        self.read_words(&delta, deltas);
        for fragment in &delta.tool_calls {
            self.calls.add_fragment(*fragment, deltas);
        }

        // After deltas, a whole message only repeats them.
        if choice.message.is_object() {
            let message = Output::read(choice.message)?;
            self.has_message = true;
            if !self.has_deltas {
                self.read_words(&message, deltas);
            }
            if !self.has_deltas || self.calls.is_empty() {
                for call in &message.tool_calls {
                    self.calls.add_whole(*call, deltas);
                }
            }
        }

        match finish_reason(&choice.finish_reason.text())? {
            Some(reason) => self.finish(reason, deltas),
            None => Ok(()),
        }
    }

    fn read_words(&mut self, output: &Output, deltas: &mut Vec<Delta>) {
        self.reasoning.read_fields(output, deltas);
        if output.content.is_list() || output.content.is_object() {
            for part in output.content.items() {
                self.read_part(part, deltas);
            }
        } else {
            self.read_text(output.content, deltas);
        }
        self.read_refusal(output.refusal, deltas);
        if output.extra_content.is_object() {
            self.extra_content = Some(output.extra_content.to_value());
        }
    }

    fn read_part(&mut self, part: Json, deltas: &mut Vec<Delta>) {
        let [kind, text, thinking, refusal] = part.fields(["type", "text", "thinking", "refusal"]);
        if matches!(&*kind.text(), "thinking" | "reasoning") {
            for piece in thinking.items().into_iter().chain([text]) {
                let piece = if piece.is_object() { piece.get("text") } else { piece };
                self.reasoning.emit(Channel::Field, piece.text().into_owned(), deltas);
            }
        } else {
            self.read_text(if part.is_object() { text } else { part }, deltas);
            self.read_refusal(refusal, deltas);
        }
    }

    fn read_text(&mut self, text: Json, deltas: &mut Vec<Delta>) {
        let piece =
            if text.is_text() { self.content.next_piece(text) } else { text.scalar().into_owned() };
        let split = self.splitter.push(piece);
        self.emit(split, deltas);
    }

    fn read_refusal(&mut self, refusal: Json, deltas: &mut Vec<Delta>) {
        if refusal.is_text() && !refusal.is_blank() {
            self.refused = true;
            self.read_text(refusal, deltas);
        }
    }

    fn emit(&mut self, split: Split, deltas: &mut Vec<Delta>) {
        self.reasoning.emit(Channel::Tags, split.reasoning, deltas);
        if !split.text.is_empty() {
            deltas.push(Delta::Text(split.text));
        }
    }

    fn release_text(&mut self, deltas: &mut Vec<Delta>) {
        let split = self.splitter.flush();
        self.emit(split, deltas);
    }

    /// May run again, since some servers give a finish reason with each of several calls.
    fn finish(&mut self, reason: FinishReason, deltas: &mut Vec<Delta>) -> Result<(), Failure> {
        self.release_text(deltas);
        self.calls.flush(deltas)?;
        self.reasoning.record(!self.calls.is_empty(), deltas);
        if let Some(extra) = self.extra_content.take() {
            deltas.push(replay(ReplayTarget::Text, object([(EXTRA_CONTENT, extra)])));
        }
        if !std::mem::replace(&mut self.finished, true) {
            let is_refusal = self.refused && reason == FinishReason::Stop;
            deltas.push(Delta::Finish(if is_refusal { FinishReason::Filtered } else { reason }));
        }
        Ok(())
    }
}

/// Knows every vendor's words, since none clash and a gateway may relay any of them.
fn finish_reason(reason: &str) -> Result<Option<FinishReason>, Failure> {
    Ok(Some(match reason.to_ascii_lowercase().as_str() {
        "" | "null" => return Ok(None),
        "stop" | "eos" | "end_turn" | "stop_sequence" => FinishReason::Stop,
        "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
            FinishReason::Length
        }
        "tool_calls" | "function_call" | "tool_use" => FinishReason::ToolCalls,
        "sensitive" | "safety" | "recitation" | "prohibited_content" | "blocklist" | "spii" => {
            FinishReason::Filtered
        }
        filter if filter.starts_with("content_filter") => FinishReason::Filtered,
        "error"
        | "network_error"
        | "insufficient_system_resource"
        | "abort"
        | "aborted"
        | "timeout"
        | "cancelled"
        | "malformed_function_call" => {
            let message = format!("the provider broke off its reply ({reason})");
            return Err(Failure::new(FailureKind::Retry(None), message));
        }
        _ => FinishReason::Other(reason.into()),
    }))
}
