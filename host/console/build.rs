//! Builds the web app outside the checkout, and lists its files for `include!`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs, io};

/// Each file's path under some folder, and its bytes.
type Files = Vec<(String, Vec<u8>)>;

const LOCK_FILE: &str = "package-lock.json";
const SOURCES: [&str; 6] =
    [LOCK_FILE, "package.json", "index.html", "tsconfig.json", "vite.config.js", "src"];
const SKIP: &str = "POOKA_SKIP_CONSOLE";
const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    println!("cargo::error={error}");
    ExitCode::FAILURE
}

fn run() -> Result<(), Box<dyn std::error::Error>> {
    let web = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("web");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed={SKIP}");
    for source in SOURCES {
        println!("cargo::rerun-if-changed=web/{source}");
    }

    let built = if env::var_os(SKIP).is_some() {
        Files::new()
    } else if has_node() {
        // Beside the profiles' folders, not in OUT_DIR, so that check, test and release share one build.
        build(&web, &out.ancestors().nth(4).unwrap_or(&out).join("console"))?
    } else {
        println!("cargo::rerun-if-env-changed=PATH");
        println!(
            "cargo::warning=the web console is left out: it needs npm and Node.js 20.19+ or 22.12+. \
             Install them, then repeat `cargo install` with `--force`, or in a checkout \
             run `touch host/console/build.rs` and build again"
        );
        Files::new()
    };

    let dist = out.join("dist");
    replace(&dist, &built)?;
    let listed: Vec<_> = built
        .iter()
        .map(|(path, _)| format!("({path:?}, include_bytes!({:?}))", dist.join(path)))
        .collect();
    Ok(fs::write(out.join("files.rs"), format!("&[{}]", listed.join(",\n")))?)
}

/// Whether there is a Node.js that Vite runs on.
fn has_node() -> bool {
    let version = |program: &str| {
        let output = Command::new(program).arg("--version").output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        let mut numbers = text.trim_start_matches('v').split('.').map(str::parse::<u32>);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    version(NPM).is_some()
        && version("node").is_some_and(|node| matches!(node, (20, 19..) | (22, 12..) | (23.., _)))
}

fn build(web: &Path, folder: &Path) -> io::Result<Files> {
    fs::create_dir_all(folder)?;
    // Builds of two profiles can run at once.
    let lock = fs::File::create(folder.join("lock"))?;
    lock.lock()?;

    let mut sources = Files::new();
    for source in SOURCES {
        read(web, source, &mut sources)?;
    }
    when_changed(&folder.join("built"), &sources, || {
        replace(&folder.join("src"), &[])?;
        write(folder, &sources)?;
        when_changed(&folder.join("installed"), &fs::read(web.join(LOCK_FILE))?, || {
            npm(folder, &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])
        })?;
        npm(folder, &["run", "build"])
    })?;

    let (dist, mut built) = (folder.join("dist"), Files::new());
    for name in names(&dist)? {
        read(&dist, &name, &mut built)?;
    }
    Ok(built)
}

/// Runs `step` unless `stamp` says that it last succeeded with this input.
fn when_changed(
    stamp: &Path,
    input: &impl Hash,
    step: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    let hash = hasher.finish().to_string();
    if fs::read_to_string(stamp).is_ok_and(|earlier| earlier == hash) {
        return Ok(());
    }
    fs::write(stamp, "")?;
    step()?;
    fs::write(stamp, hash)
}

fn npm(folder: &Path, arguments: &[&str]) -> io::Result<()> {
    let mut command = Command::new(NPM);
    // Cargo reads this script's standard output as instructions.
    command.current_dir(folder).args(arguments).stdin(Stdio::null()).stdout(io::stderr());
    if command.status()?.success() {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "`npm {}` failed; its output says why. To build without the web console, set {SKIP}=1",
        arguments.join(" ")
    )))
}

fn read(root: &Path, path: &str, found: &mut Files) -> io::Result<()> {
    let whole = root.join(path);
    if whole.is_dir() {
        for name in names(&whole)? {
            read(root, &format!("{path}/{name}"), found)?;
        }
    } else {
        found.push((path.into(), fs::read(whole)?));
    }
    Ok(())
}

fn names(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}

fn replace(folder: &Path, files: &[(String, Vec<u8>)]) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    write(folder, files)
}

fn write(folder: &Path, files: &[(String, Vec<u8>)]) -> io::Result<()> {
    for (path, bytes) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, bytes)?;
    }
    Ok(())
}
