//! Imports `plugins/*.wasm`. A plugin takes its file's name, whatever its manifest claims.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use pooka_core::ids::check_name;
use pooka_core::{Owner, Problem, Result};
use pooka_store::installs::Source;
use tokio::io::AsyncReadExt;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;

use crate::builds::digest_of;
use crate::{Actor, Catalog, Offer};

/// Each import holds its file in memory.
const IMPORTS_AT_ONCE: usize = 8;

/// Changes whenever a file's contents may have.
type Stamp = (u64, u64, i64, i64);

pub struct Importer {
    files: HashMap<String, Seen>,
    places: Arc<Semaphore>,
    /// Told when an import ends, since its file may have changed meanwhile.
    hint: watch::Sender<()>,
}

struct Seen {
    stamp: Stamp,
    /// Gives false when the same bytes deserve another try.
    import: Option<JoinHandle<bool>>,
}

impl Importer {
    pub fn new(hint: watch::Sender<()>) -> Self {
        Self { files: HashMap::new(), places: Arc::new(Semaphore::new(IMPORTS_AT_ONCE)), hint }
    }

    /// Removes the plugins whose files are gone, and starts an import for each changed file.
    pub async fn scan(&mut self, catalog: &Arc<Catalog>) {
        let folder = catalog.data.join("plugins");
        let listed = match tokio::task::spawn_blocking(move || list(&folder)).await {
            Ok(Ok(listed)) => listed,
            // A failed scan does not mean that everything was deleted.
            failed => return tracing::debug!("cannot list the plugins folder: {failed:?}"),
        };
        self.collect(false).await;
        self.files.retain(|name, seen| listed.contains_key(name) || seen.import.is_some());
        for (name, plugin) in &catalog.server.load_full().plugins {
            let state = &plugin.install.state;
            if !listed.contains_key(name)
                && !self.files.contains_key(name)
                && (state.source == Source::File || state.offered.is_some())
            {
                let removed = match state.source {
                    Source::File => {
                        catalog
                            .remove_plugin(
                                &Actor::system("file"),
                                &Owner::server(),
                                name,
                                Source::File,
                            )
                            .await
                    }
                    _ => catalog.note_refusal(name, None).await,
                };
                if let Err(problem) = removed {
                    tracing::error!("cannot remove plugin `{name}`: {problem}");
                }
            }
        }
        for (name, (path, stamp)) in &listed {
            if self.files.get(name).is_none_or(|seen| seen.stamp != *stamp && seen.import.is_none())
            {
                let import = self.spawn(catalog.clone(), name.clone(), path.clone());
                self.files.insert(name.clone(), Seen { stamp: *stamp, import: Some(import) });
            }
        }
    }

    /// Waits for the imports under way.
    pub async fn settle(&mut self) {
        self.collect(true).await;
    }

    async fn collect(&mut self, wait: bool) {
        for seen in self.files.values_mut() {
            if let Some(import) = seen.import.take_if(|import| wait || import.is_finished())
                && !import.await.unwrap_or(true)
            {
                seen.stamp = Stamp::default();
            }
        }
    }

    fn spawn(&self, catalog: Arc<Catalog>, name: String, path: PathBuf) -> JoinHandle<bool> {
        let (places, hint) = (self.places.clone(), self.hint.clone());
        tokio::spawn(async move {
            let _place = places.acquire().await;
            let settled = import(&catalog, &name, &path).await.unwrap_or_else(|problem| {
                tracing::error!("plugins/{name}.wasm was not loaded: {problem}");
                problem.status < 500
            });
            if settled {
                hint.send_replace(());
            }
            settled
        })
    }
}

fn list(folder: &Path) -> io::Result<HashMap<String, (PathBuf, Stamp)>> {
    let mut files = HashMap::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let is_wasm =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"));
        // Through links, and afresh each time: that is how mounted volumes are swapped.
        if let Some(file) =
            path.metadata().ok().filter(|file| file.is_file() && is_wasm && !name.starts_with('.'))
        {
            files.insert(name, (path, (file.ino(), file.len(), file.ctime(), file.ctime_nsec())));
        }
    }
    Ok(files)
}

/// Reads the file once, then hashes, checks and compiles those same bytes.
async fn import(catalog: &Catalog, name: &str, path: &Path) -> Result<bool> {
    check_name("plugin name", name)?;
    let mut bytes = Vec::new();
    let most = catalog.config().sandbox.plugin_bytes() as u64 + 1;
    let read =
        async { tokio::fs::File::open(path).await?.take(most).read_to_end(&mut bytes).await }.await;
    let bytes = Bytes::from(bytes);
    let digest = digest_of(bytes.clone()).await?;
    let state = catalog.server.load().plugins.get(name).map(|plugin| plugin.install.state.clone());
    let last_error = state.as_ref().and_then(|state| state.error.clone());
    if state.is_some_and(|state| state.offered.as_ref() == Some(&digest) && !state.refused) {
        return Ok(true);
    }
    let installed = match read {
        Ok(_) => {
            let offer = Offer::new(Owner::server(), Some(name.into()), bytes, Source::File);
            catalog.install(&Actor::system("file"), offer).await
        }
        Err(error) => Err(Problem::invalid(format!("the file cannot be read: {error}"))),
    };
    let Err(problem) = installed else { return Ok(true) };
    // A clash ends when the other plugin goes.
    let may_pass = problem.code == "name_clash";
    if may_pass && last_error.as_ref() == Some(&problem.detail) {
        return Ok(false);
    }
    catalog.note_refusal(name, Some((digest, &problem))).await?;
    if may_pass {
        tracing::error!("plugins/{name}.wasm was not loaded: {problem}");
        return Ok(false);
    }
    Err(problem)
}
