//! Imports the data folder's files as they change.
//!
//! An event is only a hint to look again: each scan compares contents, and a timer scans too, for
//! mounts that send no events. Settings and plugins are scanned apart, so that a slow compile never
//! delays a saved `pooka.toml`.

mod agents;
pub mod config;
mod files;
mod plugins;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use pooka_core::{Problem, Result};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::Catalog;

pub const FOLDERS: [&str; 4] = ["plugins", "skills", "agents", "knowledge"];

/// A save is several events; this lets it finish.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_millis(500);
const RESCAN: Duration = Duration::from_secs(3);

pub async fn start(catalog: &Arc<Catalog>, start: config::Start) -> Result<()> {
    let hint = catalog.hints.clone();
    let (mut config_scans, mut plugin_scans) = (catalog.scans(), catalog.scans());
    let imported = hint.clone();
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Our own reads are events too.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            hint.send_replace(());
        }
    });
    let watcher =
        watcher.inspect_err(|error| tracing::warn!("files are only polled: {error}")).ok();

    for folder in FOLDERS.map(|name| catalog.data.join(name)) {
        let created = tokio::fs::create_dir_all(&folder).await;
        created.map_err(|error| {
            Problem::invalid(format!("cannot create {}: {error}", folder.display()))
        })?;
    }
    let mut watcher = rewatch(watcher, &catalog.data).await;
    let mut plugins = plugins::Importer::new(imported);
    let imports = catalog.imports_files().await;
    if imports {
        plugins.scan(catalog).await;
        plugins.settle().await;
        agents::scan(catalog).await;
    }
    config::apply_at_start(catalog, start, imports).await?;

    let for_config = catalog.clone();
    tokio::spawn(async move {
        loop {
            config_scans.next().await;
            if for_config.imports_files().await {
                config::scan(&for_config).await;
                agents::scan(&for_config).await;
            }
        }
    });
    let catalog = catalog.clone();
    tokio::spawn(async move {
        loop {
            plugin_scans.next().await;
            watcher = rewatch(watcher, &catalog.data).await;
            if catalog.imports_files().await {
                plugins.scan(&catalog).await;
            }
        }
    });
    Ok(())
}

/// A watch follows its inode, so a folder that was replaced has to be watched anew.
async fn rewatch(watcher: Option<RecommendedWatcher>, data: &Path) -> Option<RecommendedWatcher> {
    let (mut watcher, data) = (watcher?, data.to_owned());
    let watching = tokio::task::spawn_blocking(move || {
        let (flat, deep) = (RecursiveMode::NonRecursive, RecursiveMode::Recursive);
        for (folder, mode) in [
            (data.join("plugins"), flat),
            (data.join("skills"), deep),
            (data.join("agents"), flat),
            (data.join("knowledge"), deep),
            (data, flat),
        ] {
            if let Err(error) = watcher.watch(&folder, mode) {
                tracing::debug!("cannot watch {}: {error}", folder.display());
            }
        }
        watcher
    });
    watching.await.ok()
}

/// Says when to look at the data folder again.
pub struct Scans(watch::Receiver<()>);

impl Catalog {
    pub fn scans(&self) -> Scans {
        Scans(self.hints.subscribe())
    }
}

impl Scans {
    pub async fn next(&mut self) {
        if timeout(RESCAN, self.0.changed()).await.is_ok() {
            let started = Instant::now();
            while started.elapsed() < LONGEST_WAIT && timeout(QUIET, self.0.changed()).await.is_ok()
            {
            }
        }
    }
}
