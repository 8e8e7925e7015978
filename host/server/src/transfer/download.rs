//! Sends stored files, whole or in part, so that no browser runs one as a page of ours.

use std::ops::Range;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pooka_core::Problem;
use pooka_knowledge::files::media_type;
use pooka_store::files::Blob;

use crate::App;
use crate::error::{ApiError, ApiResult};

/// Takes `Range` and `If-Range` from the request's headers.
pub async fn blob(app: &App, name: &str, blob: &Blob, asked: &HeaderMap) -> ApiResult<Response> {
    let (tag, size) = (format!("\"{}\"", blob.sha256), blob.size);
    let is_current = asked.get(header::IF_RANGE).is_none_or(|given| *given == *tag);
    let range = asked
        .get(header::RANGE)
        .filter(|_| is_current)
        .and_then(|it| range(it.to_str().ok()?, size));
    if range.as_ref().is_some_and(Range::is_empty) {
        let problem = Problem::new(
            416,
            "range_not_satisfiable",
            format!("the file has {size} bytes; ask for a range within it"),
        );
        return Ok(([(header::CONTENT_RANGE, format!("bytes */{size}"))], ApiError(problem))
            .into_response());
    }
    let body = Body::from_stream(app.knowledge.read_blob(&blob.key, range.clone()).await?);
    let length = range.as_ref().map_or(size, |range| range.end - range.start);
    let about = [
        (header::CONTENT_LENGTH, length.to_string()),
        (header::ACCEPT_RANGES, "bytes".into()),
        (header::ETAG, tag),
    ];
    let response = (headers(name, &media_type(name)), about, body);
    Ok(match range {
        Some(Range { start, end }) => {
            let part = [(header::CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1))];
            (StatusCode::PARTIAL_CONTENT, part, response).into_response()
        }
        None => response.into_response(),
    })
}

/// The name goes twice: simplified for clients such as `curl -J`, then exactly (RFC 6266).
pub fn headers(name: &str, media_type: &str) -> [(HeaderName, String); 3] {
    let name = name.rsplit(['/', '\\']).next().unwrap_or(name);
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-._".contains(character);
    let (plain, exact) =
        (name.replace(|it: char| !is_plain(it), "_"), utf8_percent_encode(name, NON_ALPHANUMERIC));
    // Neither a download nor a sandbox stops a page from loading a script or a style sheet by its address.
    let is_active = ["html", "script", "css", "wasm", "/xml", "svg"]
        .iter()
        .any(|word| media_type.contains(word));
    [
        (
            header::CONTENT_TYPE,
            if is_active { "application/octet-stream" } else { media_type }.into(),
        ),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}"),
        ),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
    ]
}

/// Empty when it lies outside the file. `None` for what RFC 9110 lets a server ignore: several
/// ranges, or a malformed one.
fn range(header: &str, size: u64) -> Option<Range<u64>> {
    let (first, last) =
        header.trim().to_ascii_lowercase().strip_prefix("bytes=").and_then(|spec| {
            let (first, last) = spec.split_once('-')?;
            let number = |text: &str| {
                if text.is_empty() { Some(None) } else { text.parse::<u64>().ok().map(Some) }
            };
            number(first.trim()).zip(number(last.trim()))
        })?;
    match (first, last) {
        (Some(first), Some(last)) => {
            (first <= last).then(|| first..size.min(last.saturating_add(1)))
        }
        (Some(first), None) => Some(first..size),
        (None, suffix) => Some(size.saturating_sub(suffix?)..size),
    }
}
