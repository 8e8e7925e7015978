//! Each capability, denied and allowed.

use crate::support::*;

async fn granted(grants: &str) -> App {
    App::builder()
        .plugin("unruly", guests::unruly())
        .config(&format!("[plugins.unruly]\n{grants}"))
        .start()
        .await
}

#[tokio::test]
async fn the_line_that_a_denial_names_is_the_one_that_grants_it() {
    let (app, service) = (granted("").await, Upstream::start());
    service.always(|request| Script::status(200).bytes(request.body.to_string()));
    let calls = [
        ("fetch", json!({"url": service.origin, "body": "7"}), "200 7"),
        ("poke", json!({"path": "note", "text": "x"}), "written"),
        ("memo", json!({"value": "kept"}), "kept"),
    ];
    for (tool, arguments, expected) in calls {
        let denial = app.tool(tool, arguments.clone()).await.unwrap_err();
        let line = denial
            .split_once("put `")
            .and_then(|(_, rest)| rest.split_once("` under `[plugins.unruly]`"));
        app.configure(&format!("[plugins.unruly]\n{}", line.expect(&denial).0)).await;
        assert_eq!(app.tool(tool, arguments).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn every_redirect_and_resolved_address_is_checked() {
    let (allowed, other) = (Upstream::start(), Upstream::start());
    let app = granted(&format!("allow_http = ['{}/', '*']", allowed.origin)).await;
    let redirect = |to: &str| Script::status(302).header("location", to);
    allowed
        .then(redirect("/next"))
        .then(Script::status(200).bytes("arrived"))
        .then(redirect(&other.origin));

    assert_eq!(app.tool("fetch", json!({"url": allowed.origin})).await.unwrap(), "200 arrived");
    for url in [&allowed.origin, &other.origin, &other.origin.replace("127.0.0.1", "localhost")] {
        assert_has(app.tool("fetch", json!({"url": url})).await.unwrap_err(), "is not granted");
    }

    // The rule for names that only turn out to be private, tried on the one name that always does.
    let client = pooka_sandbox::egress::client(pooka_core::grants::Reach::Public).build().unwrap();
    let refused =
        client.get(other.origin.replace("127.0.0.1", "localhost")).send().await.unwrap_err();
    assert!(pooka_sandbox::egress::is_private_address(&refused));
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_secret_goes_to_its_own_origin_only_and_never_comes_back() {
    let (own, other) = (Upstream::start(), Upstream::start());
    let grants = format!(
        "allow_http = ['{0}', '{1}']\nsecrets.token = 'tvly-0123456789'\nsettings.service_url = '{0}/search'",
        own.origin, other.origin
    );
    let app = granted(&grants).await;
    own.then(Script::status(307).header("location", &other.origin));
    own.always(|request| {
        let echo = request.header("authorization");
        Script::status(401).header("x-echo", echo).bytes(&echo[..12]).bytes(&echo[12..])
    });
    other.then(Script::status(200));

    app.tool("fetch", json!({"url": own.origin})).await.unwrap();
    assert_eq!(
        (own.last().header("authorization"), other.last().header("authorization")),
        ("Bearer tvly-0123456789", "")
    );
    let seen = app.tool("fetch", json!({"url": own.origin, "reverse": true})).await.unwrap();
    assert_eq!(seen.chars().rev().collect::<String>(), "401 Bearer [redacted]Bearer [redacted]");
    assert_eq!(app.tool("snoop", json!({"name": "token"})).await.unwrap(), "None, 0 variables");
    assert_eq!(app.get("/v1/plugins/unruly").await.ok()["grants"]["secrets"]["token"], "****6789");
    assert!(!app.stored_bytes().contains("tvly-0123456789"));
}

#[tokio::test]
async fn a_rate_holds_across_users_and_bodies_are_bounded() {
    let service = Upstream::start();
    let app = granted(&format!(
        "allow_http = ['{0}']\nsettings.paced_url = '{0}'\n[sandbox]\nhttp_mib = 1",
        service.origin
    ))
    .await;
    service.always(|request| {
        Script::status(200).bytes(vec![b'x'; if request.target == "/big" { 2 << 20 } else { 1 }])
    });

    let started = std::time::Instant::now();
    let fetches = ["a", "b", "c"]
        .map(|user| app.tool("fetch", json!({"url": service.origin, "user_id": user})));
    assert!(futures::future::join_all(fetches).await.iter().all(Result::is_ok));
    assert!(service.last().at - started >= std::time::Duration::from_millis(400));
    assert_has(
        app.tool("fetch", json!({"url": format!("{}/big", service.origin)})).await.unwrap_err(),
        "sandbox.http_mib",
    );
}

#[tokio::test]
async fn a_plugin_sees_only_the_calling_users_workspace() {
    let app = granted("workspace = 'write'").await;
    app.tool("poke", json!({"path": "/笔记.txt", "text": "mine"})).await.unwrap();
    assert_eq!(app.tool("peek", json!({"path": "笔记.txt"})).await.unwrap(), "mine");
    assert_has(
        app.tool("peek", json!({"path": "笔记.txt", "user_id": "other"})).await.unwrap_err(),
        "not in the workspace",
    );

    let mut folders = app.path("workspaces").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let own = folders.find(|folder| folder.join("笔记.txt").exists()).unwrap();
    std::os::unix::fs::symlink(app.path("pooka.toml"), own.join("link")).unwrap();
    for path in ["link", "../../pooka.toml", app.path("pooka.toml").to_str().unwrap()] {
        assert_has(
            app.tool("peek", json!({"path": path})).await.unwrap_err(),
            "the only folder a plugin can reach",
        );
    }

    app.configure("[plugins.unruly]\nworkspace = 'read'").await;
    assert_has(
        app.tool("poke", json!({"path": "笔记.txt", "text": ""})).await.unwrap_err(),
        "`workspace = \"write\"`",
    );
    assert_eq!(app.tool("peek", json!({"path": "笔记.txt"})).await.unwrap(), "mine");
}

#[tokio::test]
async fn values_and_settings_belong_to_the_installation() {
    let app = granted("key_value = true\nsettings.undeclared = 1").await;
    assert_eq!(
        app.tool("snoop", json!({"name": "mood"})).await.unwrap(),
        "Some(\"restless\"), 0 variables"
    );
    assert_eq!(
        app.tool("snoop", json!({"name": "undeclared"})).await.unwrap(),
        "None, 0 variables"
    );
    app.tool("memo", json!({"value": "private"})).await.unwrap();
    app.tool("memo", json!({"value": "common", "shared": true})).await.unwrap();

    let app = app.kill_and_restart().await;
    assert_eq!(app.tool("memo", json!({})).await.unwrap(), "private");
    assert_eq!(app.tool("memo", json!({"user_id": "other"})).await.unwrap(), "");
    assert_eq!(
        app.tool("memo", json!({"user_id": "other", "shared": true})).await.unwrap(),
        "common"
    );
}

#[tokio::test]
async fn grants_never_follow_the_name_that_a_manifest_claims() {
    let setup = App::builder().config("[plugins.unruly]\nkey_value = true");
    let app = setup.plugin("impostor", guests::unruly()).start().await;
    assert_has(app.tool("memo", json!({})).await.unwrap_err(), "under `[plugins.impostor]`");

    std::fs::remove_file(app.path("plugins/impostor.wasm")).unwrap();
    eventually("the file's plugin goes", async || {
        app.get("/v1/plugins/impostor").await.status == 404
    })
    .await;
    app.upload("", guests::unruly()).await.ok();
    assert_has(
        app.tool("memo", json!({})).await.unwrap_err(),
        r#"`{"grants":{"key_value":true}}` to `PATCH /v1/plugins/unruly`"#,
    );
    app.patch("/v1/plugins/unruly", json!({"grants": {"key_value": true}})).await.ok();
    assert!(app.tool("memo", json!({})).await.is_ok());
}

#[tokio::test]
async fn a_revocation_stops_the_call_in_flight_and_reaches_the_runs_next_call() {
    let (service, gate) = (Upstream::start(), Gate::default());
    let app = granted(&format!("allow_http = ['{}']", service.origin)).await;
    service.then(Script::status(200).hold(&gate));
    let fetch = || call("fetch", json!({"url": service.origin}));
    app.model.then(fetch()).then(fetch()).then(say("Done."));

    let events = app.open_run(json!({"message": "fetch"})).await;
    gate.reached_by(1).await;
    app.configure("[plugins.unruly]\nallow_http = []").await;
    let results = events.finish().await.results();
    assert_has(&results[0], "revoked during the call");
    assert_has(&results[1], "is not granted");
    assert_eq!(service.requests().len(), 1);
}
