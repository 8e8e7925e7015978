//! Parses documents in a child process, which can be stopped when a file hangs it or fills its memory.
//!
//! A child is kept for a while, since starting one costs more than parsing a page. Each message on
//! its pipes is a series of frames: a length in eight bytes, then that many bytes.

mod worker;

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use pooka_catalog::config;
use pooka_core::citation::Position;
use pooka_core::{Problem, Result, lock};
use pooka_documents::{Chunk, Chunking, ReadOptions};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::Semaphore;

pub use worker::run_worker;

use crate::files::ByteStream;

/// The first argument that makes the binary a parser.
pub const WORKER_COMMAND: &str = "parse-worker";

/// One more than ingesting takes, so that an attachment never waits for that.
const CHILDREN: usize = 3;

const KEPT_FOR: Duration = Duration::from_secs(20);

/// A child keeps the memory that it once needed, so one that has read more than this is let go.
const KEPT_UP_TO_BYTES: usize = 4 << 20;

pub struct Reader {
    worker: PathBuf,
    places: Semaphore,
    idle: Arc<Mutex<Vec<Idle>>>,
}

struct Idle {
    child: Child,
    memory_mib: u32,
    since: Instant,
}

#[derive(Serialize, Deserialize)]
struct Request {
    task: Task,
    /// After which the child ends itself, in case its parent has died.
    seconds: u64,
}

#[derive(Serialize, Deserialize)]
enum Task {
    Parse { name: String, options: ReadOptions, chunking: Chunking },
    Text { name: String },
    Highlight { password: Option<String>, positions: Vec<Position> },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Parsed {
    pub pages: Option<u32>,
    pub chunks: Vec<Chunk>,
    pub warnings: Vec<String>,
    /// Each image's media type and bytes, or the one result of another task. The bytes follow as frames.
    pub images: Vec<Attached>,
}

#[derive(Serialize, Deserialize)]
pub struct Attached {
    pub media_type: String,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

impl Reader {
    pub fn new(worker: PathBuf) -> Self {
        Self { worker, places: Semaphore::new(CHILDREN), idle: Arc::default() }
    }

    pub async fn parse(
        &self,
        name: &str,
        bytes: ByteStream<'_>,
        options: ReadOptions,
        chunking: Chunking,
        limits: &config::Knowledge,
    ) -> Result<Parsed> {
        self.run(Task::Parse { name: name.into(), options, chunking }, bytes, limits).await
    }

    pub async fn text(
        &self,
        name: &str,
        bytes: ByteStream<'_>,
        limits: &config::Knowledge,
    ) -> Result<String> {
        let parsed = self.run(Task::Text { name: name.into() }, bytes, limits).await?;
        String::from_utf8(only_result(parsed)).map_err(Problem::internal)
    }

    pub async fn highlight(
        &self,
        bytes: ByteStream<'_>,
        password: Option<String>,
        positions: Vec<Position>,
        limits: &config::Knowledge,
    ) -> Result<Vec<u8>> {
        self.run(Task::Highlight { password, positions }, bytes, limits).await.map(only_result)
    }

    async fn run(
        &self,
        task: Task,
        bytes: ByteStream<'_>,
        limits: &config::Knowledge,
    ) -> Result<Parsed> {
        let _place = self.places.acquire().await.map_err(Problem::internal)?;
        let memory_mib = limits.parse_memory_mib.get();
        let mut child = self.child(memory_mib).map_err(Problem::internal)?;
        let request = Request { task, seconds: limits.parse_seconds.0.as_secs() + 5 };
        let exchange =
            tokio::time::timeout(limits.parse_seconds.0, exchange(&mut child, &request, bytes));
        let (sent, parsed) = match exchange.await {
            Ok(Ok(answered)) => answered,
            Ok(Err(error)) => {
                return Err(error.downcast::<Problem>().unwrap_or_else(|_| {
                    let detail = format!(
                        "the parser stopped, as the file is damaged or needs more than {memory_mib} MiB; save it \
                         again or split it, or have an admin raise `knowledge.parse_memory_mib`"
                    );
                    Problem::new(422, "unreadable_document", detail)
                }));
            }
            Err(_) => {
                let detail = format!(
                    "it took more than {} to read; split it, or have an admin raise `knowledge.parse_seconds`",
                    limits.parse_seconds
                );
                return Err(Problem::new(422, "parse_timeout", detail));
            }
        };
        if sent <= KEPT_UP_TO_BYTES {
            lock(&self.idle).push(Idle { child, memory_mib, since: Instant::now() });
            let idle = self.idle.clone();
            tokio::spawn(async move {
                tokio::time::sleep(KEPT_FOR).await;
                lock(&idle).retain(|idle| idle.since.elapsed() < KEPT_FOR);
            });
        }
        parsed
    }

    fn child(&self, memory_mib: u32) -> io::Result<Child> {
        while let Some(mut idle) = lock(&self.idle).pop() {
            if idle.memory_mib == memory_mib && idle.child.try_wait()?.is_none() {
                return Ok(idle.child);
            }
        }
        Command::new(&self.worker)
            .args([WORKER_COMMAND, &memory_mib.to_string()])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
    }
}

/// Gives how many bytes were sent, and the child's answer. A failure on this side is a [`Problem`]
/// inside the error.
async fn exchange(
    child: &mut Child,
    request: &Request,
    mut bytes: ByteStream<'_>,
) -> io::Result<(usize, Result<Parsed>)> {
    let (Some(input), Some(output)) = (&mut child.stdin, &mut child.stdout) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    write_frame(input, &serde_json::to_vec(request)?).await?;
    let mut sent = 0;
    while let Some(piece) = bytes.try_next().await.map_err(io::Error::other)? {
        sent += piece.len();
        if !piece.is_empty() {
            write_frame(input, &piece).await?;
        }
    }
    write_frame(input, &[]).await?;

    let head = read_frame(output).await?;
    let mut parsed =
        tokio::task::spawn_blocking(move || serde_json::from_slice::<Result<Parsed>>(&head))
            .await??;
    for image in parsed.iter_mut().flat_map(|parsed| &mut parsed.images) {
        image.bytes = read_frame(output).await?;
    }
    Ok((sent, parsed))
}

async fn write_frame(pipe: &mut tokio::process::ChildStdin, bytes: &[u8]) -> io::Result<()> {
    pipe.write_u64(bytes.len() as u64).await?;
    pipe.write_all(bytes).await
}

async fn read_frame(pipe: &mut tokio::process::ChildStdout) -> io::Result<Vec<u8>> {
    let (length, mut bytes) = (pipe.read_u64().await?, Vec::new());
    let read = pipe.take(length).read_to_end(&mut bytes).await?;
    if read as u64 == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn only_result(mut parsed: Parsed) -> Vec<u8> {
    parsed.images.pop().map(|result| result.bytes).unwrap_or_default()
}
