//! The parser's own process.

use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use pooka_core::Result;
use pooka_documents::{ReadOptions, chunk, highlight, parse};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{Attached, Parsed, Request, Task};

/// Answers requests until its input ends.
pub fn run_worker(memory_mib: &str) -> ExitCode {
    match serve(memory_mib) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

fn serve(memory_mib: &str) -> io::Result<()> {
    let memory = memory_mib.parse::<u64>().map_err(io::Error::other)? << 20;
    for (resource, limit) in [(Resource::Data, memory), (Resource::Core, 0)] {
        let limit = Some(limit.min(getrlimit(resource).maximum.unwrap_or(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    // Open streams come first.
    rustix::process::nice(10)?;

    let (mut input, mut output) = (io::stdin().lock(), io::BufWriter::new(io::stdout().lock()));
    loop {
        let (mut request, mut bytes) = (Vec::new(), Vec::new());
        read_frame(&mut input, &mut request)?;
        let Request { task, seconds } = serde_json::from_slice(&request)?;
        while read_frame(&mut input, &mut bytes)? > 0 {}

        let (_working, finished) = mpsc::channel::<()>();
        std::thread::spawn(move || {
            if finished.recv_timeout(Duration::from_secs(seconds))
                == Err(mpsc::RecvTimeoutError::Timeout)
            {
                std::process::exit(1);
            }
        });
        let parsed = work(task, bytes);
        let head = serde_json::to_vec(&parsed)?;
        let images = parsed.iter().flat_map(|parsed| &parsed.images).map(|image| &image.bytes);
        for frame in [&head].into_iter().chain(images) {
            output.write_all(&(frame.len() as u64).to_be_bytes())?;
            output.write_all(frame)?;
        }
        output.flush()?;
    }
}

fn work(task: Task, bytes: Vec<u8>) -> Result<Parsed> {
    let result = |bytes| Parsed {
        images: vec![Attached { media_type: String::new(), bytes }],
        ..Parsed::default()
    };
    match task {
        Task::Parse { name, options, chunking } => {
            let document = parse(&name, bytes, &options)?;
            let chunks = chunk(&document, &chunking);
            let images = document
                .images
                .into_iter()
                .map(|it| Attached { media_type: it.media_type, bytes: it.bytes });
            Ok(Parsed {
                pages: document.pages,
                chunks,
                warnings: document.warnings,
                images: images.collect(),
            })
        }
        Task::Text { name } => {
            let document = parse(&name, bytes, &ReadOptions::default())?;
            let blocks = document.blocks.iter().map(|block| {
                block.lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n")
            });
            Ok(result(
                blocks.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n").into(),
            ))
        }
        Task::Highlight { password, positions } => {
            highlight(&bytes, password.as_deref(), &positions).map(result)
        }
    }
}

fn read_frame(input: &mut impl Read, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let mut length = [0; 8];
    input.read_exact(&mut length)?;
    input.take(u64::from_be_bytes(length)).read_to_end(bytes)
}
