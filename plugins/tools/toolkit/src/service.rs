//! Talks to an outside JSON service, and says what to do when it fails.

use pooka_plugin_sdk::http::{Request, Response};
use pooka_plugin_sdk::setting;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{clip, counted};

/// Enough for a sentence or two, where a service might send a whole page.
const MAX_REASON_CHARS: usize = 300;

/// Where services put the reason for an error.
const REASON_FIELDS: [&str; 6] =
    ["/reason", "/detail/error", "/detail/0/msg", "/detail", "/error", "/message"];

pub struct Service {
    pub name: &'static str,
    /// The setting that holds its base URL.
    pub setting: &'static str,
    pub default_url: &'static str,
}

impl Service {
    pub fn url(&self, path: &str) -> String {
        let base = setting(self.setting).unwrap_or_else(|| self.default_url.into());
        format!("{}{path}", base.trim().trim_end_matches('/'))
    }

    pub fn send(&self, request: Request) -> Result<Response, String> {
        request
            .send()
            .map_err(|error| format!("could not reach {}: {error}; {}", self.name, self.advice()))
    }

    pub fn read<T: DeserializeOwned>(&self, response: &Response) -> Result<T, String> {
        let (name, outcome) = (self.name, || Self::outcome(response));
        match response.status {
            200..=299 if response.body.is_empty() => Err(self.unusable("an empty reply")),
            200..=299 => response.json().map_err(|_| self.unusable("a malformed reply")),
            429 => {
                let seconds = response.header("retry-after").and_then(|text| text.parse().ok());
                let wait = seconds.map_or_else(|| "a minute".into(), |n| counted(n, "second"));
                Err(format!("{name} is limiting requests ({}); try again in {wait}", outcome()))
            }
            400 | 422 => Err(format!(
                "{name} refused the request ({}); change the arguments and call again",
                outcome()
            )),
            _ => Err(format!("{name} failed ({}); {}", outcome(), self.advice())),
        }
    }

    pub fn unusable(&self, reply: &str) -> String {
        format!("{} sent {reply}; {}", self.name, self.advice())
    }

    /// The status, with the service's own reason if it gave one.
    pub fn outcome(response: &Response) -> String {
        let body: Value = response.json().unwrap_or_default();
        match REASON_FIELDS.iter().find_map(|field| body.pointer(field)?.as_str()) {
            Some(reason) => format!("HTTP {}: {}", response.status, clip(reason, MAX_REASON_CHARS)),
            None => format!("HTTP {}", response.status),
        }
    }

    fn advice(&self) -> String {
        format!(
            "try again later, and have an admin check the `{}` setting if this goes on",
            self.setting
        )
    }
}
