//! Sends a request through `wasi:http`.

use std::io::{Read, Write};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

use super::{Request, Response};
use crate::{Error, Result};

pub fn send(request: Request) -> Result<Response> {
    let outgoing = head(&request)?;
    let body = outgoing.body().map_err(|()| "the request body is taken")?;
    let pending = outgoing_handler::handle(outgoing, None).map_err(explain)?;

    // A refused request breaks this write too, and the response says why.
    let mut stream = body.write().map_err(|()| "the request body is taken")?;
    let _ = stream.write_all(&request.body).and_then(|()| Write::flush(&mut stream));
    drop(stream);
    let _ = OutgoingBody::finish(body, None);

    pending.subscribe().block();
    let response = pending.get().and_then(Result::ok).ok_or("no response")?.map_err(explain)?;
    let headers = response.headers().entries().into_iter();
    let headers = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned()));
    let incoming = response.consume().map_err(|()| "the response body is taken")?;
    let mut body = Vec::new();
    incoming.stream().map_err(|()| "the response body is taken")?.read_to_end(&mut body)?;
    Ok(Response { status: response.status(), headers: headers.collect(), body })
}

fn head(request: &Request) -> Result<OutgoingRequest> {
    let invalid = |()| format!("`{}` is not a valid http or https URL", request.url);
    let url = request.url.split('#').next().unwrap_or_default();
    let (scheme, rest) = match url.split_once("://") {
        Some(("http", rest)) => (Scheme::Http, rest),
        Some(("https", rest)) => (Scheme::Https, rest),
        _ => return Err(invalid(()).into()),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));

    let headers = Fields::new();
    for (name, value) in &request.headers {
        headers.append(name, value.as_bytes()).map_err(|_| format!("invalid header `{name}`"))?;
    }
    let outgoing = OutgoingRequest::new(headers);
    outgoing
        .set_method(&Method::Other(request.method.clone()))
        .map_err(|()| format!("invalid method `{}`", request.method))?;
    outgoing.set_scheme(Some(&scheme)).map_err(invalid)?;
    outgoing.set_authority(Some(authority)).map_err(invalid)?;
    outgoing.set_path_with_query(Some(&path)).map_err(invalid)?;
    Ok(outgoing)
}

fn explain(code: ErrorCode) -> Error {
    match code {
        ErrorCode::InternalError(Some(message)) => message.into(),
        ErrorCode::HttpRequestDenied => "the request was denied".into(),
        other => format!("the request failed: {other}").into(),
    }
}
