//! Files, addressed by their digest.

use std::sync::Arc;

use bytes::Bytes;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use pooka_core::Digest;

use crate::Result;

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
        match self.0.delete(&location(digest)).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

fn location(digest: &Digest) -> Path {
    Path::from_iter(["sha256", &digest.as_str()[..2], digest.as_str()])
}
