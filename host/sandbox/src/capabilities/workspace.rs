//! The workspace capability: the calling user's folder, seen as `/`.
//!
//! wasmtime keeps every path inside that folder. This module opens it only when a plugin first
//! looks for files, and turns "operation not permitted" into a refusal that says why. A plugin with
//! no workspace is shown an empty folder, so that its attempts are noticed too.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use pooka_core::plugin::WorkspaceAccess;
use pooka_core::shorten;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, Dir, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::{FsPerms, OpenMode};

use super::Context;
use crate::guest::Guest;

/// These must be the versions that wasmtime-wasi links, or its own functions stay in place.
const PREOPENS: &str = "wasi:filesystem/preopens@0.2.12";
const TYPES: &str = "wasi:filesystem/types@0.2.12";

type Handle = Resource<Descriptor>;

pub struct EmptyFolder(Dir);

impl EmptyFolder {
    pub fn new(cache: &Path) -> io::Result<Self> {
        open(&cache.join("empty"), WorkspaceAccess::Read).map(Self)
    }
}

fn open(folder: &Path, access: WorkspaceAccess) -> io::Result<Dir> {
    fs::create_dir_all(folder)?;
    let (perms, mode) = match access {
        WorkspaceAccess::Write => (FsPerms::ReadWrite, OpenMode::READ | OpenMode::WRITE),
        _ => (FsPerms::ReadOnly, OpenMode::READ),
    };
    Ok(Dir::new(File::open(folder)?, perms, mode, false))
}

pub fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    linker.instance(PREOPENS)?.func_wrap_async("get-directories", |mut store, (): ()| {
        Box::new(async move {
            let guest = store.data_mut();
            let root = match guest.context.workspace() {
                Some((folder, access)) => {
                    tokio::task::spawn_blocking(move || open(&folder, access)).await??
                }
                None => guest.context.shared.no_folder.0.clone(),
            };
            Ok((vec![(guest.table.push(Descriptor::Dir(root))?, "/".to_owned())],))
        })
    })?;

    let mut types = linker.instance(TYPES)?;
    type OpenAt = (Handle, PathFlags, String, OpenFlags, DescriptorFlags);
    types.func_wrap_async("[method]descriptor.open-at", |mut store, arguments: OpenAt| {
        Box::new(async move {
            let (folder, path_flags, path, open_flags, flags) = arguments;
            let guest = store.data_mut();
            let writes =
                flags.contains(DescriptorFlags::WRITE) || open_flags.contains(OpenFlags::CREATE);
            let opened = guest
                .filesystem()
                .open_at(folder, path_flags, path.clone(), open_flags, flags)
                .await;
            guest.context.explain(opened, &path, writes)
        })
    })?;
    types.func_wrap_async(
        "[method]descriptor.stat-at",
        |mut store, arguments: (Handle, PathFlags, String)| {
            Box::new(async move {
                let (folder, path_flags, path) = arguments;
                let guest = store.data_mut();
                let found = guest.filesystem().stat_at(folder, path_flags, path.clone()).await;
                guest.context.explain(found, &path, false)
            })
        },
    )?;
    types.func_wrap_async(
        "[method]descriptor.create-directory-at",
        |mut store, (folder, path): (Handle, String)| {
            Box::new(async move {
                let guest = store.data_mut();
                let created = guest.filesystem().create_directory_at(folder, path.clone()).await;
                guest.context.explain(created, &path, true)
            })
        },
    )?;
    linker.allow_shadowing(false);
    Ok(())
}

impl Context {
    /// The folder that the plugin may see, and how.
    pub fn workspace(&self) -> Option<(std::path::PathBuf, WorkspaceAccess)> {
        let access = self.access.as_ref()?;
        let granted = access.grants.workspace(access.requests());
        (granted != WorkspaceAccess::None).then(|| (access.workspace.clone(), granted))
    }

    fn explain<T>(
        &self,
        result: FsResult<T>,
        path: &str,
        writes: bool,
    ) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
        let code = match result {
            Ok(value) => return Ok((Ok(value),)),
            Err(error) => error.downcast()?,
        };
        let Some(access) = &self.access else { return Ok((Err(code),)) };
        let path = shorten(path, 200);
        let (needed, verb) = if writes {
            (WorkspaceAccess::Write, "write")
        } else {
            (WorkspaceAccess::Read, "read")
        };
        let refusal = if access.requests().workspace < needed {
            format!(
                "the plugin's manifest does not ask to {verb} the workspace, so `{path}` is denied"
            )
        } else if access.grants.workspace(access.requests()) < needed {
            format!(
                "the plugin may not {verb} `{path}`, as that access to the workspace is not granted; {}",
                access.how_to_grant("workspace", verb.into())
            )
        } else if code == ErrorCode::NotPermitted {
            format!("`{path}` is outside the workspace, the only folder a plugin can reach")
        } else if code == ErrorCode::NoEntry && !writes {
            format!("`{path}` is not in the workspace, the only folder a plugin can reach")
        } else {
            return Ok((Err(code),));
        };
        self.log.deny(refusal);
        Ok((Err(code),))
    }
}
