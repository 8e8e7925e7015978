//! Whose rows each kind of caller reaches.

use reqwest::Method;

use super::client::*;
use crate::support::*;

async fn start() -> App {
    let app = App::start().await;
    app.model.always(|_| say("Hello."));
    app.configure(&format!("[policy.private_origins]\n'{}' = ['*']", app.model.origin)).await;
    app
}

/// Gives `ada` one of everything, and returns her file's id and her config's path.
async fn furnish(app: &App, api: &Api) -> (String, String) {
    let file = uploaded(api, "diary.txt", "Private words.").await;
    let asked =
        json!({"userId": "ada", "sessionId": "s", "message": "hi", "files": [{"fileId": file}]});
    assert_has(agent(api, asked).await.raw, "[DONE]");
    message(api.post(CONFIGS, config(app, "ada", "hers")).await, 200);
    data(publish(api, &[("userId", "ada")], "diary").await);
    data(begin(api, "ada", "a.txt").await);
    data(send_part(api, "ada", "0", "hell").await);
    (file, format!("{CONFIGS}/{}", configs(api, "ada").await[0]["id"]))
}

/// Tries ada's ids as the user `name`, who is someone else.
async fn finds_nothing(app: &App, api: &Api, name: &str, file: &str, config_path: &str) {
    assert_eq!(data(api.get("/agent/sessions/s/messages").await), json!([]));
    for list in ["/agent/sessions", "/skill/mine", "/agent/model/config/config"] {
        assert_eq!(data(api.get(&format!("{list}?userId={name}")).await), json!([]), "{list}");
    }

    assert_eq!(download(api, file).await, (404, json!("")));
    message(api.delete(&format!("/api/file/delete/{file}")).await, 500);
    let attaching = json!({"userId": name, "message": "hi", "files": [{"fileId": file}]});
    assert_eq!(chat(api, attaching).await.names(), ["error"]);

    message(api.put(config_path, config(app, name, "hers")).await, 404);
    message(api.delete(config_path).await, 404);
    let borrowing = json!({"userId": name, "message": "hi", "modelName": "hers"});
    assert_eq!(agent(api, borrowing).await.names(), ["agent_error"]);

    let status = format!("/api/chunk/status?userId={name}&fileMd5={HELLO_WORLD_MD5}");
    message(api.get(&status).await, 500);
    message(send_part(api, name, "0", "XXXX").await, 500);
    assert_eq!(data(merge(api, name).await)["fileName"], Value::Null);

    for path in ["mine/diary", "ada/diary", "default%2Fada/diary", "default%2Fada/diary/download"] {
        message(api.get(&format!("/skill/{path}")).await, 404);
    }
    assert_eq!(data(api.get("/skill/explore").await)["total"], 0);
    let shared = json!({"userId": name, "visibility": "public"});
    message(api.patch("/skill/diary/visibility", shared).await, 404);
    message(form(api, Method::PUT, "/skill/diary", &[("userId", name)], &[]).await, 404);
    message(api.delete(&format!("/skill/diary?userId={name}")).await, 404);
}

#[tokio::test]
async fn a_user_key_neither_sees_nor_changes_what_is_anothers() {
    let app = start().await;
    let (ada, bo) = (app.key("user --user ada").await, app.key("user --user bo").await);
    let (file, config_path) = furnish(&app, &ada).await;
    app.get("/agent/sessions?userId=ada").await.problem(401, "key_required");
    app.with_key("wrong").post("/agent/chat", json!({})).await.problem(401, "invalid_key");

    finds_nothing(&app, &bo, "bo", &file, &config_path).await;

    for path in [
        "/agent/sessions",
        "/agent/sessions/s/messages",
        "/agent/model/config/models",
        "/agent/model/config/config",
        "/api/chunk/status",
        "/skill/mine",
        "/skill/mine/diary",
        "/skill/ada/diary/download",
    ] {
        message(bo.get(&format!("{path}?userId=ada")).await, 403);
    }
    for path in [config_path.clone(), format!("/api/file/delete/{file}"), "/skill/diary".into()] {
        message(bo.delete(&format!("{path}?userId=ada")).await, 403);
    }
    for path in ["/chat/stream", "/agent/chat", CONFIGS, "/api/chunk/init", "/api/chunk/merge"] {
        message(bo.post(path, json!({"userId": "ada"})).await, 403);
    }
    message(bo.put(&config_path, config(&app, "ada", "hers")).await, 403);
    message(bo.patch("/skill/diary/visibility", json!({"userId": "ada"})).await, 403);
    message(send_part(&bo, "ada", "0", "XXXX").await, 403);
    message(publish(&bo, &[("userId", "ada")], "planted").await, 403);
    assert_eq!(download(&bo, &format!("{file}&userId=ada")).await.0, 404);
    agent(&bo, json!({"userId": "bo", "sessionId": "s", "message": "Mine"})).await;

    let messages = data(ada.get("/agent/sessions/s/messages").await);
    assert_eq!(column(&messages, "content"), ["hi", "Hello."]);
    assert_eq!(download(&ada, &file).await.0, 200);
    assert_eq!(column(&configs(&ada, "ada").await, "modelName"), ["hers"]);
    assert_eq!(data(ada.get("/skill/mine/diary").await)["visibility"], "private");
}

#[tokio::test]
async fn a_service_key_finds_a_row_in_its_own_namespace_and_never_guesses_between_users() {
    let app = start().await;
    let home = app.key("service --name home --namespace default").await;
    // Its name starts the other's, so a match on a mere prefix would cross over.
    let stranger = app.key("service --name stranger --namespace def").await;
    let (file, config_path) = furnish(&app, &home).await;

    finds_nothing(&app, &stranger, "ada", &file, &config_path).await;

    assert_eq!(data(home.get("/agent/sessions/s/messages").await)[0]["content"], "hi");
    agent(&home, json!({"userId": "bo", "sessionId": "s", "message": "Mine"})).await;
    assert_has(message(home.get("/agent/sessions/s/messages").await, 400), "add `userId`");
    assert_eq!(data(home.get("/agent/sessions/s/messages?userId=bo").await)[0]["content"], "Mine");

    assert_eq!(download(&home, &format!("{file}&userId=bo")).await.0, 404);
    assert_eq!(download(&home, &file).await.0, 200);
    message(home.delete(&format!("{config_path}?userId=bo")).await, 404);
    message(home.delete(&config_path).await, 200);
}
