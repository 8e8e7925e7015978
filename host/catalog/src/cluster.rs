//! Keeps the shelves of nodes that share a store in step, and picks the one that imports files.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pooka_core::{Owner, Result, lock};
use pooka_store::cluster::{Held, Lock, Role};
use tokio::sync::MutexGuard;

use crate::{Catalog, Shelf, watch};

/// One indexed query. Unlike a notification it cannot be missed.
const POLL: Duration = Duration::from_millis(200);

/// While it lives, no other change is made on any node.
pub(crate) struct Exclusive<'a, T> {
    _here: MutexGuard<'a, T>,
    _elsewhere: Held,
}

#[derive(Default)]
pub(crate) struct Importing {
    role: Option<Role>,
    /// Once it has had any, so that it can also import the removal of the last one.
    has_files: bool,
    has_said_so: bool,
}

impl Catalog {
    /// Held while SQL and a shelf are changed together, never while compiling. The shelves are current under it.
    pub(crate) async fn changing(&self) -> Result<Exclusive<'_, i64>> {
        let mut version = self.version.lock().await;
        let held = self.store.lock(Lock::Changing).await?;
        self.catch_up(&mut version).await?;
        Ok(Exclusive { _here: version, _elsewhere: held })
    }

    /// Held while a listing is read and written back. Taken before [`Self::changing`].
    pub(crate) async fn publishing(&self) -> Result<Exclusive<'_, ()>> {
        let here = self.publishing.lock().await;
        Ok(Exclusive { _here: here, _elsewhere: self.store.lock(Lock::Publishing).await? })
    }

    pub(crate) async fn follow_other_nodes(self: Arc<Self>) {
        loop {
            tokio::time::sleep(POLL).await;
            if self.store.check().is_ok() {
                // A failure is in the log already, and the next pass makes up for it.
                let _ = self.catch_up(&mut *self.version.lock().await).await;
            }
        }
    }

    async fn catch_up(&self, version: &mut i64) -> Result<()> {
        let (owners, latest) = self.store.shelves_changed_since(*version).await?;
        for owner in &owners {
            if owner.is_server() {
                self.reload_server_shelf().await?;
            } else {
                let mut users = lock(&self.users);
                users.pop(owner);
                self.changes.send_replace(());
            }
        }
        *version = latest;
        Ok(())
    }

    async fn reload_server_shelf(&self) -> Result<()> {
        let current = self.server.load_full();
        let stored = watch::config::stored(&self.store, &self.environment).await?;
        let config = stored
            .filter(|stored| stored.text != current.config.text)
            .unwrap_or_else(|| current.config.clone());
        let empty = Shelf { mcp: current.mcp.clone(), ..Shelf::empty(Owner::server(), config) };
        self.publish(self.filled(empty, self.store.installs(&Owner::server()).await?).await?);
        Ok(())
    }

    /// Whether this node is the one that imports its data folder. One whose folder is empty never is,
    /// or it would undo what another has imported.
    pub async fn imports_files(&self) -> bool {
        if !self.store.is_shared() {
            return true;
        }
        let importing = &mut *self.importing.lock().await;
        if let Some(role) = &mut importing.role
            && role.is_held().await
        {
            return true;
        }
        importing.role = None;
        importing.has_files = importing.has_files || has_files(&self.data).await;
        if !importing.has_files || self.store.check().is_err() {
            return false;
        }
        let Ok(role) = self.store.try_importing().await else { return false };
        if role.is_some() {
            tracing::info!("this node imports the files in {}", self.data.display());
        } else if !importing.has_said_so {
            tracing::info!(
                "another node imports its files, so those in {} are not read",
                self.data.display()
            );
        }
        (importing.role, importing.has_said_so) = (role, true);
        importing.role.is_some()
    }
}

pub(crate) async fn has_files(data: &Path) -> bool {
    let data = data.to_owned();
    let looking = tokio::task::spawn_blocking(move || {
        let is_meant = |entry: std::fs::DirEntry| {
            let name = entry.file_name();
            !name.as_encoded_bytes().starts_with(b".") && name != "lost+found"
        };
        let is_filled =
            |name| data.join(name).read_dir().is_ok_and(|entries| entries.flatten().any(is_meant));
        data.join("pooka.toml").exists() || watch::FOLDERS.into_iter().any(is_filled)
    });
    looking.await.unwrap_or(false)
}
