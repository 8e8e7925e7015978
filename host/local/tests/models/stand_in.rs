//! A hub on loopback that holds one tiny model.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use candle_core::DType;
use futures::{StreamExt, stream};
use pooka_core::lock;
use pooka_local::Library;
use tempfile::TempDir;
use tokio::sync::Notify;

use crate::support::{client, write_tiny_model};

pub const MODEL: &str = "tests/tiny";
pub const WEIGHTS: &str = "model.safetensors";

/// How much of the weights a reply gives before it is cut.
pub const CUT: usize = 1000;

pub struct StandIn {
    endpoint: String,
    files: TempDir,
    script: Mutex<Script>,
    cut: Notify,
}

#[derive(Default)]
pub struct Script {
    /// The next reply with the weights stalls until [`StandIn::cut`].
    pub stall: bool,
    pub down: bool,
    pub corrupt: bool,
    pub ignore_ranges: bool,
    /// Serve as huggingface.co does: from a CDN whose ETag is not the checksum.
    pub redirect: bool,
    /// Where each request for the weights asked to start.
    pub offsets: Vec<usize>,
}

impl StandIn {
    pub async fn start(script: Script) -> Arc<Self> {
        let files = TempDir::new().unwrap();
        write_tiny_model(files.path(), DType::F32);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let hub =
            Arc::new(Self { endpoint, files, script: Mutex::new(script), cut: Notify::new() });
        let router = Router::new().fallback(answer).with_state(Arc::clone(&hub));
        tokio::spawn(async move { axum::serve(listener, router).await.unwrap() });
        hub
    }

    pub fn library(&self, folder: &Path) -> Library {
        let client = client().no_proxy().build().unwrap();
        Library::new(folder.into(), client, self.endpoint.clone(), None)
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        lock(&self.script)
    }

    pub fn size_of(&self, file: &str) -> u64 {
        self.files.path().join(file).metadata().unwrap().len()
    }

    /// Breaks the stalled reply.
    pub fn cut(&self) {
        self.cut.notify_one();
    }
}

async fn answer(
    State(hub): State<Arc<StandIn>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let mut script = hub.script();
    if script.down {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    let path = uri.path().strip_prefix(&format!("/{MODEL}/"));
    let (route, file) = path.and_then(|path| path.split_once("/main/")).unwrap_or_default();
    let Ok(mut bytes) = std::fs::read(hub.files.path().join(file)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let sha256 = hex::encode(ring::digest::digest(&ring::digest::SHA256, &bytes));
    let etag = match route {
        "raw" => return format!("version 1\noid sha256:{sha256}\n").into_response(),
        "cdn" => "0".repeat(64),
        _ if script.redirect => {
            return Redirect::temporary(&format!("/{MODEL}/cdn/main/{file}")).into_response();
        }
        _ => sha256,
    };

    let size = bytes.len();
    let mut reply = Response::builder().header("etag", format!("\"{etag}\""));
    if file != WEIGHTS || method == Method::HEAD {
        return reply.header("content-length", size).body(Body::from(bytes)).unwrap();
    }
    let offset = headers.get("range").map_or(0, |range| {
        let range = range.to_str().unwrap();
        range.trim_start_matches("bytes=").trim_end_matches('-').parse::<usize>().unwrap()
    });
    script.offsets.push(offset);
    if script.corrupt {
        bytes[size - 1] ^= 1;
    }
    if offset > 0 && !script.ignore_ranges {
        let range = format!("bytes {offset}-{}/{size}", size - 1);
        reply = reply.status(StatusCode::PARTIAL_CONTENT).header("content-range", range);
        bytes = bytes.split_off(offset);
    }
    if !std::mem::take(&mut script.stall) {
        return reply.body(Body::from(bytes)).unwrap();
    }
    bytes.truncate(CUT);
    let held = Arc::clone(&hub);
    let failure = stream::once(async move {
        held.cut.notified().await;
        Err::<Vec<u8>, _>(std::io::Error::other("cut"))
    });
    reply.body(Body::from_stream(stream::iter([Ok(bytes)]).chain(failure))).unwrap()
}
