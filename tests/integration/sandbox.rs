//! Limits: a plugin that breaks one fails alone, and says which.

use crate::support::*;

#[tokio::test]
async fn each_misbehaviour_fails_with_its_own_error_while_another_run_goes_on() {
    let limits =
        "[sandbox]\ncpu_seconds = 2\nmemory_mib = 32\n[plugins.unruly]\nworkspace = 'read'";
    let (app, gate) = (
        App::builder().plugin("unruly", guests::unruly()).config(limits).start().await,
        Gate::default(),
    );
    app.model.then(Script::stream().text("Un").hold(&gate).then(say("disturbed.")));
    let mut bystander = app.open_run(json!({"message": "hi"})).await;
    bystander.until("text").await;

    let elsewhere = Upstream::start();
    let cases = [
        ("spin", json!({}), "2 s of CPU time".into()),
        ("hog", json!({}), "32 MiB of memory".into()),
        ("recurse", json!({}), "stack".into()),
        ("explode", json!({}), "the flux capacitor is empty".into()),
        ("flood", json!({"bytes": 3 << 20}), "over the output limit of 2048 KiB".into()),
        ("peek", json!({"path": "../../pooka.toml"}), "outside the workspace".into()),
        (
            "fetch",
            json!({"url": elsewhere.origin}),
            format!("`allow_http = [\"{}\"]` under `[plugins.unruly]`", elsewhere.origin),
        ),
    ];
    let errors = futures::future::join_all(
        cases.iter().map(|(tool, arguments, _)| app.tool(tool, arguments.clone())),
    )
    .await;
    for (error, (_, _, expected)) in errors.into_iter().zip::<[(_, _, String); 7]>(cases) {
        assert_has(error.unwrap_err(), &expected);
    }
    assert!(elsewhere.requests().is_empty());
    gate.open();
    assert_eq!(bystander.finish().await.answer(), "Undisturbed.");

    let log = app.get("/v1/plugins/unruly/logs").await.ok();
    assert_has(log, "is over `sandbox.log_kib`");
}

#[tokio::test]
async fn a_call_that_only_waits_meets_the_wall_clock() {
    let app = App::builder().plugin("unruly", guests::unruly()).start().await;
    app.configure("sandbox.call_seconds = 0.5").await;
    assert_has(app.tool("doze", json!({})).await.unwrap_err(), "timed out after 0.5 s");
}

#[tokio::test]
async fn looping_plugins_that_fill_one_users_permits_stop_neither_streams_nor_other_users() {
    let limits = "[sandbox]\ncpu_seconds = 600\ncall_seconds = 600\n[capacity]\ntool_calls = 9\ntool_calls_per_user = 8";
    let app = App::builder().plugin("unruly", guests::unruly()).config(limits).start().await;
    app.model.then(calls(&vec![("spin", json!({})); 12]));
    let mut hog = app.open_run(json!({"message": "spin", "user_id": "hog"})).await;
    for _ in 0..8 {
        hog.until("tool_progress").await;
    }

    app.model.then(call("calculator", json!({"expression": "2**10"}))).then(say("1024"));
    assert_eq!(app.ask("2**10").await.results(), ["2**10 = 1024"]);
    app.post(&format!("/v1/runs/{}/cancel", hog.seen.run_id()), json!({"user_id": "hog"}))
        .await
        .ok();
    assert_eq!(hog.finish().await.results().len(), 12);
}

#[tokio::test]
async fn each_call_gets_a_fresh_instance_and_may_return_an_image() {
    let app = App::builder().plugin("unruly", guests::unruly()).start().await;
    for _ in 0..3 {
        assert_eq!(app.tool("count_calls", json!({})).await.unwrap(), "1");
    }
    let drawn = app.post("/v1/tools/draw/call", json!({})).await.ok();
    assert_eq!(drawn["media"], json!([{"media_type": "image/png", "data": "iVBORw=="}]));
    app.post("/v1/tools/nothing/call", json!({})).await.problem(404, "tool_not_found");
}

#[tokio::test]
async fn the_bundled_clock_knows_names_and_offsets() {
    let app = App::start().await;
    let converted = json!({"time": "2026-07-01 12:00", "from_timezone": "America/New_York", "to_timezone": "+8"});
    assert_has(app.tool("convert_time", converted).await.unwrap(), "2026-07-02 00:00");
    assert_has(
        app.tool("get_current_time", json!({"timezone": "Asia/Kolkata"})).await.unwrap(),
        "+05:30",
    );
}

#[tokio::test]
async fn a_decoder_that_loops_is_stopped_within_its_chunk() {
    let config = "[models.m]\nprovider = 'fickle'\nbase_url = 'MODEL_URL'";
    let app = App::builder().plugin("fickle", guests::fickle("spin")).config(config).start().await;
    app.model.then(say("Hello."));
    assert_has(
        app.run(json!({"message": "hi", "model": "m"})).await.failure(),
        "adapter `fickle` used more than its 1 s of CPU",
    );
}

#[tokio::test]
async fn the_compiler_is_stopped_at_its_limits_and_the_server_goes_on() {
    let app = App::start().await;
    app.configure("sandbox.compile_seconds = 0.001").await;
    assert_has(
        app.upload("", guests::greeter("slow")).await.problem(422, "invalid_plugin"),
        "sandbox.compile_seconds",
    );
    app.configure("sandbox.compile_memory_mib = 1").await;
    assert_has(
        app.upload("", guests::greeter("huge")).await.problem(422, "invalid_plugin"),
        "sandbox.compile_memory_mib",
    );
    app.configure("sandbox.plugin_mib = 1").await;
    assert_has(
        app.upload("", vec![0; 2 << 20]).await.problem(413, "too_large"),
        "sandbox.plugin_mib",
    );
    assert!(app.tool("calculator", json!({"expression": "1"})).await.is_ok());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn where_the_address_space_is_refused_instances_come_without_a_pool() {
    let app = App::builder().ulimit("-v 4000000").start().await;
    assert_has(app.log(), "no address space for an instance pool");
    app.model.then(call("calculator", json!({"expression": "6*7"}))).then(say("42"));
    assert_eq!(app.ask("6*7").await.results(), ["6*7 = 42"]);
}
