//! Asks arXiv, or the cache, and explains a failure. The host keeps the pace between requests.

use jiff::Timestamp;
use pooka_plugin_sdk::http::{self, Response};
use pooka_plugin_sdk::{progress, setting};

use crate::cache;
use crate::feed::{self, Feed, Reply};

pub const DEFAULT_URL: &str = "https://export.arxiv.org/api/query";

pub fn fetch(parameters: &[(&str, &str)]) -> Result<Feed, String> {
    let base_url = setting("base_url").unwrap_or_else(|| DEFAULT_URL.into());
    let mut request = http::get(&base_url);
    for (name, value) in parameters {
        request = request.query(name, value);
    }
    let url = request.url.clone();
    let now = Timestamp::now().as_second();
    if let Some(feed) = cache::load(&url, now) {
        return Ok(feed);
    }

    progress("Asking arXiv", None);
    let response = request.send().map_err(|error| format!("could not reach arXiv: {error}"))?;
    let feed = interpret(&response)?;
    // arXiv sometimes sends an empty page by mistake, which must not stick.
    if !feed.papers.is_empty() {
        cache::store(&url, &feed, now);
    }
    Ok(feed)
}

fn interpret(response: &Response) -> Result<Feed, String> {
    // An error feed may come with any status.
    match (feed::parse(&response.text()), response.status) {
        (Some(Reply::Error(reason)), _) => Err(format!("arXiv refused the request: {reason}")),
        (Some(Reply::Feed(feed)), 200..=299) => Ok(feed),
        (_, status @ (429 | 503)) => {
            let seconds = response.header("retry-after").and_then(|text| text.parse::<u32>().ok());
            let wait = seconds.map_or_else(|| "a minute".into(), |n| format!("{n} seconds"));
            Err(format!("arXiv is busy or limiting requests (HTTP {status}); try again in {wait}"))
        }
        (_, status) => Err(format!(
            "arXiv did not answer with a feed of papers (HTTP {status}); try again later, \
             and check the `base_url` setting if this goes on"
        )),
    }
}
