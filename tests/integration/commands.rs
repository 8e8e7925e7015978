//! `execute_command`: who gets it, what it can reach, and where it is stopped.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::support::app::PROVIDER_KEY;
use crate::support::*;
use crate::workspace::{download, mount, put};

const CALL: &str = "/v1/tools/execute_command/call";
const ENABLED: &str = "[commands]\nenabled = true\n";

/// `config` goes on in the `[commands]` table.
async fn with_commands(config: &str) -> Option<App> {
    let mut probe = std::process::Command::new("bwrap");
    probe.args(["--unshare-all", "--unshare-user", "--disable-userns", "--ro-bind", "/", "/"]);
    if !probe.args(["--proc", "/proc", "true"]).output().is_ok_and(|it| it.status.success()) {
        skip("bubblewrap 0.8 is not installed, or cannot make a user namespace");
        return None;
    }
    Some(App::builder().config(&format!("{ENABLED}{config}")).start().await)
}

async fn run(app: &App, command: &str) -> Result<String, String> {
    let output = app.post(&format!("{CALL}?approved=true"), json!({"command": command})).await.ok();
    let content = output["content"].as_str().unwrap().to_owned();
    if output["is_error"].as_bool().unwrap() { Err(content) } else { Ok(content) }
}

fn write_program(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

/// Starts a command that holds a lock for as long as it lives, and runs `stop` once it does.
async fn is_ended_by(app: &App, stop: impl AsyncFnOnce(tokio::task::JoinHandle<Value>)) {
    let (api, command) = (app.api.clone(), "flock lock setsid sh -c 'touch started; sleep 600'");
    let call = tokio::spawn(async move {
        api.post(&format!("{CALL}?approved=true"), json!({"command": command})).await.ok()
    });
    eventually("the command starts", async || download(app, "started").await.status == 200).await;
    stop(call).await;
    let mut folders = app.path("workspaces").read_dir().unwrap();
    let lock = folders.find_map(|it| fs::File::open(it.unwrap().path().join("lock")).ok()).unwrap();
    eventually("the command ends", async || lock.try_lock().is_ok()).await;
}

#[tokio::test]
async fn commands_are_off_until_enabled_and_then_need_approval() {
    let app = App::start().await;
    let has_tool = async |query: &str| {
        let tools = app.get(&format!("/v1/tools{query}")).await.ok();
        column(&tools["tools"], "name").contains(&"execute_command".to_owned())
    };
    let arguments = json!({"command": "true"});
    assert!(!has_tool("").await);
    app.post(&format!("{CALL}?approved=true"), arguments.clone())
        .await
        .problem(404, "tool_not_found");

    app.configure(&format!("{ENABLED}users = ['local']")).await;
    assert!(has_tool("").await);
    assert!(!has_tool("?user_id=other").await);
    app.post(CALL, arguments).await.problem(403, "approval_required");
}

#[tokio::test]
async fn without_a_working_bubblewrap_nothing_runs() {
    let programs = TempDir::new().unwrap();
    let builder = App::builder().env("PATH", programs.path().to_str().unwrap());
    let app = builder.config(ENABLED).start().await;
    let marker = programs.path().join("ran");
    let command = format!("echo > {}", marker.display());
    assert_has(run(&app, &command).await.unwrap_err(), "`bwrap` is not on the server's PATH");

    write_program(&programs.path().join("bwrap"), "echo 'bwrap: no user namespaces' >&2; exit 1");
    assert_has(run(&app, &command).await.unwrap_err(), "cannot start (bwrap: no user namespaces)");
    assert!(!marker.exists());
}

#[tokio::test]
async fn a_command_reaches_its_workspace_and_nothing_else() {
    let Some(app) = with_commands("").await else { return };
    put(&app, "in", "given").await.ok();
    assert_eq!(run(&app, "cp in /tmp/t && tee out < /tmp/t").await.unwrap(), "given");
    assert_eq!(download(&app, "out").await.ok(), "given");
    let failure = run(&app, "echo oops >&2; exit 3").await.unwrap_err();
    assert_eq!(failure, "oops\nthe command failed (exit status: 3)");

    for path in [app.path("pooka.toml").to_str().unwrap(), "/etc/passwd", "/tmp/t"] {
        run(&app, &format!("test -e {path}")).await.unwrap_err();
    }
    for folder in ["/", "/usr", "/etc", "/dev"] {
        run(&app, &format!("test -w {folder}")).await.unwrap_err();
    }
    let environment = run(&app, "env; cat /proc/1/environ; grep CapEff /proc/self/status").await;
    let environment = environment.unwrap();
    assert!(!environment.contains(PROVIDER_KEY) && !environment.contains("POOKA"), "{environment}");
    assert_has(environment, "CapEff:\t0000000000000000");

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    assert_has(
        run(&app, &format!("echo > /dev/tcp/127.0.0.1/{port}")).await.unwrap_err(),
        "connect",
    );
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn a_command_sees_mounts_with_their_access_and_toolchains_read_only() {
    let [docs, code, tools] = [(); 3].map(|()| TempDir::new().unwrap());
    fs::write(docs.path().join("guide"), "read me").unwrap();
    write_program(&tools.path().join("bin/toolchain"), "cat \"$1\"");
    let mounts = mount("docs", docs.path(), "read") + &mount("code", code.path(), "write");
    let config = format!("paths = ['{}']\n{mounts}", tools.path().display());
    let Some(app) = with_commands(&config).await else { return };

    run(&app, "toolchain docs/guide > code/copy").await.unwrap();
    assert_eq!(fs::read_to_string(code.path().join("copy")).unwrap(), "read me");
    for folder in ["docs", tools.path().to_str().unwrap()] {
        assert_has(run(&app, &format!("touch {folder}/new")).await.unwrap_err(), "Read-only");
    }
}

#[tokio::test]
async fn each_limit_holds_and_says_how_to_raise_it() {
    let limits = "output_kib = 1\nmemory_mib = 32\n[workspace]\nquota_mib = 1";
    let Some(app) = with_commands(limits).await else { return };
    let counted = run(&app, "seq 100000").await.unwrap();
    assert!(counted.len() < 1200 && counted.starts_with("1\n") && counted.ends_with("100000\n"));
    assert_has(counted, "`commands.output_kib`");

    run(&app, "dd if=/dev/zero of=/dev/null bs=8M count=1").await.unwrap();
    run(&app, "dd if=/dev/zero of=/dev/null bs=64M count=1").await.unwrap_err();
    let together = "for n in 1 2 3; do dd if=/dev/zero bs=20M count=1 | sleep 600 & done; wait";
    assert_has(run(&app, together).await.unwrap_err(), "`commands.memory_mib`");

    run(&app, "truncate -s 2M sparse").await.unwrap_err();
    let filling = "for n in 1 2 3; do head -c 600000 /dev/zero > $n; done; sleep 600";
    assert_has(run(&app, filling).await.unwrap_err(), "stopped: the workspace may hold only 1 MiB");
    run(&app, "rm -f 1 2 3").await.unwrap();

    app.configure(&format!("{ENABLED}timeout_seconds = 1")).await;
    let late = run(&app, "echo begun; sleep 600").await.unwrap_err();
    assert_has(&late, "begun\nthe command was stopped");
    assert_has(&late, "`commands.timeout_seconds`");
}

#[tokio::test]
async fn a_command_ends_when_its_caller_leaves() {
    let Some(app) = with_commands("timeout_seconds = 600").await else { return };
    is_ended_by(&app, async |call| call.abort()).await;
}

#[tokio::test]
async fn a_command_ends_when_commands_are_turned_off() {
    let Some(app) = with_commands("timeout_seconds = 600").await else { return };
    is_ended_by(&app, async |call| {
        app.configure("commands.enabled = false").await;
        assert_has(call.await.unwrap(), "an admin withdrew");
    })
    .await;
}

#[tokio::test]
async fn a_command_ends_with_the_server() {
    let Some(app) = with_commands("timeout_seconds = 600").await else { return };
    is_ended_by(&app, async |call| {
        app.signal(rustix::process::Signal::KILL);
        call.abort();
    })
    .await;
}
