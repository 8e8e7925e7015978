//! The two streams, and the sessions that they leave.

use reqwest::Method;

use super::client::*;
use crate::support::app::Answer;
use crate::support::*;

#[tokio::test]
async fn the_readmes_requests_work_as_they_are_written() {
    let models = "[models.qwen-turbo]\nbase_url = 'MODEL_URL'\n[models.'qwen3.5-plus']\nbase_url = 'MODEL_URL'";
    let app = App::builder().config(models).start().await;
    app.model.always(|_| say("你好！"));

    let first = json!({"userId": "test", "message": "你好", "modelName": "qwen-turbo"});
    let stream = chat(&app, first).await;
    assert_eq!(stream.names(), ["start", "message", "end", ""]);
    assert_eq!(stream.json("start")[0]["conversationId"].as_str().unwrap().len(), 36);
    assert_has(&stream.raw, "id:2\nevent:message\ndata:你好！\nretry:3000\n\n");
    assert!(stream.raw.ends_with("\n\ndata:[DONE]\n\n"));
    assert_eq!(
        stream.json("end")[0],
        json!({"promptTokens": 10, "completionTokens": 5, "totalTokens": 15})
    );
    assert_eq!(app.model.last().body["model"], "qwen-turbo");
    assert!(!app.model.last().tool_names().contains(&"calculator"));

    let stream = agent(&app, json!({"userId": "test", "message": "帮我搜索最新的AI论文"})).await;
    assert_eq!(stream.names(), ["agent_start", "agent_answer", "agent_end", "[DONE]"]);
    assert_eq!(stream.content("agent_start"), "scripted");

    let third = json!({"userId": "user123", "conversationId": "conv456", "message": "你好，请介绍一下你自己", "modelName": "qwen-turbo"});
    let start = chat(&app, third).await.json("start")[0].take();
    assert_eq!(keys(&start), "userId conversationId chatId");
    assert_eq!(
        (&start["userId"], &start["conversationId"]),
        (&json!("user123"), &json!("conv456"))
    );
    assert_eq!(
        app.history("conv456", "?user_id=user123").await,
        ["user: 你好，请介绍一下你自己", "assistant: 你好！"]
    );

    let fourth = json!({"userId": "user123", "message": "帮我搜索关于大语言模型的最新论文", "modelName": "qwen3.5-plus", "maxIterations": 10});
    let stream = agent(&app, fourth).await;
    assert_eq!(stream.content("agent_start"), "qwen3.5-plus");
    let session = column(&stream.json("agent_start"), "agentSessionId").remove(0);
    assert_eq!(session.strip_prefix("agent_user12_").map(str::len), Some(8));
}

#[tokio::test]
async fn an_agents_steps_arrive_by_round_and_its_session_keeps_the_final_answer() {
    let app = App::start().await;
    let sum = json!({"expression": "1 + 1"});
    let thought = Script::stream().delta(json!({"reasoning_content": "Hm."})).text("Wait. ");
    app.model
        .then(thought.then(calls(&[("calculator", sum.clone()), ("calculator", sum.clone())])))
        .then(call("read_skill", json!({"skill_name": "dev-doc-writer"})))
        .then(call("calculator", sum.clone()))
        .then(say("Two."));

    let stream = agent(&app, json!({"userId": "ada", "sessionId": "s1", "message": "Add"})).await;
    assert_eq!(
        stream.names().join(" ").replace("agent_", ""),
        "start thinking answer tool_call tool_call tool_result tool_result skill_load tool_call tool_result answer end [DONE]"
    );
    for (name, _) in stream.events.iter().filter(|it| it.0 != "[DONE]") {
        let event = stream.json(name)[0].take();
        assert_eq!((&event["eventType"], &event["agentSessionId"]), (&json!(name), &json!("s1")));
        assert!(event["timestamp"].is_u64());
    }
    let rounds = |name: &str| -> Value {
        let events = stream.json(name);
        events.as_array().unwrap().iter().map(|it| it["iterationIndex"].clone()).collect()
    };
    assert_eq!(
        ["agent_tool_call", "agent_tool_result", "agent_skill_load"].map(rounds),
        [json!([1, 1, 3]), json!([1, 1, 3]), json!([2])]
    );
    assert_eq!(stream.json("agent_tool_call")[0]["toolInput"], sum.to_string());
    assert_eq!(stream.json("agent_tool_result")[0]["toolResult"], "1 + 1 = 2");
    assert_eq!(stream.content("agent_thinking"), "Hm.");
    assert_eq!(stream.content("agent_skill_load"), "dev-doc-writer");
    assert!(stream.raw.ends_with("id:13\nevent:[DONE]\ndata:[DONE]\nretry:3000\n\n"));

    let messages = data(app.get("/agent/sessions/s1/messages").await);
    assert_eq!(keys(&messages[0]), "seq role content createdAt");
    assert_eq!(column(&messages, "role"), ["user", "assistant"]);
    assert_eq!((&messages[1]["seq"], &messages[1]["content"]), (&json!(2), &json!("Two.")));
    assert_eq!(app.history("s1", "?user_id=ada").await.last().unwrap(), "assistant: Two.");

    app.model.then(say("Hello."));
    agent(&app, json!({"userId": "ada", "sessionId": "s2", "message": "hi"})).await;
    let sessions = data(app.get("/agent/sessions?userId=ada").await);
    assert_eq!(keys(&sessions[0]), "sessionId title modelName createdAt updatedAt");
    assert_eq!(column(&sessions, "sessionId"), ["s2", "s1"]);
    assert_eq!(sessions[0]["modelName"], "scripted");
    assert_eq!(column(&sessions, "createdAt")[0].len(), "2030-01-01T00:00:00".len());
}

#[tokio::test]
async fn no_whitespace_is_lost_on_either_stream() {
    let app = App::start().await;
    let deltas = ["a", " ", " b", "\n", "\n\n  c\n", "d\r", "\ne\rf"];
    app.model
        .always(move |_| deltas.into_iter().fold(Script::stream(), Script::text).finish("stop"));
    let asked = json!({"userId": "ada", "message": "hi"});
    assert_eq!(chat(&app, asked.clone()).await.text("message"), "a  b\n\n\n  c\nd\ne\nf");
    assert_eq!(agent(&app, asked).await.content("agent_answer"), deltas.concat());
}

#[tokio::test]
async fn a_bad_request_gets_an_envelope_and_a_failed_run_ends_with_its_error() {
    let app = App::start().await;
    for path in ["/chat/stream", "/agent/chat"] {
        for (body, field) in [
            (json!({"userId": "ada", "message": " "}), "`message`"),
            (json!({"userId": "", "message": "hi"}), "`userId`"),
            (json!({"userId": "ada", "message": "hi", "maxIterations": 0}), "`maxIterations`"),
        ] {
            assert_has(message(app.post(path, body).await, 400), field);
        }
        assert_has(
            message(Answer::of(app.request(Method::POST, path).body("{")).await, 400),
            "JSON",
        );
    }

    let unknown = json!({"userId": "ada", "message": "hi", "modelName": "nope"});
    assert_eq!(chat(&app, unknown.clone()).await.names(), ["error"]);
    assert_has(agent(&app, unknown).await.content("agent_error"), "no model `nope`");

    app.model.always(|_| Script::error(400, "bad", "no"));
    let asked = json!({"userId": "ada", "message": "hi"});
    assert_eq!(chat(&app, asked.clone()).await.names(), ["start", "error"]);
    assert_eq!(agent(&app, asked).await.names(), ["agent_start", "agent_error"]);
}

#[tokio::test]
async fn overload_is_a_429_event_and_a_client_that_leaves_frees_its_place_at_once() {
    let settings = "[runs]\nmax_concurrent = 1\nqueue_seconds = 0.05\ngrace_seconds = 1000";
    let (app, gate) = (App::builder().config(settings).start().await, Gate::default());
    app.model.then(Script::stream().hold(&gate));
    let asked = json!({"userId": "ada", "message": "hi"});
    let holder = app.request(Method::POST, "/agent/chat").json(&asked).send().await.unwrap();
    gate.reached_by(1).await;

    let refused = agent(&app, asked.clone()).await;
    assert_eq!(refused.names(), ["agent_error"]);
    assert!(refused.content("agent_error").starts_with("429:"));
    assert!(chat(&app, asked).await.text("error").starts_with("429:"));

    drop(holder);
    eventually("the run is cancelled", async || {
        column(&app.get("/v1/runs?user_id=ada").await.ok()["runs"], "status") == ["cancelled"]
    })
    .await;
}

#[tokio::test]
async fn a_run_neither_waits_for_an_approval_nor_switches_the_conversations_agent() {
    let app = App::builder().config("[approvals]\ncalculator = 'ask'").start().await;
    app.model.always(|_| say("Hello."));
    app.run(json!({"message": "hi", "conversation_id": "c", "agent": "analysis"})).await.answer();

    app.model.then(call("calculator", json!({"expression": "1 + 1"})));
    let stream = agent(&app, json!({"sessionId": "c", "message": "Add"})).await;
    assert_has(&stream.json("agent_tool_result")[0]["toolResult"], "approval");
    chat(&app, json!({"conversationId": "c", "message": "hi"})).await;

    let runs = app.get("/v1/runs").await.ok();
    assert_eq!(column(&runs["runs"], "agent"), ["chat", "assistant", "analysis"]);
    assert_eq!(app.get("/v1/conversations/c").await.ok()["agent"], "analysis");
}
