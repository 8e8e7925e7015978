//! Imports the data folder's files as they change.
//!
//! An event is only a hint to look again: each scan compares contents, and a timer scans too, for
//! mounts that send no events. Settings and plugins are scanned apart, so that a slow compile never
//! delays a saved `pooka.toml`.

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

/// A save is several events; this lets it finish.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_millis(500);
const RESCAN: Duration = Duration::from_secs(3);

pub async fn start(catalog: &Arc<Catalog>, start: config::Start) -> Result<()> {
    let (hint, hints) = watch::channel(());
    let imported = hint.clone();
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Our own reads are events too.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            hint.send_replace(());
        }
    });
    let watcher =
        watcher.inspect_err(|error| tracing::warn!("files are only polled: {error}")).ok();

    for folder in ["plugins", "skills"].map(|name| catalog.data.join(name)) {
        let created = tokio::fs::create_dir_all(&folder).await;
        created.map_err(|error| {
            Problem::invalid(format!("cannot create {}: {error}", folder.display()))
        })?;
    }
    let mut watcher = rewatch(watcher, &catalog.data).await;
    let mut plugins = plugins::Importer::new(imported);
    plugins.scan(catalog).await;
    plugins.settle().await;
    config::apply_at_start(catalog, start).await?;

    let (for_config, mut config_hints) = (catalog.clone(), hints.clone());
    tokio::spawn(async move {
        loop {
            next_scan(&mut config_hints).await;
            config::scan(&for_config).await;
        }
    });
    let (catalog, mut hints) = (catalog.clone(), hints);
    tokio::spawn(async move {
        loop {
            next_scan(&mut hints).await;
            watcher = rewatch(watcher, &catalog.data).await;
            plugins.scan(&catalog).await;
        }
    });
    Ok(())
}

/// A watch follows its inode, so a folder that was replaced has to be watched anew.
async fn rewatch(watcher: Option<RecommendedWatcher>, data: &Path) -> Option<RecommendedWatcher> {
    let (mut watcher, data) = (watcher?, data.to_owned());
    let watching = tokio::task::spawn_blocking(move || {
        let (flat, deep) = (RecursiveMode::NonRecursive, RecursiveMode::Recursive);
        for (folder, mode) in
            [(data.join("plugins"), flat), (data.join("skills"), deep), (data, flat)]
        {
            if let Err(error) = watcher.watch(&folder, mode) {
                tracing::debug!("cannot watch {}: {error}", folder.display());
            }
        }
        watcher
    });
    watching.await.ok()
}

async fn next_scan(hints: &mut watch::Receiver<()>) {
    if timeout(RESCAN, hints.changed()).await.is_ok() {
        let started = Instant::now();
        while started.elapsed() < LONGEST_WAIT && timeout(QUIET, hints.changed()).await.is_ok() {}
    }
}
