//! Saves a file so that a failed write leaves what was there before.

use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};

use pooka_toolkit::{WorkspacePath, size};

pub fn save(file: &WorkspacePath, content: &str) -> Result<String, String> {
    let folder = file.parent().ok_or("give the file's name as `file_path`")?;
    let created = match File::create_new(file.absolute()) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder.absolute()).and_then(|()| File::create_new(file.absolute()))
        }
        other => other,
    };
    let verb = match created {
        Ok(opened) => {
            fill(opened, file, content).map_err(|error| not_written(file, &error))?;
            "Created"
        }
        Err(error)
            if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::IsADirectory) =>
        {
            replace(file, &folder, content)?;
            "Replaced"
        }
        Err(error) => return Err(not_opened(file, &error)),
    };
    Ok(format!("{verb} `{file}` ({}).", size(content.len() as u64)))
}

/// The content goes to a draft first, which shows that there is room for it. The file is then
/// overwritten in place, as WASI cannot give the draft its permissions, such as a script's `+x`.
fn replace(file: &WorkspacePath, folder: &WorkspacePath, content: &str) -> Result<(), String> {
    let metadata = file.metadata()?;
    if file.is_link() {
        return Err(format!("`{file}` is a symbolic link; write to the file that it points to"));
    }
    if !metadata.is_file() {
        return Err(format!("`{file}` is a folder or a special file; choose another name"));
    }
    let existing = OpenOptions::new().write(true).open(file.absolute());
    let existing = existing.map_err(|error| not_opened(file, &error))?;

    let draft =
        folder.child(&format!(".draft-{:016x}", RandomState::new().hash_one(content.len())));
    let opened = File::create_new(draft.absolute()).map_err(|error| not_opened(file, &error))?;
    fill(opened, &draft, content).map_err(|error| not_written(file, &error))?;

    if overwrite(existing, content).is_ok() {
        let _ = fs::remove_file(draft.absolute());
        return Ok(());
    }
    // There was room for one copy only.
    fs::rename(draft.absolute(), file.absolute()).map_err(|error| {
        format!("`{file}` was only partly written ({error}); the whole new text is in `{draft}`")
    })
}

/// Writes a file that was just created, and removes it if that fails.
fn fill(mut opened: File, path: &WorkspacePath, content: &str) -> io::Result<()> {
    let written = opened.write_all(content.as_bytes());
    drop(opened);
    if written.is_err() {
        let _ = fs::remove_file(path.absolute());
    }
    written
}

fn overwrite(mut opened: File, content: &str) -> io::Result<()> {
    opened.write_all(content.as_bytes())?;
    opened.set_len(content.len() as u64)
}

fn not_opened(file: &WorkspacePath, error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::QuotaExceeded | ErrorKind::StorageFull => not_written(file, error),
        _ => file.explain(error),
    }
}

/// The quota is named whatever the error, since a WASI stream may report it as a plain I/O error.
fn not_written(file: &WorkspacePath, error: &io::Error) -> String {
    format!(
        "could not write `{file}`: {error}. Any earlier content is unchanged. The workspace is \
         probably over its quota; delete some files, or ask an admin to raise it"
    )
}
