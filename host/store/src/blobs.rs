//! The blob store. Plugins and packs are addressed by their digest; users' files, which are streamed
//! and so have no digest until they are whole, by a key.

mod s3;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::signer::Url;
use object_store::{GetOptions, GetResult, GetResultPayload, ObjectStore, ObjectStoreExt};
use pooka_core::Digest;
use tokio::io::AsyncWriteExt;

use crate::{Error, Result};

/// S3's smallest part. A writer holds about three of them at most.
const PART_BYTES: usize = 5 << 20;

/// Each read is a trip to a blocking thread, so the library's 8 KiB is slow.
const READ_BYTES: usize = 256 << 10;

/// Short enough for a readiness probe.
const CHECK_WITHIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Blobs(Arc<dyn ObjectStore>);

impl Blobs {
    /// The folder must exist.
    pub fn in_folder(folder: &std::path::Path) -> Result<Self> {
        Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))))
    }

    /// Opens what a `BLOB_URL` names, and makes its bucket or folder if that is missing.
    /// No error repeats the URL, which may hold credentials.
    pub async fn at(url: &str) -> Result<Self> {
        let url = Url::parse(url).map_err(|_| malformed_url())?;
        // An unescaped `/`, `?` or `#` in a secret moves the rest of it to where errors show it.
        if url.query().is_some() || url.fragment().is_some() {
            return Err(malformed_url());
        }
        match url.scheme() {
            "http" | "https" | "s3" if !url.path().contains('@') => Ok(Self(s3::open(&url).await?)),
            "file" => {
                let folder = url.to_file_path().map_err(|()| malformed_url())?;
                let made =
                    tokio::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).await;
                made.map_err(|error| {
                    Error::new(format!("cannot make {}: {error}", folder.display()))
                })?;
                Self::in_folder(&folder)
            }
            _ => Err(malformed_url()),
        }
    }

    /// Whether the store answers now.
    pub async fn check(&self) -> Result<()> {
        let cause = match tokio::time::timeout(CHECK_WITHIN, probe(&*self.0)).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error.cause,
            Err(_) => "the blob store gave no answer within a second".into(),
        };
        Err(failure(cause, true))
    }

    pub async fn put(&self, digest: &Digest, bytes: Bytes) -> Result<()> {
        // In parts, so that no one request is slow enough to look like an outage.
        let mut writer = self.writer_at(location(digest));
        for start in (0..bytes.len()).step_by(PART_BYTES) {
            writer.write(bytes.slice(start..bytes.len().min(start + PART_BYTES))).await?;
        }
        writer.finish().await
    }

    pub async fn get(&self, digest: &Digest) -> Result<Bytes> {
        Ok(self.0.get(&location(digest)).await?.bytes().await?)
    }

    pub async fn delete(&self, digest: &Digest) -> Result<()> {
        self.remove(&location(digest)).await
    }

    pub fn writer(&self, key: &str) -> BlobWriter {
        self.writer_at(keyed(key))
    }

    pub(crate) fn writer_at(&self, path: Path) -> BlobWriter {
        let writer = BufWriter::with_capacity(self.0.clone(), path, PART_BYTES);
        BlobWriter(Some(writer.with_max_concurrency(2)))
    }

    pub async fn read(
        &self,
        key: &str,
        range: Option<Range<u64>>,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        chunks(self.0.get_opts(&keyed(key), GetOptions::new().with_range(range)).await?)
    }

    /// `None` if there is no such blob.
    pub(crate) async fn read_at(
        &self,
        path: &Path,
    ) -> Result<Option<BoxStream<'static, Result<Bytes>>>> {
        match self.0.get(path).await {
            Ok(found) => chunks(found).map(Some),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn delete_keyed(&self, key: &str) -> Result<()> {
        self.remove(&keyed(key)).await
    }

    pub(crate) async fn remove(&self, path: &Path) -> Result<()> {
        match self.0.delete(path).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Dropping it before [`Self::finish`] stores nothing.
pub struct BlobWriter(Option<BufWriter>);

impl BlobWriter {
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        let writer = self.0.as_mut().expect("only finishing or dropping takes the writer");
        Ok(writer.put(bytes).await?)
    }

    pub async fn finish(mut self) -> Result<()> {
        let mut writer = self.0.take().expect("only finishing or dropping takes the writer");
        writer.shutdown().await.map_err(|error| {
            error.downcast::<object_store::Error>().map_or_else(Error::new, Error::from)
        })
    }
}

impl Drop for BlobWriter {
    /// S3 keeps the parts of an upload, unseen, until it is told to drop them.
    fn drop(&mut self) {
        if let Some(mut writer) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                if let Err(error) = writer.abort().await.map_err(Error::from) {
                    tracing::warn!("the parts of an unfinished upload remain: {error}");
                }
            });
        }
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        // The library has no variant for a lost connection or a 5xx.
        let is_outage = matches!(&error, object_store::Error::Generic { store, .. } if *store != "LocalFileSystem");
        failure(s3::without_reply_body(&error.to_string()), is_outage)
    }
}

fn failure(cause: String, unavailable: bool) -> Error {
    Error { unavailable, store: "the blob store", ..Error::new(cause) }
}

fn malformed_url() -> Error {
    Error::new(
        "write it like http://KEY:SECRET@host:9000/bucket, s3://bucket or file:///folder, and \
         percent-encode any punctuation in the key and the secret",
    )
}

/// Lists a folder that holds nothing. Unlike a read, that tells a missing bucket from a missing blob.
async fn probe(objects: &dyn ObjectStore) -> Result<()> {
    objects.list_with_delimiter(Some(&Path::from("probe"))).await?;
    Ok(())
}

fn chunks(found: GetResult) -> Result<BoxStream<'static, Result<Bytes>>> {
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

/// A key ends in random digits, which spread the files over folders.
pub(crate) fn keyed(key: &str) -> Path {
    Path::from_iter(["files", &key[key.len() - 2..], key])
}

pub(crate) fn location(digest: &Digest) -> Path {
    Path::from_iter(["sha256", &digest.as_str()[..2], digest.as_str()])
}
