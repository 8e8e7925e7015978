//! A data folder on a disk that fills up: a small tmpfs, mounted by bubblewrap.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Command;

use reqwest::Method;
use rustix::process::Signal;
use sqlx::Connection;
use tempfile::TempDir;

use crate::support::app::{Answer, cache, succeeded};
use crate::support::knowledge::form;
use crate::support::*;

/// Room for the bundled plugins, compiled, should the shared cache lack them.
const DISK_BYTES: usize = 128 << 20;
const ON_SMALL_DISK: &str = "POOKA_TEST_ON_SMALL_DISK";
const NOTE: &str = "/v1/workspace/files/note.txt";

/// Runs the test again in a process whose temporary folder is a small disk, and is true in that one.
fn is_on_small_disk(test: &str) -> bool {
    if std::env::var_os(ON_SMALL_DISK).is_some() {
        return true;
    }
    let mount_point = TempDir::new().unwrap();
    let sandbox = || {
        let mut command = Command::new("bwrap");
        command.args(["--die-with-parent", "--dev-bind", "/", "/"]);
        command.args(["--size", &DISK_BYTES.to_string(), "--tmpfs"]).arg(mount_point.path());
        command.env("TMPDIR", mount_point.path()).env(ON_SMALL_DISK, "1");
        command
    };
    if !sandbox().arg("true").output().is_ok_and(|probe| probe.status.success()) {
        skip("bubblewrap 0.8 is not installed, or cannot make a user namespace");
        return false;
    }
    let again = sandbox().arg(std::env::current_exe().unwrap()).args(["--exact", test]).output();
    assert_has(succeeded(again.unwrap()), " 1 passed");
    false
}

/// Its plugin cache is on the same disk, and begins as links to what other tests have compiled.
async fn start() -> App {
    let setup = App::builder().alone().config("knowledge.embedder = 'none'");
    let own_cache = setup.folder.path().join("cache");
    // A file that it misses is compiled again.
    Command::new("cp").arg("-rs").arg(cache()).arg(&own_cache).output().unwrap();
    setup.env("POOKA_CACHE", own_cache.to_str().unwrap()).start().await
}

/// Takes all the room there is, and gives the file that holds it.
fn fill_disk() -> PathBuf {
    let ballast = std::env::temp_dir().join("ballast");
    let mut zeros = io::Read::take(io::repeat(0), DISK_BYTES as u64);
    let refusal = io::copy(&mut zeros, &mut File::create(&ballast).unwrap()).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::StorageFull);
    ballast
}

/// SQLite writes over its old log before it asks for more room. Gives the last title that it took.
async fn rename_until_refused(app: &App, conversation: &str) -> Value {
    let path = format!("/v1/conversations/{conversation}");
    let mut title = app.get(&path).await.ok()["title"].clone();
    for number in 0..10_000 {
        let answer = app.patch(&path, json!({"title": format!("Title {number}")})).await;
        if answer.status != 200 {
            assert_disk_full(answer);
            return title;
        }
        title = answer.body["title"].clone();
    }
    panic!("the database never ran out of room");
}

#[track_caller]
fn assert_disk_full(answer: Answer) {
    assert_has(answer.problem(507, "disk_full"), "have an admin free");
}

async fn write_note(app: &App, text: &'static str) -> Answer {
    Answer::of(app.request(Method::PUT, NOTE).body(text)).await
}

/// One write of each kind, all of which replace or add to what [`contents`] reads.
async fn write_everywhere(app: &App, build: &str, text: &'static str) -> [Answer; 7] {
    let turn = json!({"message": text, "conversation_id": "kept", "stream": false});
    let skill = skill_file("falconry", text);
    [
        app.post("/v1/runs", turn).await,
        app.post("/v1/memory/facts", json!({"content": text})).await,
        app.post_form("/v1/files", form("owls.txt", text)).await,
        app.send_documents("zoo", "true", form("owls.txt", text)).await,
        app.upload_skill("", &[("SKILL.md", skill.as_slice())]).await,
        app.upload("", guests::greeter(build)).await,
        write_note(app, text).await,
    ]
}

async fn contents(app: &App) -> Value {
    let mut files = Vec::new();
    for id in column(&app.get("/v1/files").await.ok()["files"], "id") {
        files.push(app.download(&format!("/v1/files/{id}/content")).await);
    }
    json!({
        "history": app.history("kept", "").await,
        "facts": column(&app.get("/v1/memory/facts").await.ok()["facts"], "content"),
        "files": files,
        "passages": column(&app.search_results("zoo", "keyword", "owls").await, "text"),
        "skill": app.get("/v1/plugins/falconry").await.ok()["digest"],
        "greeting": app.tool("greet", json!({})).await.unwrap(),
        "note": app.download(NOTE).await,
    })
}

#[tokio::test]
async fn a_full_disk_refuses_every_write_and_damages_nothing() {
    if !is_on_small_disk("full_disk::a_full_disk_refuses_every_write_and_damages_nothing") {
        return;
    }
    let app = start().await;
    app.model.always(|_| say("Noted."));
    for answer in write_everywhere(&app, "disk", "Owls hoot.").await {
        answer.ok();
    }
    let before = contents(&app).await;
    app.patch("/v1/conversations/kept", json!({"title": "Owls"})).await.ok();
    let gate = Gate::default();
    app.model.then(Script::stream().text("Half").hold(&gate).finish("stop"));
    let in_flight = app.open_run(json!({"message": "Go on.", "conversation_id": "cut"})).await;
    gate.reached_by(1).await;

    let ballast = fill_disk();
    let title = rename_until_refused(&app, "kept").await;
    gate.open();

    let cut = in_flight.finish().await;
    let run = format!("/v1/runs/{}", cut.run_id());
    assert_eq!(cut.ending(), "disk_full");
    assert_has(cut.failure(), &format!("{run}/resume"));
    for answer in write_everywhere(&app, "full", "Owls screech.").await {
        assert_disk_full(answer);
    }
    assert_eq!(contents(&app).await, before);

    fs::remove_file(ballast).unwrap();

    assert_eq!(contents(&app).await, before);
    assert_eq!(app.get("/v1/conversations/kept").await.ok()["title"], title);
    let is_interrupted = async || app.get(&run).await.ok()["status"] == "interrupted";
    eventually("the cut run reads as interrupted", is_interrupted).await;
    let resuming = app.request(Method::POST, &format!("{run}/resume"));
    assert_eq!(events::Events::open(resuming).await.finish().await.answer(), "Noted.");
    assert_eq!(app.history("cut", "").await, ["user: Go on.", "assistant: Noted."]);
    for answer in write_everywhere(&app, "full", "Owls screech.").await {
        answer.ok();
    }
    let after = contents(&app).await;
    for (kind, earlier) in before.as_object().unwrap() {
        assert_ne!(&after[kind], earlier, "{kind}");
    }

    let app = app.kill_and_restart().await;
    assert_eq!(contents(&app).await, after);
    let url = format!("sqlite://{}", app.path("state/pooka.db").display());
    app.signal(Signal::TERM);
    let _folder = app.exited().await;
    let mut database = sqlx::SqliteConnection::connect(&url).await.unwrap();
    let check = sqlx::query_scalar("PRAGMA integrity_check");
    let verdict: String = check.fetch_one(&mut database).await.unwrap();
    assert_eq!(verdict, "ok");
}

#[tokio::test]
async fn an_upload_that_outgrows_the_disk_gives_its_room_back() {
    if !is_on_small_disk("full_disk::an_upload_that_outgrows_the_disk_gives_its_room_back") {
        return;
    }
    let app = start().await;
    let (room, ballast) = (3 << 20, File::options().write(true).open(fill_disk()).unwrap());
    ballast.set_len(ballast.metadata().unwrap().len() - room).unwrap();
    let upload = async |bytes: u64| {
        let request = app.request(Method::POST, "/v1/files?name=zeros.bin");
        Answer::of(request.body(vec![0_u8; bytes as usize])).await
    };

    assert_disk_full(upload(room + (1 << 20)).await);

    upload(room / 3).await.ok();
    assert_eq!(column(&app.get("/v1/files").await.ok()["files"], "name"), ["zeros.bin"]);
}
