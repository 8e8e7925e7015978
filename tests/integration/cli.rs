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
