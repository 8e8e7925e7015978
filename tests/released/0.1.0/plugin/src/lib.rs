//! Built on the frozen copy of the contract and without the SDK, so that no later change to either
//! reaches it. Its tool keeps a tally, and its adapter speaks plain text.

#![cfg(target_family = "wasm")]

wit_bindgen::generate!({ path: "../wit", world: "plugin" });

use exports::pooka::plugin::{metadata, provider, tools};
use pooka::plugin::key_value::{self, Scope};
use pooka::plugin::{log, progress, settings};

struct Tally;

export!(Tally);

impl metadata::Guest for Tally {
    fn get_manifest() -> metadata::Manifest {
        metadata::Manifest {
            name: "tally".into(),
            version: "1.0.0".into(),
            description: "Keeps a tally".into(),
            capabilities: metadata::Capabilities {
                http: Vec::new(),
                secrets: Vec::new(),
                workspace: None,
                key_value: true,
            },
            settings: vec![metadata::Setting {
                name: "mark".into(),
                description: "What each call adds".into(),
                default_value: Some("|".into()),
            }],
            extra: "{}".into(),
        }
    }
}

impl tools::Guest for Tally {
    fn list_tools() -> Vec<tools::Tool> {
        vec![tools::Tool {
            name: "add_mark".into(),
            description: "Adds a mark to the user's tally, and shows the tally.".into(),
            input_schema: r#"{"type":"object","properties":{}}"#.into(),
            read_only: false,
            extra: "{}".into(),
        }]
    }

    fn call_tool(_name: String, _arguments: String) -> Result<Vec<tools::Content>, String> {
        log::write(log::Level::Info, "adding a mark");
        progress::report("Counting", Some(0.5));
        let mut marks = key_value::get(Scope::User, "marks")?.unwrap_or_default();
        marks.extend(settings::get("mark").unwrap_or_default().bytes());
        key_value::set(Scope::User, "marks", &marks)?;
        Ok(vec![tools::Content::Text(String::from_utf8_lossy(&marks).into_owned())])
    }
}

impl provider::Guest for Tally {
    type Decoder = AsciiReply;

    fn describe() -> provider::Description {
        provider::Description {
            default_base_url: None,
            key_variable: None,
            credential: provider::Credential {
                header: "x-tally-key".into(),
                prefix: String::new(),
            },
            models: Vec::new(),
            batch: provider::BatchLimits { inputs: 1, tokens: None },
            extra: "{}".into(),
        }
    }

    /// The body is the text of the last message.
    fn encode(
        request: provider::Request,
    ) -> Result<(provider::HttpRequest, provider::Decoder), provider::Failure> {
        let provider::Task::Chat(chat) = request.task else {
            let message = "this adapter only chats".into();
            return Err(provider::Failure { kind: provider::FailureKind::Other, message });
        };
        let mut body = Vec::new();
        for part in chat.messages.last().into_iter().flat_map(|message| &message.parts) {
            if let provider::Content::Text(text) = &part.content {
                body.extend_from_slice(text.as_bytes());
            }
        }
        let request = provider::HttpRequest {
            path: "say".into(),
            headers: Vec::new(),
            body,
            credential: None,
        };
        Ok((request, provider::Decoder::new(AsciiReply)))
    }

    fn samples() -> Vec<provider::Sample> {
        Vec::new()
    }
}

struct AsciiReply;

impl provider::GuestDecoder for AsciiReply {
    fn start(&self, _status: u16, _headers: provider::Headers) {}

    fn feed(&self, bytes: Vec<u8>) -> Vec<provider::Delta> {
        vec![provider::Delta::Text(bytes.into_iter().map(char::from).collect())]
    }

    fn finish(&self) -> Vec<provider::Delta> {
        vec![provider::Delta::Finish(provider::FinishReason::Stop)]
    }
}
