use crate::support::*;

#[tokio::test]
async fn a_conversation_carries_its_history_and_shows_tools_only_on_request() {
    let app = App::start().await;
    app.model
        .then(call("calculator", json!({"expression": "6*7"})))
        .then(say("42."))
        .then(say("Yes."));
    let id = "我的%2F对话";
    app.run(json!({"message": "6*7?", "conversation_id": "我的/对话"})).await.answer();
    app.run(json!({"message": "Sure?\0", "conversation_id": "我的/对话"})).await.answer();

    assert_eq!(
        app.model.last().roles(),
        ["system", "user", "assistant", "tool", "assistant", "user"]
    );
    assert_eq!(
        app.history(id, "").await,
        ["user: 6*7?", "assistant: 42.", "user: Sure?\0", "assistant: Yes."]
    );
    assert_eq!(
        app.history(id, "?include_tools=true").await[1..3],
        ["assistant: ", "tool: 6*7 = 42"]
    );

    let latest = app.get(&format!("/v1/conversations/{id}/messages?limit=3")).await.ok();
    assert_eq!(column(&latest["messages"], "content"), ["42.", "Sure?\0", "Yes."]);
    assert_eq!(
        app.history(id, &format!("?after={}", latest["next"].as_str().unwrap())).await,
        ["user: 6*7?"]
    );
}

#[tokio::test]
async fn a_conversation_has_one_writer() {
    let (app, gate) = (App::start().await, Gate::default());
    app.model.then(Script::stream().hold(&gate).then(say("First."))).then(say("Second."));
    let request =
        json!({"message": "hi", "conversation_id": "c", "background": true, "stream": false});

    let racing =
        futures::future::join_all((0..10).map(|_| app.post("/v1/runs", request.clone()))).await;
    let (won, lost): (Vec<_>, Vec<_>) = racing.into_iter().partition(|answer| answer.status == 202);
    assert_eq!(won.len(), 1);
    for answer in lost {
        assert_eq!(answer.body["run_id"], won[0].body["run_id"]);
        answer.problem(409, "conversation_busy");
    }
    gate.open();
    app.follow(won[0].body["run_id"].as_str().unwrap(), 0).await.finish().await;
    app.run(json!({"message": "again", "conversation_id": "c"})).await.answer();
    assert_eq!(
        app.history("c", "").await,
        ["user: hi", "assistant: First.", "user: again", "assistant: Second."]
    );
}

#[tokio::test]
async fn conversations_are_listed_renamed_and_deleted_even_mid_run() {
    let app = App::start().await;
    app.model.then(say("A.")).then(Script::stream().text("B").hold(&Gate::default()));
    app.run(json!({"message": "hi", "conversation_id": "a"})).await.answer();
    let mut running = app.open_run(json!({"message": "hi", "conversation_id": "b"})).await;
    running.until("text").await;

    assert_eq!(
        app.patch("/v1/conversations/a", json!({"title": " 标题 "})).await.ok()["title"],
        "标题"
    );
    let first = app.get("/v1/conversations?limit=1").await.ok();
    let second = app
        .get(&format!("/v1/conversations?limit=1&after={}", first["next"].as_str().unwrap()))
        .await
        .ok();
    assert_eq!([&first, &second].map(|page| column(&page["conversations"], "id")), [["b"], ["a"]]);
    assert_eq!(second["next"], Value::Null);

    app.delete("/v1/conversations/b").await.ok();
    let run = running.finish().await;
    assert_eq!(run.ending(), "cancelled");
    app.get("/v1/conversations/b/messages").await.problem(404, "conversation_not_found");
    app.get(&format!("/v1/runs/{}", run.run_id())).await.problem(404, "run_not_found");
}
