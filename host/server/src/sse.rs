//! Server-sent events, written so that proxies pass each one on at once.

use std::convert::Infallible;
use std::pin::pin;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, StreamExt};
use serde::Serialize;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::App;

/// Each item of `frames` is one or more whole events.
pub fn response(app: &App, frames: impl Stream<Item = Vec<u8>> + Send + 'static) -> Response {
    let period = app.catalog.config().http.heartbeat_seconds.0;
    let body = async_stream::stream! {
        let mut frames = pin!(frames);
        let mut heartbeat = interval_at(Instant::now() + period, period);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            yield Ok::<_, Infallible>(tokio::select! {
                biased;
                frame = frames.next() => match frame {
                    Some(frame) => Bytes::from(frame),
                    None => break,
                },
                _ = heartbeat.tick() => Bytes::from_static(b": heartbeat\n\n"),
            });
        }
    };
    let headers = [
        ("content-type", "text/event-stream; charset=utf-8"),
        ("cache-control", "no-cache, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(body)).into_response()
}

/// Ends an event with its data. JSON holds no raw line break, so it is always one line.
pub fn write_data(frame: &mut Vec<u8>, data: &impl Serialize) {
    frame.extend_from_slice(b"data: ");
    if let Err(error) = serde_json::to_writer(&mut *frame, data) {
        tracing::error!("cannot write an event: {error}");
    }
    frame.extend_from_slice(b"\n\n");
}
