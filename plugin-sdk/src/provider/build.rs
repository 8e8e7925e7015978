//! Short ways to make the provider types.

use serde_json::Value;

use super::*;

impl Description {
    /// A provider that takes its key as a bearer token and lists no models yet.
    pub fn new(default_base_url: &str, key_variable: &str) -> Self {
        Self {
            default_base_url: Some(default_base_url.into()),
            key_variable: Some(key_variable.into()),
            credential: Credential::new("authorization", "Bearer "),
            models: Vec::new(),
            batch: BatchLimits { inputs: 16, tokens: None },
            extra: "{}".into(),
        }
    }
}

impl Credential {
    pub fn new(header: &str, prefix: &str) -> Self {
        Self { header: header.into(), prefix: prefix.into() }
    }
}

impl Model {
    pub fn chat(id: &str) -> Self {
        Self {
            name: id.into(),
            aliases: Vec::new(),
            id: id.into(),
            kind: ModelKind::Chat,
            context_tokens: None,
            batch: None,
            options: "{}".into(),
        }
    }

    pub fn embedding(id: &str, batch: BatchLimits) -> Self {
        Self { kind: ModelKind::Embedding, batch: Some(batch), ..Self::chat(id) }
    }

    pub fn aliases(self, aliases: &[&str]) -> Self {
        Self { aliases: aliases.iter().map(|alias| (*alias).into()).collect(), ..self }
    }
}

impl Request {
    pub fn chat(model: &str, messages: Vec<Message>, tools: Vec<ToolDefinition>) -> Self {
        Self::new(model, Task::Chat(Chat { messages, tools }))
    }

    pub fn embed(model: &str, inputs: &[&str]) -> Self {
        Self::new(model, Task::Embed(inputs.iter().map(|input| (*input).into()).collect()))
    }

    fn new(model: &str, task: Task) -> Self {
        Self { endpoint: String::new(), model: model.into(), task, options: "{}".into() }
    }

    pub fn with_options(self, options: Value) -> Self {
        Self { options: options.to_string(), ..self }
    }
}

impl Message {
    pub fn new(role: Role, contents: impl IntoIterator<Item = Content>) -> Self {
        let parts = contents.into_iter().map(|content| Part { content, replay: None });
        Self { role, parts: parts.collect() }
    }

    pub fn text(role: Role, text: &str) -> Self {
        Self::new(role, [Content::Text(text.into())])
    }
}

impl ToolDefinition {
    pub fn new(name: &str, description: &str, input_schema: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            input_schema: input_schema.to_string(),
            extra: "{}".into(),
        }
    }
}

impl HttpRequest {
    pub fn json(path: &str, body: &impl serde::Serialize) -> Result<Self, Failure> {
        Ok(Self {
            path: path.into(),
            headers: vec![("content-type".into(), "application/json".into())],
            body: serde_json::to_vec(body).map_err(|error| Failure::other(error.to_string()))?,
            credential: None,
        })
    }
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Other, message)
    }
}

impl Sample {
    /// A response with status 200 and an event stream for its body.
    pub fn stream(name: &str, request: Request, body: &str) -> Self {
        Self::new(name, request, 200, "text/event-stream", body)
    }

    pub fn json(name: &str, request: Request, status: u16, body: &str) -> Self {
        Self::new(name, request, status, "application/json", body)
    }

    fn new(name: &str, request: Request, status: u16, content_type: &str, body: &str) -> Self {
        let headers = vec![("content-type".into(), content_type.into())];
        Self { name: name.into(), request, status, headers, body: body.into() }
    }
}
