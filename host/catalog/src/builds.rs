//! A build is one binary, known by its digest. Its description is read once and stored, so its
//! code is loaded only when it is first called.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use pooka_core::plugin::Description;
use pooka_core::{Digest, Owner, Problem, Result};
use pooka_sandbox::Code;

use crate::Catalog;
use crate::schema::ArgumentCheck;

pub struct Build {
    pub digest: Digest,
    pub description: Arc<Description>,
    /// One for each tool, made on first use.
    checks: Vec<OnceLock<Result<ArgumentCheck, String>>>,
}

impl Build {
    pub(crate) fn new(digest: Digest, description: Description) -> Arc<Self> {
        let checks = description.tools.iter().map(|_| OnceLock::new()).collect();
        Arc::new(Self { digest, description: Arc::new(description), checks })
    }

    pub(crate) fn argument_check(&self, tool: usize) -> &Result<ArgumentCheck, String> {
        self.checks[tool]
            .get_or_init(|| ArgumentCheck::new(&self.description.tools[tool].input_schema))
    }
}

impl Catalog {
    /// The build's code, compiled if the cache has lost it.
    pub async fn code(&self, build: &Build, user: &Owner) -> Result<Arc<Code>> {
        let bytes = async { Ok(self.blobs.get(&build.digest).await?) };
        self.sandbox.load(&build.digest, bytes, user, &self.config().sandbox).await
    }

    pub(crate) async fn stored_build(&self, digest: &Digest) -> Result<Option<Arc<Build>>> {
        Ok(self
            .store
            .build(digest)
            .await?
            .map(|description| Build::new(digest.clone(), description)))
    }

    /// Compiles a binary, asks it about itself and stores both. Nothing serves it yet.
    pub(crate) async fn add_build(&self, owner: &Owner, bytes: Bytes) -> Result<Arc<Build>> {
        let digest = digest_of(bytes.clone()).await?;
        let limits = &self.config().sandbox;
        let code = self.sandbox.load(&digest, async { Ok(bytes.clone()) }, owner, limits).await?;
        if let Some(known) = self.stored_build(&digest).await? {
            return Ok(known);
        }
        let build = Build::new(digest, self.sandbox.describe(&code, owner, limits).await?);
        let checking = build.clone();
        tokio::task::spawn_blocking(move || check_schemas(&checking))
            .await
            .map_err(Problem::internal)??;
        self.blobs.put(&build.digest, bytes).await?;
        self.store.add_build(owner, &build.digest, &build.description).await?;
        Ok(build)
    }
}

pub(crate) async fn digest_of(bytes: Bytes) -> Result<Digest> {
    tokio::task::spawn_blocking(|| Digest::of(bytes)).await.map_err(Problem::internal)
}

fn check_schemas(build: &Build) -> Result<()> {
    build.description.tools.iter().try_for_each(|tool| {
        ArgumentCheck::new(&tool.input_schema).map(drop).map_err(|fault| {
            let detail =
                format!("the input schema of `{}` is not valid: {fault}; fix it", tool.name);
            Problem::new(422, "invalid_plugin", detail)
        })
    })
}
