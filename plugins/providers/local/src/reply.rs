//! Reads the engine's events: any number of `text`, then `end` or `error`.

use pooka_openai_dialect::wire::{Ending, Json, ProviderError, Reading, Reply};
use pooka_plugin_sdk::provider::{
    Delta, Failure, FailureKind, FinishReason, ToolArguments, ToolCallStart, Usage,
};

use crate::calls::Splitter;

pub struct Generation {
    /// None when no tool was offered, and so all is text.
    pub splitter: Option<Splitter>,
    pub most_calls: usize,
}

impl Reply for Generation {
    fn read(&mut self, _: &str, json: Json, deltas: &mut Vec<Delta>) -> Result<Reading, Failure> {
        let [text, end, error] = json.fields(["text", "end", "error"]);
        if !error.is_absent() {
            return Err(self.reported(json));
        }
        if end.is_object() {
            self.conclude(end, deltas);
            return Ok(Reading::Last);
        }
        if !text.is_text() {
            return Ok(Reading::Foreign);
        }
        let words = match &mut self.splitter {
            Some(splitter) => splitter.push(&text.text()),
            None => text.text().into_owned(),
        };
        say(words, deltas);
        Ok(Reading::Understood)
    }

    /// Without `end` there is no finish, which the host takes for a cut.
    fn end(&mut self, _: Ending, _: &mut Vec<Delta>) -> Result<(), Failure> {
        Ok(())
    }

    fn classify(&self, error: &ProviderError) -> FailureKind {
        match error.code.as_str() {
            "context_too_long" => FailureKind::ContextTooLong,
            "model_busy" => FailureKind::Retry(None),
            // The same prompt would fail the same way.
            _ => FailureKind::Other,
        }
    }
}

impl Generation {
    fn conclude(&mut self, end: Json, deltas: &mut Vec<Delta>) {
        let (words, mut calls) = self.splitter.take().map(Splitter::finish).unwrap_or_default();
        say(words, deltas);
        calls.truncate(self.most_calls);
        let finish = match end.get("is_cut").raw() {
            "true" => FinishReason::Length,
            _ if calls.is_empty() => FinishReason::Stop,
            _ => FinishReason::ToolCalls,
        };
        for (number, call) in (0..).zip(calls) {
            deltas.push(Delta::ToolCall(ToolCallStart { id: None, name: call.name }));
            deltas.push(Delta::ToolArguments(ToolArguments { call: number, text: call.arguments }));
        }
        let [input_tokens, cached_input_tokens, output_tokens] = end
            .fields(["input_tokens", "cached_tokens", "output_tokens"])
            .map(|tokens| tokens.count().unwrap_or(0));
        let usage = Usage { input_tokens, output_tokens, cached_input_tokens, reasoning_tokens: 0 };
        deltas.extend([Delta::Usage(usage), Delta::Finish(finish)]);
    }
}

fn say(words: String, deltas: &mut Vec<Delta>) {
    if !words.is_empty() {
        deltas.push(Delta::Text(words));
    }
}
