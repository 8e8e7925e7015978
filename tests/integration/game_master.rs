//! Clients of game-master-agent.

use reqwest::{Method, RequestBuilder, Response};

use crate::support::*;

/// What the web client sends.
fn question(message: &str) -> Value {
    json!({
        "requestId": "7f6c1d52-3b0e-4c57-9a41-0d2f8e6b5a19",
        "chatId": "default",
        "message": message,
        "chatClient": "deepseek",
        "agent": "game-walkthrough",
    })
}

fn stream_request(api: &Api, body: &Value) -> RequestBuilder {
    api.request(Method::POST, "/ai/chat/stream").header("accept", "text/event-stream").json(body)
}

/// Returns once the answer has begun.
async fn open(api: &Api, body: Value) -> Response {
    let response = stream_request(api, &body).send().await.unwrap();
    assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
    assert_has(response.headers()["content-type"].to_str().unwrap(), "text/event-stream");
    response
}

/// The text that the web client would show: every event's data, up to `[DONE]`.
async fn shown(response: Response) -> String {
    let body = response.text().await.unwrap();
    let data_of = |event: &str| {
        let values = event.lines().filter_map(|line| line.strip_prefix("data:"));
        values.map(|value| value.strip_prefix(' ').unwrap_or(value)).collect::<Vec<_>>().join("\n")
    };
    body.split("\n\n").map(data_of).take_while(|data| data != "[DONE]").collect()
}

#[tokio::test]
async fn the_readmes_requests_work_and_share_a_conversation() {
    let app = App::start().await;
    app.model.then(say("先走侧门。")).then(Script::stream().text("选").then(say("流浪骑士。")));
    let asking = |message: &str| json!({"chatId": "demo-chat", "message": message, "chatClient": "deepseek", "agent": "game-walkthrough"});

    let whole = app.post("/ai/chat", asking("风暴山丘城怎么打？")).await;
    assert_eq!(whole.headers["content-type"], "text/plain; charset=utf-8");
    assert_eq!(whole.ok(), "先走侧门。");
    assert_eq!(shown(open(&app, asking("给我一个前期近战开荒路线")).await).await, "选流浪骑士。");

    assert_eq!(app.model.last().roles(), ["system", "user", "assistant", "user"]);
    assert_eq!(
        app.history("demo-chat", "").await,
        [
            "user: 风暴山丘城怎么打？",
            "assistant: 先走侧门。",
            "user: 给我一个前期近战开荒路线",
            "assistant: 选流浪骑士。"
        ]
    );
}

#[tokio::test]
async fn spaces_and_line_breaks_survive_the_stream() {
    let (app, gate) = (App::start().await, Gate::default());
    let pieces = [" one", "\n", "\n\n", "   - two\n", " ", "data: three", "\n: four", "\n"];
    let rest = pieces.into_iter().fold(Script::stream(), Script::text).finish("stop");
    app.model.then(Script::stream().text("[DONE]").hold(&gate).then(rest));

    let response = open(&app, question("List them")).await;
    gate.open();
    assert_eq!(shown(response).await, format!("[DONE]{}", pieces.concat()));
}

#[tokio::test]
async fn only_the_answer_is_shown_and_a_tool_call_parts_its_paragraphs() {
    let app = App::start().await;
    app.model.always(|request| match request.tool_results() {
        0 => Script::stream()
            .delta(json!({"reasoning_content": "Hm."}))
            .text("Let me see.")
            .then(call("calculator", json!({"expression": "6*7"}))),
        _ => say("It is 42."),
    });
    let body = json!({"message": "6*7?", "agent": "assistant"});

    assert_eq!(shown(open(&app, body.clone()).await).await, "Let me see.\n\nIt is 42.");
    assert_eq!(app.post("/ai/chat", body).await.ok(), "Let me see.\n\nIt is 42.");
}

#[tokio::test]
async fn agents_and_models_go_by_the_originals_names() {
    let models = "[models.deepseek]\nbase_url = 'MODEL_URL'\n\
                  [models.minimax]\nbase_url = 'MODEL_URL'\n";
    let app = App::builder().config(models).start().await;
    app.model.always(|_| say("Go north."));

    for (agent, client, model) in [
        (Value::Null, Value::Null, "deepseek"),
        (json!(" "), json!(""), "deepseek"),
        (json!("walkthrough"), json!("default"), "deepseek"),
        (json!("guide"), json!(" DS "), "deepseek"),
        (json!("strategy"), json!("mm"), "minimax"),
        (json!(" Game_Walkthrough "), json!("MiniMax"), "minimax"),
        (json!("game walkthrough"), json!("scripted"), "scripted"),
    ] {
        let body = json!({"message": "Where?", "chatId": 7, "agent": agent, "chatClient": client});
        app.post("/ai/chat", body).await.ok();
        assert_eq!(app.model.last().body["model"], model, "{client}");
        assert_has(&app.model.last().texts()[0], "You help players");
    }
    assert_eq!(app.history("7", "").await.len(), 14);
}

#[tokio::test]
async fn a_refusal_is_a_problem_in_the_originals_words() {
    let app = App::start().await;
    for path in ["/ai/chat", "/ai/chat/stream"] {
        let agent = app.post(path, json!({"message": "hi", "agent": "lore"})).await;
        assert_eq!(agent.body["title"], "Agent not found");
        assert_eq!(agent.body["type"], "about:blank");
        assert_eq!(agent.body["instance"], path);
        assert_has(&agent.body["hint"], "game-walkthrough");
        assert_eq!(agent.problem(400, "agent_not_found"), "Unsupported agent: lore");

        let client = app.post(path, json!({"message": "hi", "chatClient": "mm"})).await;
        assert_eq!(client.body["title"], "Chat client not found");
        assert_eq!(client.problem(400, "chat_client_not_found"), "Chat client 'mm' not found.");

        for (body, field) in [
            (json!({}), "`message`"),
            (json!({"message": ["hi"]}), "`message`"),
            (json!({"message": "hi", "chatId": "a\nb"}), "`chatId`"),
        ] {
            assert_has(app.post(path, body).await.problem(400, "invalid_request"), field);
        }
    }

    let bare = App::builder().env("LLM_BASE_URL", "").env("LLM_MODEL", "").start().await;
    let refused = bare.post("/ai/chat", question("hi")).await;
    assert_eq!(refused.body["title"], "Application configuration error");
    assert_has(refused.problem(500, "no_model"), "LLM_BASE_URL");
}

#[tokio::test]
async fn a_failure_is_a_status_before_the_first_word_and_text_after_it() {
    let (app, gate) = (App::start().await, Gate::default());
    app.model
        .then(Script::error(400, "refused", "not today"))
        .then(Script::stream().text("Go").hold(&gate).broken());

    let early = app.post("/ai/chat/stream", question("Where?")).await;
    assert!(early.status >= 400, "{early:?}");
    assert_has(&early.body["detail"], "not today");

    let response = open(&app, question("Where?")).await;
    gate.open();
    assert_has(shown(response).await, "Go\n\n[Error: ");
}

#[tokio::test]
async fn leaving_cancels_the_run_and_the_next_message_follows_at_once() {
    let app = App::start().await;
    app.model.always(|_| Script::stream().text("Go").hold(&Gate::default()));
    for _ in 0..5 {
        drop(open(&app, question("Where?")).await);
    }
    eventually("the model is let go", async || app.model.open_replies() == 0).await;

    app.model.then(say("North."));
    assert_eq!(shown(open(&app, question("Well?")).await).await, "North.");
    let history = app.history("default", "").await;
    assert_eq!(history[..2], ["user: Where?", "assistant: Go"]);
    assert_eq!(history.len(), 12);
}

#[tokio::test]
async fn a_message_replaces_an_answer_that_does_not_end_in_time() {
    let app = App::builder().config("[runs]\nqueue_seconds = 0.05").start().await;
    app.model.then(Script::stream().text("Go").hold(&Gate::default())).then(say("North."));

    let first = open(&app, question("Where?")).await;
    assert_eq!(shown(open(&app, question("Well?")).await).await, "North.");
    assert_has(shown(first).await, "Go\n\n[Error: the answer was cancelled");
}

#[tokio::test]
async fn a_request_id_is_logged_with_its_run_on_one_short_line() {
    let app = App::start().await;
    app.model.then(say("North."));
    let id = format!("trace\nsecond line{}", "x".repeat(5000));
    app.post("/ai/chat", json!({"message": "Where?", "requestId": id})).await.ok();

    let run = column(&app.get("/v1/runs").await.ok()["runs"], "run_id").remove(0);
    app.logged("a chat began").await;
    let log = app.log();
    let line = log.lines().find(|line| line.contains(r"trace\nsecond line")).unwrap();
    assert_has(line, &run);
    assert!(line.len() < 400, "{line}");
}

#[tokio::test]
async fn the_default_chat_is_each_users_own() {
    let app = App::builder().alone().start().await;
    app.model.always(|_| say("North."));
    let (ada, bo) = (app.key("user --user ada").await, app.key("user --user bo").await);

    app.post("/ai/chat", question("Hello")).await.problem(401, "key_required");
    ada.post("/ai/chat", question("Ada's")).await.ok();
    bo.post("/ai/chat", question("Bo's")).await.ok();
    assert_eq!(app.model.last().roles(), ["system", "user"]);
    assert_eq!(ada.history("default", "").await, ["user: Ada's", "assistant: North."]);
    assert_eq!(bo.history("default", "").await, ["user: Bo's", "assistant: North."]);
    let for_ada = json!({"message": "hi", "chatId": "default", "user_id": "ada"});
    bo.post("/ai/chat", for_ada).await.problem(403, "forbidden");
}
