//! Starts a stdio server, and keeps the end of what it writes to stderr.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use pooka_core::Secret;
use pooka_core::secret::Redactor;
use rmcp::transport::TokioChildProcess;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, Command};
use tokio::sync::watch;

/// What programs need in order to start. The rest of Pooka's environment may hold keys.
const INHERITED: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

/// Enough for the end of a stack trace.
const TAIL_BYTES: usize = 2000;

/// The last words of a process may be read just after its exit is noticed.
const LAST_WORDS: Duration = Duration::from_millis(250);

pub fn spawn(
    program: &str,
    args: &[String],
    env: &BTreeMap<String, Secret>,
    cwd: Option<&Path>,
) -> Result<(TokioChildProcess, Option<ChildStderr>), String> {
    let mut command = Command::new(program);
    command.args(args).kill_on_drop(true).env_clear();
    command.envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.envs(env.iter().map(|(name, value)| (name, value.expose())));
    if let Some(cwd) = cwd {
        command.current_dir(cwd);
    }
    TokioChildProcess::builder(command).stderr(Stdio::piped()).spawn().map_err(|error| {
        format!("could not be started ({error}); check the command `{program}` and its folder")
    })
}

#[derive(Default)]
pub struct StderrTail(Option<watch::Receiver<Vec<u8>>>);

impl StderrTail {
    /// Reads the pipe to its end, since a full one would stall the server.
    pub fn follow(pipe: Option<ChildStderr>, redactor: &Redactor) -> Self {
        let Some(mut pipe) = pipe else { return Self(None) };
        let mut redacting = redactor.stream(0);
        let (writer, tail) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut buffer = vec![0; TAIL_BYTES];
            while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
                writer.send_modify(|tail| append(tail, redacting.push(&buffer[..length])));
            }
            writer.send_modify(|tail| append(tail, redacting.finish()));
        });
        Self(Some(tail))
    }

    pub async fn into_text(self) -> String {
        let Some(mut tail) = self.0 else { return String::new() };
        let ended = async { while tail.changed().await.is_ok() {} };
        let _ = tokio::time::timeout(LAST_WORDS, ended).await;
        let bytes = tail.borrow().clone();
        String::from_utf8_lossy(&bytes).trim().to_owned()
    }
}

fn append(tail: &mut Vec<u8>, bytes: Vec<u8>) {
    tail.extend(bytes);
    let excess = tail.len().saturating_sub(TAIL_BYTES);
    tail.drain(..excess);
}
