//! Keeps secrets out of what plugins, logs and clients see.

use std::fmt;
use std::sync::Arc;

use memchr::memmem;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const REDACTED: &[u8] = b"[redacted]";

/// Shorter values are placeholders such as `none`, and hiding them would mangle ordinary text.
const SHORTEST_SECRET: usize = 8;

/// Longer ones that people give to servers that take any key.
const PLACEHOLDERS: [&str; 6] =
    ["anything", "whatever", "placeholder", "lm-studio", "not-needed", "password"];

/// A key or token. It prints and serialises masked.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<str>);

impl Secret {
    /// Space around a key comes from pasting it.
    pub fn new(value: &str) -> Self {
        Self(value.trim().into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn masked(&self) -> String {
        let length = self.0.chars().count();
        let shown = if length >= 12 { 4 } else { 0 };
        "****".chars().chain(self.0.chars().skip(length - shown)).collect()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("****")
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.masked())
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The usual type error would quote the value.
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(value) => Ok(Self::new(&value)),
            _ => Err(serde::de::Error::custom("a key or secret must be text, in quotes")),
        }
    }
}

/// Replaces secrets as they are, and as JSON or a URL would escape them.
#[derive(Clone, Default)]
pub struct Redactor(Arc<[memmem::Finder<'static>]>);

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut spellings = Vec::new();
        for secret in secrets.into_iter().map(Secret::expose) {
            if secret.len() >= SHORTEST_SECRET
                && !PLACEHOLDERS.contains(&secret.to_lowercase().as_str())
            {
                let quoted = serde_json::Value::from(secret).to_string();
                let json = &quoted[1..quoted.len() - 1];
                let url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
                spellings.extend([secret.into(), json.into(), json.replace('/', "\\/"), url]);
            }
        }
        spellings.sort_by(|a: &String, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        spellings.dedup();
        Self(spellings.iter().map(|text| memmem::Finder::new(text).into_owned()).collect())
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut stream = self.stream(0);
        let mut clean = stream.push(bytes);
        clean.extend(stream.finish());
        clean
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// For input that arrives in pieces. An ending that may be the start of a secret is held back
    /// once it is longer than `slack` bytes, so no more than that can ever slip out.
    pub fn stream(&self, slack: usize) -> RedactingStream {
        RedactingStream { redactor: self.clone(), slack, suspect: Vec::new(), released: 0 }
    }

    fn find(&self, bytes: &[u8]) -> Option<(usize, usize)> {
        let found = self.0.iter().filter_map(|f| f.find(bytes).map(|at| (at, f.needle().len())));
        found.min_by_key(|(at, _)| *at)
    }

    /// The length of the longest ending of `bytes` that begins some secret.
    fn open_ending(&self, bytes: &[u8]) -> usize {
        let lengths = self.0.iter().filter_map(|finder| {
            let needle = finder.needle();
            let window = &bytes[bytes.len().saturating_sub(needle.len() - 1)..];
            let mut starts = memchr::memchr_iter(needle[0], window);
            starts.find(|&at| needle.starts_with(&window[at..])).map(|at| window.len() - at)
        });
        lengths.max().unwrap_or(0)
    }
}

pub struct RedactingStream {
    redactor: Redactor,
    slack: usize,
    /// The ending so far that may begin a secret, and how much of it has been let through.
    suspect: Vec<u8>,
    released: usize,
}

impl RedactingStream {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let joined;
        let mut rest = bytes;
        if !self.suspect.is_empty() {
            joined = [&self.suspect, bytes].concat();
            rest = &joined;
        }
        let mut released = self.released;
        let mut clean = Vec::with_capacity(rest.len());
        while let Some((at, length)) = self.redactor.find(rest) {
            clean.extend_from_slice(&rest[released.min(at)..at]);
            clean.extend_from_slice(REDACTED);
            rest = &rest[at + length..];
            released = 0;
        }
        let open = self.redactor.open_ending(rest);
        let start = rest.len() - open;
        let end = if open <= self.slack { rest.len() } else { start.max(released) };
        clean.extend_from_slice(&rest[released..end]);
        self.released = end - start;
        self.suspect = rest[start..].to_vec();
        clean
    }

    pub fn push_text(&mut self, text: &str) -> String {
        into_text(self.push(text.as_bytes()))
    }

    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.suspect).split_off(std::mem::take(&mut self.released))
    }

    pub fn finish_text(&mut self) -> String {
        into_text(self.finish())
    }
}

/// Secrets are text, so cutting at their edges never splits a character.
fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const KEY: &str = "sk-sk/a+b=123";

    fn redactor() -> Redactor {
        Redactor::new([&Secret::new(KEY), &Secret::new("none")])
    }

    #[test]
    fn escaped_spellings_are_hidden_and_placeholders_are_not() {
        assert_eq!(
            redactor().text(r"none sk-sk/a+b=123 sk-sk\/a+b=123 sk-sk%2Fa%2Bb%3D123 sk-"),
            "none [redacted] [redacted] [redacted] sk-"
        );
    }

    #[test]
    fn slack_delays_no_ordinary_word_and_leaks_only_itself() {
        let mut stream = redactor().stream(3);
        let pieces = ["猫 is", " sk", "-sk/a", "+b=123!"].map(|piece| stream.push_text(piece));
        assert_eq!(pieces, ["猫 is", " sk", "", "[redacted]!"]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_split_hides_the_same(text in r"(sk-|sk-sk/a\+b=123|s|k|猫| ){0,20}", size in 1..9usize) {
            let mut stream = redactor().stream(0);
            let mut clean: Vec<_> = text.as_bytes().chunks(size).flat_map(|c| stream.push(c)).collect();
            clean.extend(stream.finish());
            prop_assert_eq!(String::from_utf8(clean).unwrap(), text.replace(KEY, "[redacted]"));
        }

        #[test]
        fn slack_loses_no_innocent_text(text in "[sk/a-]{0,30}", size in 1..5usize) {
            let mut stream = redactor().stream(3);
            let mut clean: Vec<_> = text.as_bytes().chunks(size).flat_map(|c| stream.push(c)).collect();
            clean.extend(stream.finish());
            prop_assert_eq!(clean, text.as_bytes());
        }
    }
}
