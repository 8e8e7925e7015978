//! Users' own models.

use super::client::*;
use crate::support::app::PROVIDER_KEY;
use crate::support::*;

async fn key_sent_for(app: &App, user: &str, model: &str) -> String {
    let stream = agent(app, json!({"userId": user, "message": "hi", "modelName": model})).await;
    assert_has(stream.raw, "[DONE]");
    app.model.last().header("authorization").replace("Bearer ", "")
}

#[tokio::test]
async fn a_config_is_added_used_renamed_and_deleted_and_its_key_is_never_shown() {
    let app = App::start().await;
    app.model.always(|_| say("Hello."));
    let mut mine = config(&app, "ada", "mine");
    mine["parameters"] = json!({"temperature": 0.5, "maxTokens": 99, "topP": null});
    assert_eq!(message(app.post(CONFIGS, mine.clone()).await, 200), "模型配置新增成功");
    assert_has(message(app.post(CONFIGS, mine).await, 400), "already");

    let mut row = configs(&app, "ada").await[0].take();
    assert_eq!(
        keys(&row),
        "id userId modelName provider apiKeyMasked baseUrl isEnabled parameters createdAt updatedAt"
    );
    assert!(row["id"].as_u64().unwrap() < 1 << 53);
    assert_eq!((&row["apiKeyMasked"], &row["isEnabled"]), (&json!("****4321"), &json!(1)));
    assert_eq!(row["parameters"]["maxTokens"], 99);
    assert_eq!(key_sent_for(&app, "ada", "mine").await, "sk-a-users-secret-4321");
    let sent = app.model.last();
    assert_eq!((&*sent.target, &sent.body["temperature"]), ("/v1/chat/completions", &json!(0.5)));

    let first_path = format!("{CONFIGS}/{}", row["id"]);
    row["apiKey"] = json!("****0000");
    assert_has(message(app.put(&first_path, row.clone()).await, 400), "mask");
    row["apiKey"] = json!("****4321");
    row["modelName"] = json!("renamed");
    assert_eq!(message(app.put(&first_path, row.clone()).await, 200), "模型配置更新成功");
    assert_eq!(data(app.get(&format!("{CONFIGS}/models?userId=ada")).await), json!(["renamed"]));
    assert_eq!(key_sent_for(&app, "ada", "renamed").await, "sk-a-users-secret-4321");
    message(app.put(&first_path, row).await, 404);

    let mut row = configs(&app, "ada").await[0].take();
    let path = format!("{CONFIGS}/{}", row["id"]);
    row["isEnabled"] = json!(0);
    message(app.put(&path, row).await, 200);
    let asked = json!({"userId": "ada", "message": "hi", "modelName": "renamed"});
    assert_has(agent(&app, asked).await.content("agent_error"), "disabled");

    message(app.post(CONFIGS, config(&app, "ada", "other")).await, 200);
    message(app.put(&path, config(&app, "ada", "other")).await, 400);
    assert_eq!(message(app.delete(&path).await, 200), "模型配置已删除");
    message(app.delete(&path).await, 404);
    assert_eq!(column(&configs(&app, "ada").await, "modelName"), ["other"]);
    assert!(!app.log().contains("users-secret") && !app.stored_bytes().contains("users-secret"));
}

#[tokio::test]
async fn a_config_may_shadow_a_server_model_for_its_user_alone() {
    let app = App::start().await;
    app.model.always(|_| say("Hello."));
    message(app.post(CONFIGS, config(&app, "ada", "scripted")).await, 200);
    assert_eq!(key_sent_for(&app, "ada", "scripted").await, "sk-a-users-secret-4321");
    assert_eq!(key_sent_for(&app, "bo", "scripted").await, PROVIDER_KEY);
    app.post("/v1/model-configs?user_id=bo", json!({"name": "scripted"}))
        .await
        .problem(409, "name_clash");
}
