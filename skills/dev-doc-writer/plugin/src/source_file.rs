//! Reads a source file from the workspace. The sandbox keeps the path inside it.

use std::fs::File;
use std::io::Read;

/// A larger file is almost surely generated, and its tokens would strain a plugin's memory.
const MAX_BYTES: usize = 512 << 10;

pub fn read(path: &str) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            format!(
                "cannot read `{path}` from the workspace: {error}; \
                 check the path, or give the code as `source`"
            )
        })?;
    check_size(bytes.len())?;
    if bytes.contains(&0) {
        return Err(format!("`{path}` is binary or UTF-16; save it as UTF-8 text"));
    }
    // Comments in an older encoding, such as GBK, should not stop an outline.
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn check_size(bytes: usize) -> Result<(), String> {
    if bytes > MAX_BYTES {
        return Err(format!("the source is over {} KiB; give a part of it", MAX_BYTES >> 10));
    }
    Ok(())
}
