//! A backup's private files, and those among them that hold one JSON value a line.

use std::path::{Path, PathBuf};

use pooka_core::Digest;
use ring::digest::{Context, SHA256};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::fs::{DirBuilder, File, OpenOptions};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, BufWriter};

use super::{cannot, damaged};
use crate::Result;

/// Each read or write is a trip to a blocking thread.
pub(super) const BUFFER_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Summary {
    pub lines: u64,
    sha256: Digest,
}

pub(super) struct Writer {
    path: PathBuf,
    file: BufWriter<File>,
    hash: Context,
    pub lines: u64,
}

impl Writer {
    pub async fn create(path: &Path) -> Result<Self> {
        let create = async {
            if let Some(folder) = path.parent() {
                DirBuilder::new().recursive(true).mode(0o700).create(folder).await?;
            }
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path).await
        };
        let file = create.await.map_err(|error| cannot("write", path, error))?;
        let file = BufWriter::with_capacity(BUFFER_BYTES, file);
        Ok(Self { path: path.into(), file, hash: Context::new(&SHA256), lines: 0 })
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash.update(bytes);
        self.file.write_all(bytes).await.map_err(|error| cannot("write", &self.path, error))
    }

    pub async fn write_line(&mut self, value: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.lines += 1;
        self.write(&line).await
    }

    /// Waits until it is on the disk, and gives its checksum.
    pub async fn finish(mut self) -> Result<Digest> {
        self.file.flush().await.map_err(|error| cannot("write", &self.path, error))?;
        self.file.get_ref().sync_all().await.map_err(|error| cannot("write", &self.path, error))?;
        Ok(Digest::of_stream(self.hash))
    }

    pub async fn finish_lines(self) -> Result<Summary> {
        let lines = self.lines;
        Ok(Summary { lines, sha256: self.finish().await? })
    }
}

pub(super) struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    hash: Context,
    expected: Digest,
}

impl Reader {
    pub async fn open(path: &Path, summary: &Summary) -> Result<Self> {
        let file = File::open(path).await.map_err(|error| cannot("read", path, error))?;
        Ok(Self {
            path: path.into(),
            file: BufReader::with_capacity(BUFFER_BYTES, file),
            hash: Context::new(&SHA256),
            expected: summary.sha256.clone(),
        })
    }

    /// The next value and its line's length. The end is an error unless the checksum is right.
    pub async fn read_line<T: DeserializeOwned>(&mut self) -> Result<Option<(T, usize)>> {
        let mut line = Vec::new();
        let read = self.file.read_until(b'\n', &mut line).await;
        let length = read.map_err(|error| cannot("read", &self.path, error))?;
        if length == 0 {
            let is_whole = Digest::of_stream(self.hash.clone()) == self.expected;
            return if is_whole { Ok(None) } else { Err(damaged(&self.path)) };
        }
        self.hash.update(&line);
        let value = serde_json::from_slice(&line).map_err(|_| damaged(&self.path))?;
        Ok(Some((value, length)))
    }
}
