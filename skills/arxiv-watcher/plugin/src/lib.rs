//! The tools of the `arxiv-watcher` skill.

mod api;
mod cache;
mod feed;
mod id;
mod query;
mod report;
#[cfg(test)]
mod tests;

use std::time::Duration;

use pooka_plugin_sdk::{manifest, plugin, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use query::Query;

/// arXiv's terms allow one request in this time, counted over all of a server's users.
const REQUEST_INTERVAL: Duration = Duration::from_secs(3);

const DEFAULT_RESULTS: u32 = 10;

/// More would crowd the model's context.
const MAX_RESULTS: u32 = 30;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Order {
    Relevance,
    Date,
}

/// Searches arXiv. Give at least one of query, author and category.
#[tool(read_only)]
#[allow(clippy::too_many_arguments, reason = "small models fill in a flat schema best")]
fn search_arxiv(
    /// English keywords
    query: Option<String>,
    author: Option<String>,
    /// Such as cs.CL
    category: Option<String>,
    /// YYYY-MM-DD
    since: Option<String>,
    /// YYYY-MM-DD
    until: Option<String>,
    sort_by: Option<Order>,
    max_results: Option<u32>,
    /// Results to skip
    offset: Option<u32>,
) -> Result<String, String> {
    let keywords = given(query.as_deref());
    let search = Query {
        keywords,
        author: given(author.as_deref()),
        category: given(category.as_deref()),
        since: given(since.as_deref()),
        until: given(until.as_deref()),
    }
    .write()?;
    // Without keywords, no paper is more relevant than another.
    let sort_by = match (sort_by, keywords) {
        (Some(Order::Relevance), _) | (None, Some(_)) => "relevance",
        (Some(Order::Date), _) | (None, None) => "submittedDate",
    };
    let count = max_results.unwrap_or(DEFAULT_RESULTS).clamp(1, MAX_RESULTS);
    let offset = offset.unwrap_or(0);
    let feed = api::fetch(&[
        ("search_query", search.as_str()),
        ("start", offset.to_string().as_str()),
        ("max_results", count.to_string().as_str()),
        ("sortBy", sort_by),
        ("sortOrder", "descending"),
    ])?;
    report::search_results(&feed, &search, offset.into())
}

/// Gets arXiv papers with their whole abstracts.
#[tool(read_only)]
fn get_arxiv_papers(
    /// Ids or links, with commas between
    ids: &str,
) -> Result<String, String> {
    let ids = id::parse_list(ids)?;
    if ids.len() > MAX_RESULTS as usize {
        return Err(format!("ask for at most {MAX_RESULTS} papers at a time"));
    }
    let (list, count) = (ids.join(","), ids.len().to_string());
    let feed = api::fetch(&[("id_list", list.as_str()), ("max_results", count.as_str())])?;
    Ok(report::requested_papers(&feed, &ids))
}

/// Models often send an empty string for an argument they mean to leave out.
fn given(argument: Option<&str>) -> Option<&str> {
    argument.map(str::trim).filter(|text| !text.is_empty())
}

plugin! {
    manifest: manifest!("arxiv-watcher")
        .http_paced("setting:base_url", REQUEST_INTERVAL)
        .key_value()
        .setting("base_url", "The address of arXiv's query API", Some(api::DEFAULT_URL)),
    tools: [search_arxiv, get_arxiv_papers],
}
