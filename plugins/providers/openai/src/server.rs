//! Recognises a server by its base URL, and knows how it departs from the dialect.

use pooka_openai_dialect::parameters::{set_present, wants_thinking};
use pooka_openai_dialect::{Object, ProviderError, Quirks, ReasoningField, Settings};
use pooka_plugin_sdk::provider::{Failure, FailureKind, Options};
use serde_json::json;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Server {
    OpenAi,
    Azure,
    Gemini,
    OpenRouter,
    Ollama,
    /// This and the next have adapters of their own, but a bare base URL leads here.
    DeepSeek,
    DashScope,
    /// llama.cpp, vLLM and the rest.
    Other,
}

const DOMAINS: [(&str, Server); 10] = [
    ("api.openai.com", Server::OpenAi),
    ("openai.azure.com", Server::Azure),
    ("openai.azure.us", Server::Azure),
    ("cognitiveservices.azure.com", Server::Azure),
    ("services.ai.azure.com", Server::Azure),
    ("generativelanguage.googleapis.com", Server::Gemini),
    ("openrouter.ai", Server::OpenRouter),
    ("ollama.com", Server::Ollama),
    ("api.deepseek.com", Server::DeepSeek),
    ("aliyuncs.com", Server::DashScope),
];

impl Server {
    pub fn at(endpoint: &str) -> Self {
        let address = endpoint.split_once("://").map_or(endpoint, |(_, address)| address);
        let authority = address.split('/').next().unwrap_or_default().to_ascii_lowercase();
        let (host, port) = authority.rsplit_once(':').unwrap_or((authority.as_str(), ""));
        let is_within = |domain: &str| {
            host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        match DOMAINS.into_iter().find(|&(domain, _)| is_within(domain)) {
            Some((_, server)) => server,
            None if port == "11434" => Self::Ollama,
            None => Self::Other,
        }
    }
}

impl Quirks for Server {
    fn settings(&self, _: &Options) -> Settings {
        let usual = Settings::default();
        match self {
            Self::OpenAi | Self::Azure => Settings {
                max_tokens_field: "max_completion_tokens".into(),
                reasoning_field: ReasoningField::Omitted,
                merge_system: false,
                base64_embeddings: true,
                ..usual
            },
            Self::Gemini => {
                Settings { reasoning_field: ReasoningField::Omitted, null_content: false, ..usual }
            }
            Self::OpenRouter => Settings { merge_system: false, ..usual },
            Self::Ollama => Settings { tool_choice: false, ..usual },
            Self::DeepSeek => Settings {
                reasoning_field: ReasoningField::Named("reasoning_content".into()),
                ..usual
            },
            Self::DashScope => Settings { null_content: false, ..usual },
            Self::Other => usual,
        }
    }

    fn adjust(&self, options: &Options, body: &mut Object) -> Result<(), Failure> {
        if options.enable_thinking.is_none() && options.thinking_budget.is_none() {
            return Ok(());
        }
        let thinks = wants_thinking(options) == Some(true);
        let (key, value) = match self {
            Self::OpenRouter => match options.thinking_budget {
                Some(budget) if thinks => ("reasoning", json!({"max_tokens": budget})),
                _ => ("reasoning", json!({"enabled": thinks})),
            },
            Self::Ollama if !thinks => ("reasoning_effort", json!("none")),
            Self::DeepSeek => {
                ("thinking", json!({"type": if thinks { "enabled" } else { "disabled" }}))
            }
            Self::DashScope => {
                set_present(body, "thinking_budget", options.thinking_budget.filter(|_| thinks));
                ("enable_thinking", json!(thinks))
            }
            Self::Other => ("chat_template_kwargs", json!({"enable_thinking": thinks})),
            // These have only `reasoning_effort`, whose valid values depend on the model.
            Self::OpenAi | Self::Azure | Self::Gemini | Self::Ollama => return Ok(()),
        };
        body.insert(key.into(), value);
        Ok(())
    }

    fn classify(&self, error: &ProviderError) -> FailureKind {
        // At DashScope the same code is a throttle that lifts within a minute.
        if *self != Self::DashScope && error.mentions(&["insufficient_quota"]) {
            FailureKind::Quota
        } else {
            error.usual_kind()
        }
    }
}
