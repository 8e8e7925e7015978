//! Search over past messages, and history brought in from elsewhere.

use super::*;

const IMPORT: &str = "/v1/conversations/import?wait=true";

fn history() -> Value {
    json!([
        {"role": "user", "name": "Ada", "content": "My bicycle is green", "created_at": "2024-03-01T09:30:00Z"},
        {"role": "assistant", "content": "A fine colour."},
        {"role": "user", "content": "I live in Oslo"},
    ])
}

#[tokio::test]
async fn imported_messages_are_found_by_their_user_alone_until_they_are_deleted() {
    let app = attentive(configured("")).await;
    let imported = app.post(IMPORT, json!({"messages": history()})).await.ok();
    let found = app.post("/v1/memory/search", json!({"query": "bicycle", "limit": 1})).await.ok();
    assert_eq!(column(&found["results"], "text"), ["My bicycle is green"]);
    assert_eq!(found["results"][0]["message_id"], imported["message_ids"][0]);
    let theirs = json!({"query": "bicycle", "user_id": "other"});
    assert_eq!(app.post("/v1/memory/search", theirs).await.ok()["results"], json!([]));

    let id = imported["conversation_id"].as_str().unwrap();
    tell(&app, id, "Go on").await;
    assert_eq!(app.model.last().texts()[1], "My bicycle is green");
    app.delete(&format!("/v1/conversations/{id}")).await.ok();
    assert!(recalled(&app, "bicycle").await.is_empty());
}

#[tokio::test]
async fn the_model_recalls_other_conversations_but_not_what_it_can_see() {
    let app = attentive(configured("")).await;
    tell(&app, "earlier", "My bicycle is green").await;
    app.model.then(call("search_memory", json!({"query": "bicycle"})));
    let found = tell(&app, "now", "What colour is my bicycle?").await.results().remove(0);
    assert_has(&found, "user: My bicycle is green");
    assert!(!found.contains("What colour"), "{found}");
}

#[tokio::test]
async fn an_import_gives_facts_only_when_asked_to() {
    let app = attentive(configured("memory.idle_seconds = 0.2")).await;
    let unasked = json!([{"role": "user", "content": "I live in Paris"}]);
    app.post(IMPORT, json!({"messages": unasked})).await.ok();
    app.post(IMPORT, json!({"messages": history(), "extract_facts": true})).await.ok();
    extracted(&app).await;
    let export = app.get("/v1/memory/export").await.ok();
    assert_eq!(column(&export["facts"], "content"), ["I live in Oslo"]);
    assert_eq!(export["history"], json!([]));
}

#[tokio::test]
async fn a_bad_import_names_its_fault_and_stores_nothing() {
    let app = configured("").start().await;
    for bad in [
        json!({"role": "tool", "content": "2"}),
        json!({"role": "user", "content": "Hi", "created_at": "yesterday"}),
    ] {
        let refused = app.post(IMPORT, json!({"messages": [history()[0], bad]})).await;
        assert_eq!(refused.status, 400);
        assert_has(&refused.body["detail"], "`messages[1]`");
    }
    assert_eq!(app.get("/v1/conversations").await.ok()["conversations"], json!([]));
}
