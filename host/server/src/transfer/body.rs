//! Reads a body piece by piece, for uploads too large to hold in memory.

use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use bytes::Bytes;
use futures::{Stream, StreamExt};
use pooka_core::{Problem, Result};

/// A client that sends nothing for this long has its request refused.
const SILENCE: Duration = Duration::from_secs(60);
/// Long enough for a client that is still sending to notice a refusal.
const DISCARD_FOR: Duration = Duration::from_secs(5);

pub fn chunks(body: Body) -> impl Stream<Item = Result<Bytes>> + Send + 'static {
    futures::stream::try_unfold(Unread(Some(body.into_data_stream())), Unread::next)
}

/// None once the body has ended.
struct Unread(Option<BodyDataStream>);

impl Unread {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>> {
        let Some(mut rest) = self.0.take() else { return Ok(None) };
        let arrived = tokio::time::timeout(SILENCE, rest.next()).await;
        match arrived {
            Ok(Some(Ok(chunk))) => Ok(Some((chunk, Self(Some(rest))))),
            Ok(None) => Ok(None),
            Ok(Some(Err(_))) => {
                Err(Problem::invalid("the body was cut short; send the request again"))
            }
            Err(_) => Err(Problem::new(
                408,
                "request_timeout",
                "the body stopped arriving; send it again",
            )),
        }
    }
}

/// Closing on a client that is still sending would reset the connection before it reads the answer.
impl Drop for Unread {
    fn drop(&mut self) {
        if let (Some(rest), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            let discard = rest.take_while(|chunk| std::future::ready(chunk.is_ok())).count();
            runtime.spawn(tokio::time::timeout(DISCARD_FOR, discard));
        }
    }
}
