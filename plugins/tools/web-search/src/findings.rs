//! The result of a search, in the shape that game-master's Tavily server gave.

use pooka_toolkit::clip;
use serde::Serialize;

use crate::tavily::{Hit, Reply};

/// With these, ten pages and an answer take a few thousand tokens.
const MAX_ANSWER_CHARS: usize = 1500;
const MAX_SNIPPET_CHARS: usize = 800;
const MAX_TITLE_CHARS: usize = 200;

/// A longer link is not worth citing, and a clipped one would be broken.
const MAX_URL_BYTES: usize = 2048;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    query: String,
    answer: String,
    results: Vec<Page>,
    suggested_citation_urls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    title: String,
    url: String,
    site_name: String,
    snippet: String,
}

impl Findings {
    pub fn new(query: &str, reply: Reply, max_results: usize) -> Self {
        let mut results: Vec<Page> = Vec::new();
        for page in reply.results.into_iter().filter_map(Page::of) {
            if results.len() < max_results && results.iter().all(|kept| kept.url != page.url) {
                results.push(page);
            }
        }
        Self {
            query: query.into(),
            answer: tidy(reply.answer, MAX_ANSWER_CHARS),
            suggested_citation_urls: results.iter().map(|page| page.url.clone()).collect(),
            note: results
                .is_empty()
                .then_some("No page matched; try fewer or different words, or another language."),
            results,
        }
    }
}

impl Page {
    /// `None` for a hit that has no web address to cite.
    fn of(hit: Hit) -> Option<Self> {
        let url = hit.url.filter(|url| url.len() <= MAX_URL_BYTES)?;
        Some(Self {
            title: tidy(hit.title, MAX_TITLE_CHARS),
            site_name: site_name(&url)?,
            snippet: tidy(hit.content, MAX_SNIPPET_CHARS),
            url,
        })
    }
}

/// The host, less `www.`.
fn site_name(url: &str) -> Option<String> {
    let url = url.to_lowercase();
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
    let authority = rest.split(['/', '\\', '?', '#']).next()?;
    let address = authority.rsplit_once('@').map_or(authority, |(_, address)| address);
    let host = match address.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => address,
    };
    (!host.is_empty()).then(|| host.strip_prefix("www.").unwrap_or(host).to_owned())
}

fn tidy(text: Option<String>, max_chars: usize) -> String {
    let text = text.unwrap_or_default();
    clip(&text.split_whitespace().collect::<Vec<_>>().join(" "), max_chars)
}
