//! Reads a file as text. A byte-order mark and CRLF line endings leave no trace in the result.

use std::fs::File;
use std::io::Read;

use crate::{WorkspacePath, size};

#[derive(Debug, PartialEq, Eq)]
pub enum TextError {
    Binary,
    Utf16,
    NotUtf8 { line: usize },
    TooLarge { bytes: u64, limit: u64 },
    Unreadable(String),
}

pub fn read_text(file: &WorkspacePath, limit: u64) -> Result<String, TextError> {
    decode(&read_bytes(file, limit)?)
}

/// For a file whose stray bytes, such as a comment in another encoding, do not matter.
pub fn read_lossy(file: &WorkspacePath, limit: u64) -> Result<String, TextError> {
    Ok(clean(&String::from_utf8_lossy(&read_bytes(file, limit)?)))
}

fn read_bytes(file: &WorkspacePath, limit: u64) -> Result<Vec<u8>, TextError> {
    let metadata = file.metadata().map_err(TextError::Unreadable)?;
    if !metadata.is_file() {
        return Err(TextError::Unreadable(if metadata.is_dir() {
            format!("`{file}` is a folder; list it with list_directory")
        } else {
            format!("`{file}` is a pipe, socket or device, so it cannot be read")
        }));
    }
    if metadata.len() > limit {
        return Err(TextError::TooLarge { bytes: metadata.len(), limit });
    }
    // With room for the whole file, it takes few calls to the host.
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    File::open(file.absolute())
        .and_then(|opened| opened.take(limit).read_to_end(&mut bytes))
        .map_err(|error| TextError::Unreadable(file.explain(&error)))?;
    Ok(bytes)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<String, TextError> {
    if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(TextError::Utf16);
    }
    if bytes.contains(&0) {
        return Err(TextError::Binary);
    }
    match std::str::from_utf8(bytes) {
        Ok(text) => Ok(clean(text)),
        Err(error) => {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            Err(TextError::NotUtf8 { line })
        }
    }
}

fn clean(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

impl TextError {
    pub fn explain(self, file: &WorkspacePath) -> String {
        match self {
            Self::Binary => format!("`{file}` is a binary file; only UTF-8 text can be read"),
            Self::Utf16 => format!("`{file}` is UTF-16 text; save it as UTF-8"),
            Self::NotUtf8 { line } => format!(
                "`{file}` is not UTF-8 (see line {line}); if it is text in another encoding, \
                 such as GBK or Latin-1, save it as UTF-8"
            ),
            Self::TooLarge { bytes, limit } => format!(
                "`{file}` is {}, over this tool's limit of {}; split it into smaller files",
                size(bytes),
                size(limit)
            ),
            Self::Unreadable(why) => why,
        }
    }
}
