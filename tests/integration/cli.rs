//! The terminal client.

use std::process::Stdio;

use tokio::io::AsyncWriteExt;

use crate::support::app::{failed, succeeded};
use crate::support::*;

#[tokio::test]
async fn chat_streams_answers_keeps_one_conversation_and_lets_no_escape_reach_the_terminal() {
    let app = App::start().await;
    app.model
        .then(call("calculator", json!({"expression": "6*7"})))
        .then(say("四十二\x1b[2J"))
        .then(say("Yes."));
    let mut chat = app
        .command(&["chat"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    chat.stdin.take().unwrap().write_all(b"6*7?\r\n\nSure?\n").await.unwrap();

    let output = chat.wait_with_output().await.unwrap();
    assert_has(String::from_utf8_lossy(&output.stderr), "← 6*7 = 42");
    assert_eq!(succeeded(output), "四十二[2J\nYes.\n");
    assert_eq!(app.model.last().roles().len(), 6);
}

#[tokio::test]
async fn chat_explains_a_refusal_and_login_remembers_the_key() {
    let app = App::start().await;
    let key = app.key("user --user ada").await.key.unwrap();
    assert_has(
        failed(app.command(&["chat", "hi"]).output().await.unwrap()),
        "this server needs a key",
    );

    assert_has(app.cli(&["login", "--key", &key]).await, "as ada");
    app.model.then(say("Hello."));
    assert_eq!(app.cli(&["chat", "hi", "there"]).await, "Hello.\n");
    assert_has(
        failed(app.command(&["chat", "--model", "nope", "hi"]).output().await.unwrap()),
        "no model `nope`",
    );
}

/// The entries under one heading of a command's help, as a name and its description.
fn section(help: &str, heading: &str) -> Vec<(String, String)> {
    // A description goes on a line of its own when the names are long.
    let help = help.replace("\n          ", "  ");
    let lines = help.lines().skip_while(|line| *line != heading).skip(1);
    lines
        .take_while(|line| !line.is_empty())
        .map(|line| line.trim().split_once("  ").unwrap_or((line.trim(), "")))
        .map(|(name, about)| (name.to_owned(), about.trim().to_owned()))
        .collect()
}

#[tokio::test]
async fn every_command_and_flag_is_described_and_completed() {
    let setup = App::builder();
    let print =
        async |words: &[String]| succeeded(setup.command().args(words).output().await.unwrap());
    let completions = print(&["completions".into(), "bash".into()]).await;
    let (mut waiting, mut seen) = (vec![Vec::<String>::new()], Vec::new());
    while let Some(path) = waiting.pop() {
        let help = print(&[path.clone(), vec!["-h".into()]].concat()).await;
        for heading in ["Commands:", "Arguments:", "Options:"] {
            for (name, about) in section(&help, heading) {
                let is_described = !about.is_empty() && !about.starts_with('[');
                assert!(is_described, "{name} of {path:?} has no description:\n{help}");
                if let Some(flag) = name.split(' ').find(|word| word.starts_with("--")) {
                    assert_has(&completions, flag.split('[').next().unwrap());
                }
                if heading == "Commands:" && name != "help" {
                    waiting.push([path.clone(), vec![name]].concat());
                }
            }
        }
        seen.push(path.join(" "));
    }
    assert!(seen.iter().any(|path| path == "plugin grant"), "{seen:?}");
}

#[tokio::test]
async fn completions_are_written_for_each_shell_and_bash_can_use_its_own() {
    let setup = App::builder();
    let generate =
        async |shell: &str| setup.command().args(["completions", shell]).output().await.unwrap();
    for shell in ["elvish", "fish", "powershell", "zsh"] {
        assert_has(succeeded(generate(shell).await), "doctor");
    }
    assert_has(failed(generate("csh").await), "possible values");

    let script = setup.folder.path().join("pooka.bash");
    std::fs::write(&script, succeeded(generate("bash").await)).unwrap();
    let complete = r#"source "$0"; COMP_WORDS=(pooka doc) COMP_CWORD=1; _pooka pooka doc pooka; echo "${COMPREPLY[*]}""#;
    let bash =
        tokio::process::Command::new("bash").args(["-c", complete]).arg(script).output().await;
    assert_eq!(succeeded(bash.unwrap()), "doctor\n");
}

#[tokio::test]
async fn each_listing_prints_json_on_request() {
    let app = App::builder().alone().start().await;
    let skill = skill_file("tides", "Read the table.");
    let folder = app.path("drafts/tides");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("SKILL.md"), skill).unwrap();
    app.cli(&["plugin", "publish", "--public", folder.to_str().unwrap()]).await;
    let listed = async |words: &[&str]| -> Value {
        serde_json::from_str(&app.cli(&[words, &["--json"]].concat()).await).unwrap()
    };

    assert_eq!(column(&listed(&["models", "list"]).await["data"], "id")[0], "scripted");
    assert_has(
        column(&listed(&["plugin", "list"]).await["plugins"], "name").join(" "),
        "calculator",
    );
    let found = listed(&["hub", "search", "tides"]).await;
    let pack = format!("{}/tides", found["packs"][0]["publisher"].as_str().unwrap());
    assert_eq!(listed(&["hub", "show", &pack]).await["versions"].as_array().unwrap().len(), 1);
    app.key("admin --name laptop").await;
    assert_eq!(column(&listed(&["keys", "list"]).await["keys"], "name"), ["laptop"]);
}
