//! Streams blobs between the blob store and a backup, where they have the same paths.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Location;
use pooka_core::Digest;
use ring::digest::{Context, SHA256};
use sqlx::{AnyConnection, Row, query};
use tokio_util::io::ReaderStream;

use super::lines::{BUFFER_BYTES, Reader, Summary, Writer};
use super::{Progress, cannot, damaged};
use crate::blobs::{keyed, location};
use crate::{Blobs, Result, from_text};

const INDEX_FILE: &str = "blobs.jsonl";

/// Most blobs are small, so round trips take longer than their bytes.
const AT_ONCE: usize = 4;

/// Each blob in a backup, and its checksum.
pub(super) type Index = BTreeMap<Location, Digest>;

/// The blobs that rows refer to.
pub(super) async fn referred_to(connection: &mut AnyConnection) -> Result<BTreeSet<Location>> {
    let mut found = BTreeSet::new();
    let keys = query(
        "SELECT blob_key FROM files UNION SELECT blob_key FROM upload_parts
         UNION SELECT blob_key FROM revisions UNION SELECT blob_key FROM revision_images",
    );
    for row in keys.fetch_all(&mut *connection).await? {
        found.insert(keyed(&row.try_get::<String, _>(0)?));
    }
    let digests =
        query("SELECT DISTINCT blob FROM build_blobs WHERE build IN (SELECT digest FROM builds)");
    for row in digests.fetch_all(connection).await? {
        found.insert(location(&from_text::<Digest>(row.try_get(0)?)?));
    }
    Ok(found)
}

/// Makes the backup hold the wanted blobs and no others. Gives those that the store does not have.
pub(super) async fn save(
    blobs: &Blobs,
    folder: &Path,
    wanted: &BTreeSet<Location>,
    index: &mut Index,
    progress: Progress<'_>,
) -> Result<BTreeSet<Location>> {
    for unwanted in index.keys().filter(|blob| !wanted.contains(*blob)) {
        let path = file_of(folder, unwanted);
        tokio::fs::remove_file(&path).await.map_err(|error| cannot("remove", &path, error))?;
    }
    index.retain(|blob, _| wanted.contains(blob));

    let lacking: Vec<_> = wanted.iter().filter(|blob| !index.contains_key(*blob)).collect();
    let mut copies = stream::iter(lacking)
        .map(|blob| async move { (blob, download(blobs, blob, folder).await) })
        .buffer_unordered(AT_ONCE);
    let mut missing = BTreeSet::new();
    while let Some((blob, copied)) = copies.next().await {
        if let Some(checksum) = copied? {
            index.insert(blob.clone(), checksum);
        } else {
            missing.insert(blob.clone());
        }
        progress("blobs", index.len() as u64, wanted.len() as u64);
    }
    Ok(missing)
}

pub(super) async fn restore(
    blobs: &Blobs,
    folder: &Path,
    index: &Index,
    progress: Progress<'_>,
) -> Result<()> {
    let mut copies = stream::iter(index)
        .map(|(blob, checksum)| upload(blobs, blob, checksum, folder))
        .buffer_unordered(AT_ONCE);
    let mut done = 0;
    while copies.try_next().await?.is_some() {
        done += 1;
        progress("blobs", done, index.len() as u64);
    }
    Ok(())
}

pub(super) async fn write_index(folder: &Path, index: &Index) -> Result<Summary> {
    let mut file = Writer::create(&folder.join(INDEX_FILE)).await?;
    for (blob, checksum) in index {
        file.write_line(&(blob.to_string(), checksum)).await?;
    }
    file.finish_lines().await
}

pub(super) async fn read_index(folder: &Path, summary: &Summary) -> Result<Index> {
    let path = folder.join(INDEX_FILE);
    let (mut file, mut index) = (Reader::open(&path, summary).await?, Index::new());
    while let Some(((blob, checksum), _)) = file.read_line::<(String, Digest)>().await? {
        // Parsing refuses `..`, so no entry leads out of the backup or of the blob store.
        index.insert(Location::parse(blob).map_err(|_| damaged(&path))?, checksum);
    }
    Ok(index)
}

async fn download(blobs: &Blobs, blob: &Location, folder: &Path) -> Result<Option<Digest>> {
    let Some(mut chunks) = blobs.read_at(blob).await? else { return Ok(None) };
    let mut file = Writer::create(&file_of(folder, blob)).await?;
    while let Some(chunk) = chunks.try_next().await? {
        file.write(&chunk).await?;
    }
    file.finish().await.map(Some)
}

async fn upload(blobs: &Blobs, blob: &Location, checksum: &Digest, folder: &Path) -> Result<()> {
    let path = file_of(folder, blob);
    let file = tokio::fs::File::open(&path).await.map_err(|error| cannot("read", &path, error))?;
    let mut chunks = ReaderStream::with_capacity(file, BUFFER_BYTES);
    let (mut writer, mut hash) = (blobs.writer_at(blob.clone()), Context::new(&SHA256));
    while let Some(chunk) = chunks.try_next().await.map_err(|error| cannot("read", &path, error))? {
        hash.update(&chunk);
        writer.write(chunk).await?;
    }
    // Before it is finished, so that a damaged copy never replaces a good blob.
    if Digest::of_stream(hash) != *checksum {
        return Err(damaged(&path));
    }
    writer.finish().await
}

fn file_of(folder: &Path, blob: &Location) -> PathBuf {
    let relative: &str = blob.as_ref();
    folder.join("blobs").join(relative)
}
