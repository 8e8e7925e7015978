//! Turns what a model writes into a path inside the workspace, and explains why one failed.
//!
//! The host is what confines a plugin; the checks here only give its refusals a reason.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::clip;

/// Linux takes no longer path.
const MAX_BYTES: usize = 4096;

/// Shown relative to the workspace, and opened by its whole path, as a mounted folder is a preopen
/// of its own that cannot be reached from its parent's handle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkspacePath {
    absolute: PathBuf,
    /// Plain names joined by `/`; empty for the workspace itself.
    relative: String,
}

impl WorkspacePath {
    pub fn root() -> Self {
        Self::root_at(Path::new("/"))
    }

    /// For native tests, where the workspace is some temporary folder.
    pub fn root_at(folder: &Path) -> Self {
        Self { absolute: folder.into(), relative: String::new() }
    }

    /// Follows `text` from here. A leading `/` changes nothing.
    pub fn resolve(&self, text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES || text.contains('\0') {
            return Err(format!(
                "`{}` is not a valid path: it is too long or holds a NUL character",
                clip(text, 80).escape_debug()
            ));
        }
        text.trim().split('/').try_fold(self.clone(), |path, name| match name {
            "" | "." => Ok(path),
            ".." => path.parent().ok_or_else(|| {
                format!("`{text}` is outside the workspace; give a path inside it, without `..`")
            }),
            name => Ok(path.child(name)),
        })
    }

    pub fn child(&self, name: &str) -> Self {
        let separator = if self.relative.is_empty() { "" } else { "/" };
        let relative = format!("{}{separator}{name}", self.relative);
        Self { absolute: self.absolute.join(name), relative }
    }

    pub fn parent(&self) -> Option<Self> {
        let absolute = self.absolute.parent().filter(|_| !self.relative.is_empty())?;
        let relative = self.relative.rsplit_once('/').map_or("", |(parent, _)| parent);
        Some(Self { absolute: absolute.into(), relative: relative.into() })
    }

    pub fn name(&self) -> &str {
        self.relative.rsplit_once('/').map_or(self.relative.as_str(), |(_, name)| name)
    }

    pub fn absolute(&self) -> &Path {
        &self.absolute
    }

    pub fn relative(&self) -> &str {
        &self.relative
    }

    /// The rest of this path after `ancestor`, which must be one.
    pub fn below(&self, ancestor: &Self) -> &str {
        let rest = self.relative.strip_prefix(ancestor.relative()).unwrap_or(self.relative());
        rest.trim_start_matches('/')
    }

    pub fn metadata(&self) -> Result<Metadata, String> {
        fs::metadata(&self.absolute).map_err(|error| self.explain(&error))
    }

    pub fn require_folder(&self) -> Result<(), String> {
        if self.metadata()?.is_dir() {
            return Ok(());
        }
        Err(format!("`{self}` is a file, not a folder; read it with read_file"))
    }

    pub fn is_link(&self) -> bool {
        fs::symlink_metadata(&self.absolute).is_ok_and(|found| found.is_symlink())
    }

    pub fn explain(&self, error: &io::Error) -> String {
        match error.kind() {
            io::ErrorKind::NotFound => format!(
                "`{self}` does not exist; paths start at the workspace, \
                 and list_directory shows what is there"
            ),
            io::ErrorKind::NotADirectory => {
                format!("a part of `{self}` is a file, not a folder; check the path")
            }
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                self.explain_refusal()
            }
            _ => format!("cannot use `{self}`: {error}"),
        }
    }

    fn explain_refusal(&self) -> String {
        let upwards: Vec<_> = std::iter::successors(Some(self.clone()), Self::parent).collect();
        let leads_out = |path: &&Self| path.is_link() && fs::metadata(&path.absolute).is_err();
        match upwards.iter().rev().find(leads_out) {
            Some(link) => format!(
                "`{link}` is a symbolic link that leads outside the workspace, \
                 so it cannot be followed"
            ),
            None => format!(
                "access to `{self}` is denied; it may be read-only, or in a folder that is \
                 mounted read-only"
            ),
        }
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if self.relative.is_empty() { "." } else { self.relative() })
    }
}
