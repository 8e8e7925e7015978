//! The blob store. Plugins and packs are addressed by their digest; users' files, which are streamed
//! and so have no digest until they are whole, by a key.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{GetOptions, GetResultPayload, ObjectStore, ObjectStoreExt};
use pooka_core::Digest;

use tokio::io::AsyncWriteExt;

use crate::{Error, Result};

/// S3's smallest part. A writer holds about three of them at most.
const PART_BYTES: usize = 5 << 20;

/// Each read is a trip to a blocking thread, so the library's 8 KiB is slow.
const READ_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Blobs(Arc<dyn ObjectStore>);

impl Blobs {
    /// The folder must exist.
    pub fn in_folder(folder: &std::path::Path) -> Result<Self> {
        Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))))
    }

    pub async fn put(&self, digest: &Digest, bytes: Bytes) -> Result<()> {
        self.0.put(&location(digest), bytes.into()).await?;
        Ok(())
    }

    pub async fn get(&self, digest: &Digest) -> Result<Bytes> {
        Ok(self.0.get(&location(digest)).await?.bytes().await?)
    }

    pub async fn delete(&self, digest: &Digest) -> Result<()> {
        self.remove(&location(digest)).await
    }

    pub fn writer(&self, key: &str) -> BlobWriter {
        let writer = BufWriter::with_capacity(self.0.clone(), keyed(key), PART_BYTES);
        BlobWriter(writer.with_max_concurrency(2))
    }

    pub async fn read(
        &self,
        key: &str,
        range: Option<Range<u64>>,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        let found = self.0.get_opts(&keyed(key), GetOptions::new().with_range(range)).await?;
        Ok(match found.payload {
            GetResultPayload::File(mut file, _) => {
                use std::io::{Seek, SeekFrom};
                file.seek(SeekFrom::Start(found.range.start)).map_err(Error::new)?;
                let part = tokio::io::AsyncReadExt::take(
                    tokio::fs::File::from_std(file),
                    found.range.end - found.range.start,
                );
                tokio_util::io::ReaderStream::with_capacity(part, READ_BYTES)
                    .map_err(Error::new)
                    .boxed()
            }
            GetResultPayload::Stream(stream) => stream.err_into().boxed(),
        })
    }

    pub async fn delete_keyed(&self, key: &str) -> Result<()> {
        self.remove(&keyed(key)).await
    }

    async fn remove(&self, path: &Path) -> Result<()> {
        match self.0.delete(path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Dropping it before [`Self::finish`] stores nothing.
pub struct BlobWriter(BufWriter);

impl BlobWriter {
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        Ok(self.0.put(bytes).await?)
    }

    pub async fn finish(mut self) -> Result<()> {
        self.0.shutdown().await.map_err(Error::new)
    }
}

/// A key ends in random digits, which spread the files over folders.
fn keyed(key: &str) -> Path {
    Path::from_iter(["files", &key[key.len() - 2..], key])
}

fn location(digest: &Digest) -> Path {
    Path::from_iter(["sha256", &digest.as_str()[..2], digest.as_str()])
}
