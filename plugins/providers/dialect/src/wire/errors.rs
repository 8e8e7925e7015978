//! Reads a provider's error, in whichever shape it comes, and says what it usually means.

use pooka_plugin_sdk::provider::{Failure, FailureKind};

use super::{Json, is_blank};

/// Some servers quote the whole request back.
const MAX_MESSAGE_CHARACTERS: usize = 1000;

/// Enough to recognise something that is not a message.
const EXCERPT_CHARACTERS: usize = 200;

const CONTEXT_WORDS: &[&str] = &[
    "context_length",
    "context length",
    "context_size",
    "context size",
    "context_window",
    "context window",
    "maximum model length",
    "maximum number of tokens allowed",
    "prompt is too long",
    "input is too long",
    "request_too_large",
];
const QUOTA_WORDS: &[&str] = &["billing_", "credit balance", "insufficient balance"];
const FILTER_WORDS: &[&str] = &["content_filter", "content_policy", "moderation"];
const AUTH_WORDS: &[&str] = &[
    "invalid_api_key",
    "api key not valid",
    "authentication_error",
    "permission_error",
    "unauthenticated",
];
const TRANSIENT_WORDS: &[&str] = &[
    "overloaded",
    "rate_limit",
    "rate limit",
    "server_error",
    "api_error",
    "internal",
    "timeout",
    "timed out",
    "unavailable",
    "try again",
];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProviderError {
    /// For an error inside a successful response, the status that it names, or else 200.
    pub status: u16,
    pub code: String,
    /// Its `type`.
    pub category: String,
    pub message: String,
    pub has_retry_after: bool,
}

impl ProviderError {
    /// Reads JSON, an event that holds JSON, a web page, plain text or nothing at all.
    pub fn from_body(status: u16, body: &str) -> Self {
        let body = body.trim_start_matches('\u{feff}').trim();
        let payload = body.lines().find_map(|line| line.strip_prefix("data:")).unwrap_or(body);
        if let Ok((json, rest)) = Json::first(payload)
            && is_blank(rest)
            && !json.is_blank()
        {
            return Self::from_json(status, json);
        }
        let message = match status {
            200..300 if body.is_empty() => "the server reported an error without a message".into(),
            200..300 => body.into(),
            _ if body.is_empty() => format!("HTTP {status} with an empty body"),
            _ => format!("HTTP {status}: {}", describe(body, MAX_MESSAGE_CHARACTERS)),
        };
        Self { status, message, ..Self::default() }
    }

    /// Reads a bare string, a flat object, or one that is nested or in a list.
    pub fn from_json(status: u16, json: Json) -> Self {
        let outer = first_item(json);
        let [error, detail, base_resp] = outer.fields(["error", "detail", "base_resp"]);
        let nested = [error, detail, base_resp]
            .into_iter()
            .find(|value| (value.is_object() || value.is_list()) && !value.is_blank());
        let inner = nested.map_or(outer, first_item);

        let [message, msg, status_msg, metadata] =
            inner.fields(["message", "msg", "status_msg", "metadata"]);
        let words = [message, msg, status_msg, detail, error, inner];
        let mut message = first_scalar(&words).unwrap_or_else(|| json.raw().into());
        // A gateway keeps the words of the provider behind it here.
        if let Some(cause) = first_scalar(&[metadata.get("raw")]) {
            message = format!("{message}: {cause}");
        }

        let [code, status_code, http_code, category, state] =
            inner.fields(["code", "status_code", "http_code", "type", "status"]);
        let named_status = [http_code, status_code, code, state]
            .into_iter()
            .filter_map(|value| u16::try_from(value.count()?).ok())
            .find(|status| (400..600).contains(status));
        Self {
            status: named_status.filter(|_| status < 300).unwrap_or(status),
            code: first_scalar(&[code, status_code]).unwrap_or_default(),
            category: first_scalar(&[category, state]).unwrap_or_default(),
            message,
            has_retry_after: false,
        }
    }

    /// Whether its code, type or message holds any of these lower-case phrases.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        [&self.code, &self.category, &self.message].into_iter().any(|text| {
            let text = text.to_ascii_lowercase();
            phrases.iter().any(|phrase| text.contains(*phrase))
        })
    }

    /// The meaning on which providers agree.
    pub fn usual_kind(&self) -> FailureKind {
        match self.status {
            401 => FailureKind::Auth,
            402 => FailureKind::Quota,
            413 => FailureKind::ContextTooLong,
            _ if self.mentions(QUOTA_WORDS) => FailureKind::Quota,
            429 => FailureKind::Retry(None),
            // Before the 5xx rule, since llama.cpp has reported an overflow as a 500.
            _ if self.mentions(CONTEXT_WORDS) => FailureKind::ContextTooLong,
            501 | 505 => FailureKind::Other,
            408 | 409 | 500..600 => FailureKind::Retry(None),
            _ if self.mentions(FILTER_WORDS) => FailureKind::Filtered,
            403 => FailureKind::Auth,
            _ if self.mentions(AUTH_WORDS) => FailureKind::Auth,
            200..300 if self.mentions(&["invalid_request"]) => FailureKind::Other,
            200..300 if self.mentions(TRANSIENT_WORDS) => FailureKind::Retry(None),
            _ => FailureKind::Other,
        }
    }

    pub(super) fn to_failure(&self, kind: FailureKind) -> Failure {
        Failure::new(kind, shorten(&self.message, MAX_MESSAGE_CHARACTERS))
    }
}

pub fn unreadable(text: &str) -> Failure {
    let excerpt = describe(text, EXCERPT_CHARACTERS);
    Failure::other(format!("part of the reply could not be read: {excerpt}"))
}

pub(super) fn not_a_reply(text: &str) -> Failure {
    let excerpt = describe(text, EXCERPT_CHARACTERS);
    Failure::other(format!(
        "the server did not answer like a model; check the base URL and the provider. \
         It sent: {excerpt}"
    ))
}

pub fn no_embeddings(provider: &str) -> Failure {
    Failure::other(format!(
        "the `{provider}` adapter has no embeddings; choose an embedding model of another provider"
    ))
}

pub fn unknown_task() -> Failure {
    Failure::other("this adapter does not know that kind of request; install a newer version")
}

fn first_item(json: Json<'_>) -> Json<'_> {
    json.items().first().copied().unwrap_or_default()
}

fn first_scalar(values: &[Json]) -> Option<String> {
    values.iter().map(|value| value.scalar().into_owned()).find(|text| !is_blank(text))
}

/// A web page by its title, and anything else by its start.
fn describe(text: &str, limit: usize) -> String {
    let text = text.trim();
    if !text.starts_with('<') {
        return shorten(text, limit);
    }
    match text.split_once("<title>").and_then(|(_, rest)| rest.split_once('<')) {
        Some((title, _)) => format!("a web page titled \"{}\"", shorten(title.trim(), limit)),
        None => format!("a web page, {}", shorten(text, EXCERPT_CHARACTERS)),
    }
}

fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
