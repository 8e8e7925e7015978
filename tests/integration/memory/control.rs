//! How a user sees, changes and switches off what is remembered.

use super::*;

#[tokio::test]
async fn facts_are_listed_edited_exported_and_deleted_with_their_history() {
    let app = attentive(configured("")).await;
    // Its key is made of its words, and the limit falls just after one.
    let first = "tea ".repeat(20);
    let added = app.post("/v1/memory/facts", json!({"content": first})).await.ok();
    let path = format!("/v1/memory/facts/{}", added["id"].as_str().unwrap());
    let change = json!({"content": "I like coffee", "category": "preference"});
    assert_eq!(app.patch(&path, change).await.ok()["category"], "preference");
    assert_eq!(facts(&app).await, ["I like coffee"]);
    assert_eq!(
        column(&app.get("/v1/memory/export").await.ok()["history"], "content"),
        [first.trim()]
    );

    for bad in [json!({"content": " "}), json!({"importance": 11})] {
        assert_eq!(app.patch(&path, bad).await.status, 400);
    }
    app.delete(&format!("{path}?user_id=other")).await.problem(404, "fact_not_found");
    app.delete(&path).await.ok();
    assert_eq!(app.get("/v1/memory/export").await.ok(), json!({"facts": [], "history": []}));
}

#[tokio::test]
async fn the_model_remembers_and_forgets_on_request_and_extraction_does_not_undo_it() {
    let app = attentive(configured("")).await;
    app.model.then(call("remember", json!({"fact": "I live in Oslo", "key": "home_city"})));
    tell(&app, "c", "Remember that I live in Oslo").await;
    assert_eq!(facts(&app).await, ["I live in Oslo"]);

    app.model.then(call("forget", json!({"key": "town"})));
    app.model.then(call("forget", json!({"key": "home_city"})));
    let results = tell(&app, "c", "Forget my town").await.results();
    assert_has(&results[0], "the keys are: [home_city]");
    end(&app, "c").await;
    extracted(&app).await;
    assert_eq!(app.model.chores(Chore::Facts).len(), 1);
    assert!(facts(&app).await.is_empty());
}

#[tokio::test]
async fn facts_in_the_prompt_keep_to_their_budget_with_the_most_important_first() {
    let app = attentive(configured("memory.fact_tokens = 12")).await;
    for (key, content, importance) in
        [("drink", "I like green tea with honey", 2), ("allergy", "I am allergic to nuts", 9)]
    {
        let fact = json!({"key": key, "content": content, "importance": importance});
        app.post("/v1/memory/facts", fact).await.ok();
    }
    tell(&app, "c", "Hello").await;
    assert_has(system_prompt(&app), "<memory>\nallergy: I am allergic to nuts\n</memory>");
}

#[tokio::test]
async fn with_memory_off_for_a_run_or_an_agent_nothing_is_read_or_kept() {
    let agent = "---\nmemory: false\n---\nBe discreet.";
    let app = attentive(configured("").file("agents/discreet.md", agent)).await;
    app.post("/v1/memory/facts", json!({"content": "I like tea"})).await.ok();
    for (conversation, memory, agent) in [("a", false, "assistant"), ("b", true, "discreet")] {
        let request = json!({
            "message": "I live in Oslo", "conversation_id": conversation, "memory": memory, "agent": agent,
        });
        app.run(request).await.answer();
        assert!(!system_prompt(&app).contains("I like tea"));
        let sent = app.model.last();
        for tool in ["remember", "forget", "search_memory"] {
            assert!(!sent.tool_names().contains(&tool), "{tool}");
        }
        end(&app, conversation).await;
    }
    confide(&app, "c", "Hello").await;

    assert_has(system_prompt(&app), "I like tea");
    assert_eq!(facts(&app).await, ["I like tea"]);
    assert!(recalled(&app, "Oslo").await.is_empty());
}
