//! The adapter for OpenAI and for any server that shares its format.

mod samples;
mod server;
#[cfg(test)]
mod tests;

use pooka_openai_dialect::{Exchange, ResponseDecoder};
use pooka_plugin_sdk::provider::{
    BatchLimits, Credential, Description, Model, Provider, Request, Sample,
};
use pooka_plugin_sdk::{manifest, plugin};

use server::Server;

plugin! { manifest: manifest!("openai"), provider: OpenAi }

const BASE_URL: &str = "https://api.openai.com/v1";

pub struct OpenAi;

impl Provider for OpenAi {
    type Decoder = ResponseDecoder;

    fn describe() -> Description {
        let batch = BatchLimits { inputs: 2048, tokens: Some(300_000) };
        Description {
            models: vec![
                Model::chat("gpt-5.2"),
                Model::chat("gpt-5-mini"),
                Model::chat("gpt-4.1-mini"),
                Model::embedding("text-embedding-3-small", batch),
                Model::embedding("text-embedding-3-large", batch),
            ],
            ..Description::new(BASE_URL, "OPENAI_API_KEY")
        }
    }

    fn encode(request: Request) -> Exchange {
        let server = Server::at(&request.endpoint);
        let (mut http, decoder) = pooka_openai_dialect::encode(server, &request)?;
        if server == Server::Azure {
            http.credential = Some(Credential::new("api-key", ""));
        }
        Ok((http, decoder))
    }

    fn samples() -> Vec<Sample> {
        samples::all()
    }
}
