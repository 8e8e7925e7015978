//! Keeps recent feeds for all users.
//!
//! A URL hashes to one of a fixed number of slots and replaces what was there, so the store stays
//! bounded with no sweeping. When the store is refused or a slot is unreadable, that is a miss.

use std::hash::{DefaultHasher, Hash, Hasher};

use pooka_plugin_sdk::host::Level;
use pooka_plugin_sdk::key_value::{self, Scope};
use pooka_plugin_sdk::log;

use crate::feed::Feed;

pub const SLOTS: u64 = 64;

/// arXiv announces papers once a day, so an hour loses little.
pub const LIFETIME_SECONDS: i64 = 3600;

/// A full page of abstracts takes about a quarter of this.
const MAX_VALUE_BYTES: usize = 256 << 10;

pub fn load(url: &str, now: i64) -> Option<Feed> {
    let value = key_value::get(Scope::Shared, &slot(url)).ok()??;
    let (stored_url, stored_at, feed): (String, i64, Feed) = serde_json::from_slice(&value).ok()?;
    let is_fresh = (0..LIFETIME_SECONDS).contains(&now.saturating_sub(stored_at));
    (stored_url == url && is_fresh).then_some(feed)
}

pub fn store(url: &str, feed: &Feed, now: i64) {
    if let Ok(value) = serde_json::to_vec(&(url, now, feed))
        && value.len() <= MAX_VALUE_BYTES
        && let Err(error) = key_value::set(Scope::Shared, &slot(url), &value)
    {
        log(Level::Debug, &format!("the results were not cached: {error}"));
    }
}

fn slot(url: &str) -> String {
    let mut hasher = DefaultHasher::new();
    url.hash(&mut hasher);
    format!("feed/{}", hasher.finish() % SLOTS)
}
