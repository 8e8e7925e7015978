//! Builds the bundled plugins from source, and lists them for `include!`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for source in ["wit", "plugin-sdk", "plugins", "skills", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../../{source}");
    }

    let mut names = Vec::new();
    let mut packages = Vec::new();
    for kind in ["provider", "tool"] {
        for folder in sorted(&root.join(format!("plugins/{kind}s")))? {
            // The others are libraries that plugins share.
            if fs::read_to_string(folder.join("Cargo.toml"))?.contains("cdylib") {
                let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
                packages.push(format!("pooka-{kind}-{name}"));
                names.push(name);
            }
        }
    }
    // Beside the profiles' folders, not in OUT_DIR, so that check, test and release share one build.
    let shared = out.ancestors().nth(4).unwrap_or(&out).join("guests");
    let built = pooka_guest_build::build(&root, &shared, pooka_guest_build::COMPONENT, &packages)?;

    let mut list = String::from("&[\n");
    for (name, wasm) in names.iter().zip(built) {
        let copy = out.join(format!("{name}.wasm"));
        fs::copy(wasm, &copy)?;
        writeln!(list, "    ({name:?}, include_bytes!({copy:?})),")?;
    }
    Ok(fs::write(out.join("bundled.rs"), list + "]")?)
}

fn sorted(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."));
    paths.sort();
    Ok(paths)
}
