//! The provider's key reaches the provider and nothing else.

use crate::support::app::PROVIDER_KEY;
use crate::support::*;

const TAIL: &str = "0123456789";

#[tokio::test]
async fn an_adapter_is_handed_no_byte_of_the_key_even_when_the_provider_echoes_it() {
    let config =
        "[models.m]\nprovider = 'fickle'\nbase_url = 'MODEL_URL'\napi_key = '${LLM_API_KEY}'";
    let app = App::builder().plugin("fickle", guests::fickle("tell")).config(config).start().await;
    let echo = format!("plain {PROVIDER_KEY} escaped {} end", PROVIDER_KEY.replace('/', "\\/"));
    app.model.then(
        echo.bytes().fold(Script::stream().header("x-echo", PROVIDER_KEY), |script, byte| {
            script.bytes([byte])
        }),
    );

    let told: String =
        app.run(json!({"message": "hi", "model": "m"})).await.answer().chars().rev().collect();
    assert_eq!(app.model.last().header("authorization"), format!("Bearer {PROVIDER_KEY}"));
    assert_has(&told, r#"("x-echo", "[redacted]")"#);
    assert_has(&told, "plain [redacted] escaped [redacted] end");
    assert!(!told.contains(TAIL), "{told}");
}

#[tokio::test]
async fn an_echoed_key_is_in_no_event_error_log_or_row() {
    let app = App::builder().env("POOKA_LOG", "debug").start().await;
    let hidden: String =
        PROVIDER_KEY.chars().map(|character| format!("\\u{:04x}", character as u32)).collect();
    let token_by_token = PROVIDER_KEY
        .as_bytes()
        .chunks(4)
        .fold(Script::stream(), |script, piece| script.text(str::from_utf8(piece).unwrap()));
    app.model
        .then(Script::error(401, "invalid_api_key", &format!("Incorrect API key: {PROVIDER_KEY}")))
        .then(Script::status(400).bytes(format!(r#"{{"error":{{"message":"bad {hidden}"}}}}"#)))
        .then(token_by_token.finish("stop"));

    let runs = [app.ask("one").await, app.ask("two").await, app.ask("three").await];
    assert_has(runs[0].failure(), "Incorrect API key: [redacted]");
    assert_has(runs[1].failure(), "bad [redacted]");
    assert_eq!(runs[2].answer(), "[redacted]");
    let shown = [
        app.get("/v1/runs").await.ok(),
        app.get("/v1/model-configs").await.ok(),
        app.get("/v1/audit").await.ok(),
    ];
    for place in [format!("{runs:?}"), format!("{shown:?}"), app.log(), app.stored_bytes()] {
        assert!(!place.contains(&format!("key+{TAIL}")), "{place}");
    }
}

#[tokio::test]
async fn the_key_follows_neither_a_redirect_nor_an_adapters_path_or_choice_of_variable() {
    let config = "[models.m]\nprovider = 'fickle'\nbase_url = 'MODEL_URL'\n[models.own]\nbase_url = 'MODEL_URL'";
    let setup = App::builder().env("OPENAI_API_KEY", "sk-the-servers-own-key");
    let (app, elsewhere) = (
        setup.plugin("fickle", guests::fickle("path")).config(config).start().await,
        Upstream::start(),
    );
    assert_has(
        app.run(json!({"message": "hi", "model": "m"})).await.failure(),
        "leaves the base URL",
    );
    assert_eq!(app.get("/v1/model-configs/m").await.ok()["api_key"], Value::Null);

    app.model.then(Script::status(307).header("location", &elsewhere.origin)).then(say("Hello."));
    assert_has(app.run(json!({"message": "hi", "model": "scripted"})).await.failure(), "HTTP 307");
    assert!(elsewhere.requests().is_empty());

    app.run(json!({"message": "hi", "model": "own"})).await.answer();
    assert_eq!(app.model.last().header("authorization"), "");
}

#[tokio::test]
async fn a_key_in_the_base_url_is_hidden_too() {
    let app = App::builder()
        .config("[models.m]\nbase_url = 'MODEL_URL?key=in-the-query-1234'")
        .start()
        .await;
    app.model
        .always(|request| Script::status(404).bytes(format!("Cannot POST {}", request.target)));
    assert_has(
        app.run(json!({"message": "hi", "model": "m"})).await.failure(),
        "/v1/chat/completions?key=[redacted]",
    );
}
