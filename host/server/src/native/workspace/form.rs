//! Streams a multipart form's files into an upload.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::Body;
use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{FromRequest, Multipart, Request};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use pooka_catalog::workspace::{FilePath, Upload};
use pooka_core::problem::root_cause;
use pooka_core::{Problem, Result};

use super::body;
use crate::App;
use crate::access::Caller;

/// The parser holds in memory whatever is not a file's contents. This is far more than one read.
const MAX_UNPARSED_BYTES: usize = 16 << 20;

/// The bytes that have arrived since the parser last gave a piece of a file.
type Unparsed = Arc<AtomicUsize>;

pub async fn receive(
    app: &App,
    caller: &Caller,
    request: Request,
    folder: &FilePath,
    unpack: bool,
) -> Result<Upload> {
    let unparsed = Unparsed::default();
    let request = request.map(|body| bounded(body, unparsed.clone()));
    let mut form =
        Multipart::from_request(request, &()).await.map_err(|it| broken(&it.body_text()))?;
    let mut user = caller.acting_for(None)?;
    let mut gathered = None;
    while let Some(field) = form.next_field().await.map_err(unreadable)? {
        if field.name() == Some("user_id") {
            let id = field.text().await.map_err(unreadable)?;
            let named = caller.acting_for(Some(&id.into()))?;
            if gathered.is_some() && named != user {
                return Err(Problem::invalid(
                    "`user_id` comes after a file; put it first in the form, or in the query",
                ));
            }
            user = named;
        } else if field.name() == Some("file") {
            let name = field.file_name().filter(|name| !name.is_empty());
            let path = folder.join(name.ok_or_else(|| broken("a `file` has no file name"))?)?;
            let upload = match gathered.take() {
                Some(upload) => upload,
                None => app.catalog.start_upload(&user).await?,
            };
            let chunks = contents(field, unparsed.clone());
            gathered = Some(if unpack && path.name().to_lowercase().ends_with(".zip") {
                upload.add_zip(path.parent(), chunks).await?
            } else {
                upload.add_file(path, chunks).await?
            });
        }
    }
    gathered.ok_or_else(|| broken("the form has no file"))
}

fn bounded(body: Body, unparsed: Unparsed) -> Body {
    Body::from_stream(body::chunks(body).map(move |chunk| -> Result<Bytes> {
        let chunk = chunk?;
        if unparsed.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_UNPARSED_BYTES {
            return Err(broken("too much of the form is not a file"));
        }
        Ok(chunk)
    }))
}

fn contents(field: Field<'_>, unparsed: Unparsed) -> BoxStream<'_, Result<Bytes>> {
    Box::pin(field.map(move |chunk| {
        unparsed.store(0, Ordering::Relaxed);
        chunk.map_err(unreadable)
    }))
}

/// Finds our own problem again, if the parser has only wrapped it.
fn unreadable(error: MultipartError) -> Problem {
    let own = root_cause(&error).downcast_ref::<Problem>().cloned();
    own.unwrap_or_else(|| broken(&error.body_text()))
}

fn broken(fault: &str) -> Problem {
    Problem::invalid(format!(
        "{fault}; send a multipart form with `file`, as `curl -F file=@project.zip` does"
    ))
}
