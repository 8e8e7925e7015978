//! Other ecosystems' binaries, unchanged.

use std::process::Stdio;

use tokio::io::AsyncWriteExt;

use crate::support::app::succeeded;
use crate::support::*;

#[tokio::test]
async fn each_function_of_a_plain_component_is_a_tool() {
    let app = App::builder()
        .config("sandbox.cpu_seconds = 0.5\n[plugins.plain.settings]\nk = 'v'")
        .start()
        .await;
    assert_has(app.upload("", guests::plain()).await.problem(400, "invalid_request"), "?name=");
    app.upload("?name=plain&scope=server", guests::plain()).await.ok();

    let results = [
        ("add", json!({"a": 2, "b": 3}), "5"),
        ("greet", json!({}), "hello you"),
        ("divide", json!({"dividend": 1, "divisor": 4}), "0.25"),
        (
            "birthday",
            json!({"person": {"full-name": "小明", "age": 36}}),
            r#"{"full-name":"小明","age":37,"nickname":null}"#,
        ),
        ("reverse", json!({"bytes": [1, 2, 3]}), "[3,2,1]"),
        ("swap", json!({"pair": {"val0": "x", "val1": true}}), r#"[true,"x"]"#),
        ("turn", json!({"direction": "north"}), "south"),
        ("toggle", json!({"permissions": ["read"]}), r#"["write","run"]"#),
        (
            "echo-outcomes",
            json!({"outcomes": [{"ok": 1}, {"err": null}]}),
            r#"[{"ok":1},{"err":null}]"#,
        ),
        ("settings", json!({}), r#"[["k","v"]]"#),
        (
            "fixture_plain_geometry_0_1_0_grow",
            json!({"figure": {"tag": "dot"}}),
            r#"{"tag":"square","val":1.0}"#,
        ),
    ];
    for (tool, arguments, expected) in results {
        assert_eq!(app.tool(tool, arguments).await.as_deref(), Ok(expected), "{tool}");
    }
    let errors = [
        ("divide", json!({"dividend": 1, "divisor": 0}), "cannot divide by zero"),
        ("birthday", json!({"person": {"full-name": "A", "age": 300}}), "255"),
        ("spin", json!({}), "CPU time"),
        ("call-absent", json!({}), "fixture:plain/absent"),
    ];
    for (tool, arguments, expected) in errors {
        assert_has(app.tool(tool, arguments).await.unwrap_err(), expected);
    }
    assert_has(app.get("/v1/tools").await.ok(), "Adds two integers.");
}

#[tokio::test]
async fn extism_plugins_give_the_same_results_as_on_the_extism_runtime() {
    let Some(python) = service("POOKA_TEST_PYTHON") else { return };
    let service = Upstream::start();
    service.always(|request| Script::status(201).bytes(request.header("authorization")));
    let calls = json!([
        {"name": "echo", "arguments": {"text": "你好 \"🎉\"\n"}},
        {"name": "echo", "arguments": {"text": "x".repeat(200_000)}},
        {"name": "count", "arguments": {}},
        {"name": "count", "arguments": {}},
        {"name": "config", "arguments": {"key": "mood"}},
        {"name": "config", "arguments": {"key": "absent"}},
        {"name": "fetch", "arguments": {"url": service.origin, "header_from_config": "mood"}},
        {"name": "picture", "arguments": {}},
        {"name": "fail", "arguments": {}},
    ]);
    for binary in guests::extism() {
        let grants =
            format!("[plugins.e]\nallow_http = ['{}']\nsettings.mood = 'calm'", service.origin);
        let app = App::builder().plugin("e", binary).config(&grants).start().await;
        let mut reference = tokio::process::Command::new(&python);
        reference
            .arg(guests::repository().join("tests/clients/extism_reference.py"))
            .arg(app.path("plugins/e.wasm"))
            .env_clear();
        let mut reference = reference
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let job =
            json!({"config": {"mood": "calm"}, "allowed_hosts": ["127.0.0.1"], "calls": calls});
        reference.stdin.take().unwrap().write_all(job.to_string().as_bytes()).await.unwrap();
        let expected: Vec<Value> =
            serde_json::from_str(&succeeded(reference.wait_with_output().await.unwrap())).unwrap();

        assert_eq!(expected.len(), 9);
        for (call, expected) in calls.as_array().unwrap().iter().zip(expected) {
            let ours = app
                .post(
                    &format!("/v1/tools/{}/call", call["name"].as_str().unwrap()),
                    call["arguments"].clone(),
                )
                .await
                .ok();
            assert_eq!(
                (&ours["content"], &ours["is_error"]),
                (&expected["content"], &expected["is_error"]),
                "{}",
                call["name"]
            );
        }
    }
}

#[tokio::test]
async fn an_extism_plugin_has_the_same_limits_grants_and_secrets_and_its_variables_last() {
    let ([_, binary], own, other) = (guests::extism(), Upstream::start(), Upstream::start());
    own.always(|request| Script::status(200).bytes(request.header("authorization")));
    let app = App::builder().plugin("e", binary).config("sandbox.cpu_seconds = 0.5").start().await;
    let fetch = |url: &str| json!({"url": url, "header_from_config": "token"});
    assert_has(app.tool("spin", json!({})).await.unwrap_err(), "CPU time");
    assert_has(
        app.tool("fetch", json!({"url": own.origin})).await.unwrap_err(),
        "under `[plugins.e]`",
    );
    assert_eq!(
        app.tool("text_length_729ab98f", json!({"text": "abc"})).await.unwrap(),
        r#"{"length":3}"#
    );
    assert_eq!(app.tool("count", json!({})).await.unwrap(), "1");

    app.configure(&format!(
        "[plugins.e]\nallow_http = ['{0}', '{1}']\nsecrets.'token@{0}' = 'a-real-secret'",
        own.origin, other.origin
    ))
    .await;
    assert!(!app.tool("config", json!({"key": "token"})).await.unwrap().contains("real"));
    assert_eq!(app.tool("fetch", fetch(&own.origin)).await.unwrap(), "200 Bearer [redacted]");
    assert_eq!(own.last().header("authorization"), "Bearer a-real-secret");
    assert_has(app.tool("fetch", fetch(&other.origin)).await.unwrap_err(), "is not for");
    assert!(other.requests().is_empty());

    assert_eq!(app.kill_and_restart().await.tool("count", json!({})).await.unwrap(), "2");
}
