//! Copies a tree that may be changing, for its owner's eyes only. Everything here blocks.
//!
//! Each entry is opened through its folder's descriptor, so a link that is swapped in meanwhile
//! cannot lead out of the tree.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, mkdirat, openat, readlinkat, statat, symlinkat,
};
use rustix::io::Errno;

/// Each level holds descriptors open, and a user can nest folders without end.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    /// Copy what a link leads to.
    Follow,
    /// Copy the link itself.
    Keep,
}

/// Copies `from/name` to `to/name`, if it is there. Gives the number of files.
pub fn entry(
    from: &Path,
    to: &Path,
    name: &str,
    links: Links,
    left_out: &dyn Fn(&Path, &str),
) -> Result<u64> {
    let open =
        |path: &Path| File::open(path).with_context(|| format!("cannot open {}", path.display()));
    let (source, target) = (open(from)?, open(to)?);
    let mut copier = Copier {
        links,
        left_out,
        destination: identity(&target.metadata()?),
        path: from.join(name),
        ancestors: Vec::new(),
        files: 0,
    };
    let copied = copier.copy(&source, &target, OsStr::new(name));
    copied
        .with_context(|| format!("cannot copy {} into {}", copier.path.display(), to.display()))?;
    Ok(copier.files)
}

struct Copier<'a> {
    links: Links,
    left_out: &'a dyn Fn(&Path, &str),
    destination: (u64, u64),
    /// Of the entry being copied, for messages only.
    path: PathBuf,
    ancestors: Vec<(u64, u64)>,
    files: u64,
}

impl Copier<'_> {
    fn copy(&mut self, from: &File, to: &File, name: &OsStr) -> io::Result<()> {
        // The top of a tree is the admin's, who may have linked it to a mount.
        let follows = self.links == Links::Follow || self.ancestors.is_empty();
        let (stat_flags, open_flags) = match follows {
            true => (AtFlags::empty(), OFlags::empty()),
            false => (AtFlags::SYMLINK_NOFOLLOW, OFlags::NOFOLLOW),
        };
        let kind = statat(from, name, stat_flags).map(|stat| FileType::from_raw_mode(stat.st_mode));
        // Without NONBLOCK, a pipe that is swapped in would hang the backup.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | open_flags;
        let opened = match kind {
            Ok(FileType::Directory | FileType::RegularFile) => {
                openat(from, name, flags, Mode::empty())
            }
            Ok(FileType::Symlink) => match readlinkat(from, name, Vec::new()) {
                Ok(target) => return Ok(symlinkat(target.as_c_str(), to, name)?),
                Err(error) => Err(error),
            },
            // Pipes and sockets hold nothing.
            Ok(_) => return Ok(()),
            Err(error) => Err(error),
        };
        match opened {
            Ok(source) => self.copy_opened(File::from(source), to, name),
            Err(Errno::NOENT) => Ok(()),
            // What one user does in a workspace must not stop everyone's backup.
            Err(error @ (Errno::ACCESS | Errno::LOOP | Errno::INVAL | Errno::NXIO)) if !follows => {
                (self.left_out)(&self.path, &error.to_string());
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    fn copy_opened(&mut self, mut source: File, to: &File, name: &OsStr) -> io::Result<()> {
        let about = source.metadata()?;
        if about.is_dir() {
            return self.copy_folder(&source, identity(&about), to, name);
        }
        if about.is_file() {
            let is_program = about.mode() & 0o100 != 0;
            let mode = if is_program { Mode::RWXU } else { Mode::RUSR | Mode::WUSR };
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut copy = File::from(openat(to, name, flags, mode)?);
            io::copy(&mut source, &mut copy)?;
            copy.set_modified(about.modified()?)?;
            copy.sync_all()?;
            self.files += 1;
        }
        Ok(())
    }

    fn copy_folder(
        &mut self,
        source: &File,
        id: (u64, u64),
        to: &File,
        name: &OsStr,
    ) -> io::Result<()> {
        if self.ancestors.len() >= MAX_DEPTH
            || self.ancestors.contains(&id)
            || id == self.destination
        {
            (self.left_out)(&self.path, "it is nested too deeply, or leads in a circle");
            return Ok(());
        }
        match mkdirat(to, name, Mode::RWXU) {
            Ok(()) => {}
            Err(Errno::EXIST) if self.ancestors.is_empty() => {}
            Err(error) => return Err(error.into()),
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let copy = File::from(openat(to, name, flags, Mode::empty())?);
        self.ancestors.push(id);
        for entry in Dir::new(source.try_clone()?)? {
            let entry = entry?;
            let child = OsStr::from_bytes(entry.file_name().to_bytes());
            if child != "." && child != ".." {
                self.path.push(child);
                self.copy(source, &copy, child)?;
                self.path.pop();
            }
        }
        self.ancestors.pop();
        copy.sync_all()
    }
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
