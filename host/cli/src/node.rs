//! Wires the crates together into all of a server but its listeners.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use pooka_agent::{Memory, Runs};
use pooka_catalog::config::Environment;
use pooka_catalog::{Catalog, Files};
use pooka_core::{Owner, Secret};
use pooka_knowledge::Knowledge;
use pooka_local::Library;
use pooka_models::Models;
use pooka_store::Store;

use crate::data::{self, Data};

pub const PLUGINS: &[(&str, Files)] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));
pub const AGENTS: Files = include!(concat!(env!("OUT_DIR"), "/agents.rs"));
const BASES: Files = include!(concat!(env!("OUT_DIR"), "/knowledge.rs"));

pub struct Node {
    pub catalog: Arc<Catalog>,
    pub models: Arc<Models>,
    pub knowledge: Arc<Knowledge>,
    pub memory: Arc<Memory>,
    pub runs: Arc<Runs>,
}

impl Node {
    pub async fn open(
        data: &Data,
        mut store: Store,
        environment: Environment,
        cache: PathBuf,
    ) -> Result<Self> {
        if let Some(url) = environment.get("REDIS_URL") {
            ensure!(
                store.is_shared(),
                "REDIS_URL makes this a node of a cluster, which needs DATABASE_URL too; set that, or unset this"
            );
            if environment.get("BLOB_URL").is_none() {
                tracing::warn!(
                    "without BLOB_URL, files and plugins stay on this node, where others cannot read them"
                );
            }
            store = store.with_redis(url).await?;
        }
        if store.is_shared() {
            tokio::spawn(store.clone().watch_health());
        } else {
            store.release_jobs().await?;
        }
        let library = Arc::new(library(&environment, cache.join("models"))?);
        let blobs = data.blobs(&environment).await?;
        let settings = pooka_catalog::Settings {
            data: data.folder.clone(),
            cache,
            worker: data::worker()?,
            environment,
            bundled: PLUGINS,
            bundled_agents: AGENTS,
        };
        let catalog = Catalog::open(store.clone(), blobs, settings).await?;
        let view = catalog.view(&Owner::server()).await?;
        if let Some(notice) = view.models().find_map(|entry| entry.notice()) {
            tracing::info!("{notice}");
        }
        let models = Models::new(catalog.clone(), library.clone());
        let settings =
            pooka_knowledge::Settings { worker: data::worker()?, library, bundled: BASES };
        let knowledge = Knowledge::open(catalog.clone(), models.clone(), settings);
        let memory = Memory::new(catalog.clone(), models.clone(), knowledge.clone());
        let runs = Runs::open(memory.clone()).await?;
        let lanes = [catalog.lanes().await?, knowledge.lanes().await?, memory.lanes()];
        tokio::spawn(store.work(lanes.into_iter().flatten().collect()));
        Ok(Self { catalog, models, knowledge, memory, runs })
    }
}

/// It takes the variables that Hugging Face's own clients do.
pub fn library(environment: &Environment, folder: PathBuf) -> Result<Library> {
    let client =
        pooka_sandbox::egress::trusted_client().redirect(reqwest::redirect::Policy::default());
    let client = client.connect_timeout(Duration::from_secs(10)).build()?;
    let endpoint = environment.get("HF_ENDPOINT").unwrap_or("https://huggingface.co");
    Ok(Library::new(folder, client, endpoint.into(), environment.get("HF_TOKEN").map(Secret::new)))
}
