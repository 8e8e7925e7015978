//! `--listen`, `--allow-origin` and `--service-listen`: how the older systems' clients get in.

use reqwest::Method;

use crate::ai_chat::Socket;
use crate::support::app::Answer;
use crate::support::*;

const PAGE: &str = "http://localhost:5173";
const FOREIGN_PAGE: &str = "https://example.com";

/// A keyless client of the address in the last line of the log that says this.
fn announced(app: &App, words: &str) -> Api {
    let log = app.log();
    let line = log.lines().rfind(|line| line.contains(words)).unwrap();
    let url = line.split(' ').find(|word| word.starts_with("http://")).unwrap();
    Api { url: url.into(), key: None }
}

pub async fn service_listener(app: &App) -> Api {
    app.logged("needs no key").await;
    announced(app, "needs no key")
}

async fn preflight(api: &Api, origin: &str) -> Answer {
    let request = api
        .request(Method::OPTIONS, "/ai/chat/stream")
        .header("origin", origin)
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", "content-type");
    Answer::of(request).await
}

async fn chat_from(api: &Api, path: &str, origin: &str) -> Answer {
    let body = json!({"message": "hi", "agent": "chat"});
    Answer::of(api.request(Method::POST, path).header("origin", origin).json(&body)).await
}

async fn assert_admits(api: &Api, origin: &str) {
    let asked = preflight(api, origin).await;
    assert_eq!(asked.headers["access-control-allow-headers"], "content-type");
    assert_has(asked.headers["access-control-allow-methods"].to_str().unwrap(), "POST");
    let whole = chat_from(api, "/ai/chat", origin).await;
    let streamed = chat_from(api, "/ai/chat/stream", origin).await;
    for answer in [asked, whole, streamed] {
        assert_eq!(answer.headers["access-control-allow-origin"], origin);
        assert_eq!(answer.headers["access-control-allow-credentials"], "true");
        answer.ok();
    }
    assert_eq!(Socket::connect(api, "s", Some(origin)).await.unwrap().ask("hi").await, "Hello.");
}

async fn assert_refuses(api: &Api, origin: &str) {
    for answer in [preflight(api, origin).await, chat_from(api, "/ai/chat", origin).await] {
        assert!(!answer.headers.contains_key("access-control-allow-origin"));
        answer.problem(403, "foreign_origin");
    }
    assert_eq!(Socket::connect(api, "s", Some(origin)).await.err(), Some(403));
}

#[tokio::test]
async fn every_listener_serves_every_api_and_the_same_conversations() {
    let app = App::builder().arguments(&["--listen", "127.0.0.1:0"]).start().await;
    app.model.always(|_| say("Hello."));
    eventually("both listen", async || app.log().matches("listening on").count() == 2).await;
    let second = announced(&app, "listening on");
    assert_ne!(second.url, app.url);

    app.post("/ai/chat", json!({"message": "One", "chatId": "c", "agent": "chat"})).await.ok();
    Socket::open(&second, "c").await.ask("Two").await;
    assert_eq!(
        second.history("c", "").await,
        ["user: One", "assistant: Hello.", "user: Two", "assistant: Hello."]
    );
}

#[tokio::test]
async fn only_listed_pages_may_call_and_open_sockets() {
    let app = App::builder().arguments(&["--allow-origin", PAGE]).start().await;
    app.model.always(|_| say("Hello."));

    assert_admits(&app, PAGE).await;
    for origin in [FOREIGN_PAGE, "http://localhost:5174", "null", "file://"] {
        assert_refuses(&app, origin).await;
    }
}

#[tokio::test]
async fn null_admits_a_page_opened_from_disk() {
    let app = App::builder().arguments(&["--allow-origin", "null"]).start().await;
    app.model.always(|_| say("Hello."));

    assert_admits(&app, "null").await;
    assert!(Socket::connect(&app, "s", Some("file://")).await.is_ok());
    assert_refuses(&app, PAGE).await;
    for path in ["/v1/keys", "/v1/runs", "/mcp"] {
        chat_from(&app, path, "null").await.problem(403, "foreign_origin");
    }
}

#[tokio::test]
async fn a_service_listener_needs_no_key_and_keeps_to_its_namespace() {
    let flags = ["--service-listen", "127.0.0.1:0", "--service-namespace", "legacy"];
    let app = App::builder().arguments(&flags).start().await;
    app.model.always(|_| say("Hello."));
    let (service, admin) = (service_listener(&app).await, app.key("admin").await);
    let warning = app.log().lines().find(|line| line.contains("needs no key")).unwrap().to_owned();
    assert_has(&warning, "WARN");
    assert_has(&warning, "`legacy`");

    let body = json!({"message": "One", "chatId": "c", "agent": "chat"});
    app.post("/ai/chat", body.clone()).await.problem(401, "key_required");
    assert_eq!(service.post("/ai/chat", body).await.ok(), "Hello.");
    assert_eq!(Socket::open(&service, "c?user_id=ada").await.ask("Two").await, "Hello.");

    assert_eq!(admin.history("c", "?namespace=legacy").await[0], "user: One");
    assert_eq!(admin.history("c", "?namespace=legacy&user_id=ada").await[0], "user: Two");
    admin.get("/v1/conversations/c").await.problem(404, "conversation_not_found");
    service.get("/agent/stats?namespace=default").await.problem(403, "forbidden");
}

#[tokio::test]
async fn a_service_listener_serves_only_the_dialects_and_only_to_listed_pages() {
    let flags = ["--service-listen", "127.0.0.1:0", "--allow-origin", PAGE];
    let app = App::builder().arguments(&flags).start().await;
    app.model.always(|_| say("Hello."));
    let (service, admin) = (service_listener(&app).await, app.key("admin").await);

    for path in ["/", "/health", "/agent/info", "/agent/stats"] {
        service.get(path).await.ok();
    }
    Answer::of(service.request(Method::GET, "/").header("accept", "text/html")).await.ok();
    let with_key = Api { key: admin.key, ..service.clone() };
    for path in ["/v1/runs", "/v1/keys", "/v1/tools", "/mcp", "/console/", "/openapi.json"] {
        with_key.get(path).await.problem(404, "route_not_found");
    }
    assert_admits(&service, PAGE).await;
    assert_refuses(&service, FOREIGN_PAGE).await;
}

#[tokio::test]
async fn a_service_listener_answers_only_to_names_that_no_stranger_can_own() {
    let flags = ["--service-listen", "127.0.0.1:0", "--service-host", "pooka.example.com"];
    let app = App::builder().arguments(&flags).start().await;
    let service = service_listener(&app).await;
    let ask = |host| Answer::of(service.request(Method::GET, "/agent/stats").header("host", host));

    for host in ["10.0.0.5:8000", "[::1]:8000", "localhost", "pooka:8000", "Pooka.Example.com:80"] {
        ask(host).await.ok();
    }
    for host in ["other.example.com:8000", "127.0.0.1.example.com", "a@b.example.com:x"] {
        assert_has(ask(host).await.problem(403, "foreign_host"), "--service-host");
    }
}
