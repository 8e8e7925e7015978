//! An adapter for a chat server that streams as OpenAI does. The host sends the request and adds
//! the key; `.pooka/wit/provider.wit` documents each type.
//!
//! It carries text alone: the model is offered no tools and shown no images.

use pooka_plugin_sdk::provider::{
    Content, Decoder, Delta, Description, Failure, FailureKind, FinishReason, HttpRequest, Message,
    Provider, Request, Role, Sample, Task, Usage,
};
use pooka_plugin_sdk::serde_json::{self, Map, Value, json};
use pooka_plugin_sdk::{manifest, plugin, sse};

plugin! { manifest: manifest!(), provider: Adapter }

/// Options that are not for the server, or that it refuses in a request without tools.
const UNSENT_OPTIONS: [&str; 3] = ["adapter", "tool_choice", "parallel_tool_calls"];
/// Enough for any provider's explanation, and not for a proxy's whole error page.
const MAX_ERROR_BYTES: usize = 4096;

const SAMPLE_REPLY: &str = r#"data: {"choices":[{"delta":{"content":"你好"}}]}

data: {"choices":[{"delta":{},"finish_reason":"stop"}]}

data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":1}}

data: [DONE]

"#;

pub struct Adapter;

impl Provider for Adapter {
    type Decoder = ReplyDecoder;

    fn describe() -> Description {
        Description::new("https://api.example.com/v1", "EXAMPLE_API_KEY")
    }

    fn encode(request: Request) -> Result<(HttpRequest, ReplyDecoder), Failure> {
        let Task::Chat(chat) = &request.task else {
            return Err(Failure::other("this adapter serves only chat models"));
        };
        let mut body: Map<String, Value> = serde_json::from_str(&request.options)
            .map_err(|error| Failure::other(format!("invalid options: {error}")))?;
        body.retain(|key, _| !UNSENT_OPTIONS.contains(&key.as_str()));
        body.insert("model".into(), json!(request.model));
        body.insert("messages".into(), chat.messages.iter().map(encode_message).collect());
        body.insert("stream".into(), json!(true));
        body.insert("stream_options".into(), json!({"include_usage": true}));
        Ok((HttpRequest::json("chat/completions", &body)?, ReplyDecoder::default()))
    }

    fn samples() -> Vec<Sample> {
        let messages = vec![Message::text(Role::User, "Say hello in Chinese.")];
        vec![Sample::stream("text", Request::chat("example", messages, Vec::new()), SAMPLE_REPLY)]
    }
}

fn encode_message(message: &Message) -> Value {
    let role = match message.role {
        Role::System => "system",
        Role::Assistant => "assistant",
        Role::User | Role::Tool => "user",
    };
    let texts = message.parts.iter().filter_map(|part| match &part.content {
        Content::Text(text) => Some(text.as_str()),
        Content::ToolResult(result) => Some(result.text.as_str()),
        _ => None,
    });
    let content = texts.collect::<Vec<_>>().join("\n");
    json!({"role": role, "content": content})
}

#[derive(Default)]
pub struct ReplyDecoder {
    parser: sse::Parser,
    /// The status and body of a response that is not a success.
    error: Option<(u16, Vec<u8>)>,
}

impl Decoder for ReplyDecoder {
    fn start(&mut self, status: u16, _headers: &[(String, String)]) {
        if !(200..300).contains(&status) {
            self.error = Some((status, Vec::new()));
        }
    }

    fn feed(&mut self, bytes: &[u8], deltas: &mut Vec<Delta>) {
        if let Some((_, body)) = &mut self.error {
            body.extend_from_slice(bytes);
            body.truncate(MAX_ERROR_BYTES);
            return;
        }
        match self.parser.feed(bytes) {
            Ok(events) => deltas.extend(events.iter().flat_map(read_event)),
            Err(error) => deltas.push(Delta::Failure(Failure::other(error.to_string()))),
        }
    }

    fn finish(&mut self, deltas: &mut Vec<Delta>) {
        match &self.error {
            Some((status, body)) => deltas.push(Delta::Failure(read_error(*status, body))),
            None => deltas.extend(self.parser.finish().iter().flat_map(read_event)),
        }
    }
}

fn read_event(event: &sse::Event) -> Vec<Delta> {
    if event.data == "[DONE]" {
        return Vec::new();
    }
    let chunk = match serde_json::from_str::<Value>(&event.data) {
        Ok(chunk) if event.name != "error" && chunk["error"].is_null() => chunk,
        _ => return vec![Delta::Failure(Failure::other(event.data.as_str()))],
    };
    let (choice, usage) = (&chunk["choices"][0], &chunk["usage"]);
    let mut deltas = Vec::new();
    if let Some(text) = choice["delta"]["content"].as_str().filter(|text| !text.is_empty()) {
        deltas.push(Delta::Text(text.into()));
    }
    if usage.is_object() {
        deltas.push(Delta::Usage(Usage {
            input_tokens: usage["prompt_tokens"].as_u64().unwrap_or(0),
            output_tokens: usage["completion_tokens"].as_u64().unwrap_or(0),
            cached_input_tokens: 0,
            reasoning_tokens: 0,
        }));
    }
    if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
        deltas.push(Delta::Finish(match reason {
            "stop" => FinishReason::Stop,
            "length" => FinishReason::Length,
            "content_filter" => FinishReason::Filtered,
            other => FinishReason::Other(other.into()),
        }));
    }
    deltas
}

fn read_error(status: u16, body: &[u8]) -> Failure {
    let kind = match status {
        401 | 403 => FailureKind::Auth,
        402 => FailureKind::Quota,
        408 | 429 | 500.. => FailureKind::Retry(None),
        _ => FailureKind::Other,
    };
    Failure::new(kind, format!("status {status}: {}", String::from_utf8_lossy(body)))
}

#[cfg(test)]
mod tests {
    use pooka_plugin_sdk::testing::decode;

    use super::*;

    #[test]
    fn the_sample_reads_the_same_wherever_it_is_cut() {
        let sample = Adapter::samples().remove(0);
        let whole = decode::<Adapter>(&sample, &[]).unwrap();
        assert_eq!(whole[..2], [Delta::Text("你好".into()), Delta::Finish(FinishReason::Stop)]);
        for cut in 0..sample.body.len() {
            assert_eq!(decode::<Adapter>(&sample, &[cut]).unwrap(), whole);
        }
    }
}
