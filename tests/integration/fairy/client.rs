//! What a Fairy client does: opens envelopes, reads streams as the SSE standard says, and sends forms.

use reqwest::Method;
use reqwest::multipart::{Form, Part};

use crate::support::app::Answer;
use crate::support::*;

pub const CONFIGS: &str = "/agent/model/config";
pub const HELLO_WORLD_MD5: &str = "5eb63bbbe01eeed093cb22bb8f5acdc3";

#[track_caller]
fn opened(answer: Answer, code: u16) -> Value {
    assert_eq!((answer.status, &answer.body["code"]), (200, &json!(code)), "{}", answer.body);
    assert_eq!(keys(&answer.body), "code message data timestamp");
    answer.body
}

#[track_caller]
pub fn data(answer: Answer) -> Value {
    let mut envelope = opened(answer, 200);
    assert_eq!(envelope["message"], "操作成功");
    envelope["data"].take()
}

/// The message of an envelope with this code and no data.
#[track_caller]
pub fn message(answer: Answer, code: u16) -> String {
    let envelope = opened(answer, code);
    assert_eq!(envelope["data"], Value::Null);
    envelope["message"].as_str().unwrap().into()
}

pub fn keys(object: &Value) -> String {
    object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

pub struct Stream {
    pub raw: String,
    /// Each event's name and data.
    pub events: Vec<(String, String)>,
}

impl Stream {
    pub async fn of(api: &Api, path: &str, body: Value) -> Self {
        let response = api.request(Method::POST, path).json(&body).send().await.unwrap();
        let kind = response.headers()["content-type"].to_str().unwrap().to_owned();
        let raw = response.text().await.unwrap();
        assert!(kind.starts_with("text/event-stream") && !raw.contains('\r'), "{raw:?}");
        let (mut events, mut name, mut lines) = (Vec::new(), "", Vec::new());
        for line in raw.lines() {
            match line.split_once(':') {
                Some(("event", value)) => name = value,
                Some(("data", value)) => lines.push(value.strip_prefix(' ').unwrap_or(value)),
                None if !lines.is_empty() => {
                    events.push((name.to_owned(), lines.join("\n")));
                    (name, lines) = ("", Vec::new());
                }
                _ => {}
            }
        }
        Self { raw, events }
    }

    pub fn names(&self) -> Vec<&str> {
        self.events.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn text(&self, name: &str) -> String {
        self.events.iter().filter(|it| it.0 == name).map(|it| it.1.as_str()).collect()
    }

    pub fn json(&self, name: &str) -> Value {
        let named = self.events.iter().filter(|it| it.0 == name);
        named.map(|it| serde_json::from_str::<Value>(&it.1).unwrap()).collect()
    }

    pub fn content(&self, name: &str) -> String {
        column(&self.json(name), "content").concat()
    }
}

pub async fn chat(api: &Api, body: Value) -> Stream {
    Stream::of(api, "/chat/stream", body).await
}

pub async fn agent(api: &Api, body: Value) -> Stream {
    Stream::of(api, "/agent/chat", body).await
}

pub async fn form(
    api: &Api,
    method: Method,
    path: &str,
    fields: &[(&str, &str)],
    files: &[(&str, &[u8])],
) -> Answer {
    let form = files.iter().fold(Form::new(), |form, (name, bytes)| {
        form.part("file", Part::bytes(bytes.to_vec()).file_name(name.to_string()))
    });
    let form = fields
        .iter()
        .fold(form, |form, (name, value)| form.text(name.to_string(), value.to_string()));
    Answer::of(api.request(method, path).multipart(form)).await
}

pub async fn upload(api: &Api, name: &str, text: &str) -> Answer {
    form(api, Method::POST, "/api/file/upload", &[], &[(name, text.as_bytes())]).await
}

/// Gives the file's id.
pub async fn uploaded(api: &Api, name: &str, text: &str) -> String {
    data(upload(api, name, text).await)["fileName"].as_str().unwrap().into()
}

pub async fn download(api: &Api, id: &str) -> (u16, Value) {
    let answer = api.get(&format!("/api/file/download?fileId={id}")).await;
    (answer.status, answer.body)
}

/// Begins an upload of `hello world` in three parts.
pub async fn begin(api: &Api, user: &str, name: &str) -> Answer {
    let body = json!({
        "userId": user, "fileName": name, "fileMd5": HELLO_WORLD_MD5,
        "fileSize": 11, "totalChunks": 3, "chunkSize": 4,
    });
    api.post("/api/chunk/init", body).await
}

pub async fn send_part(api: &Api, user: &str, index: &str, text: &str) -> Answer {
    let fields = [("userId", user), ("fileMd5", HELLO_WORLD_MD5), ("chunkIndex", index)];
    form(api, Method::POST, "/api/chunk/upload", &fields, &[("blob", text.as_bytes())]).await
}

pub async fn merge(api: &Api, user: &str) -> Answer {
    api.post("/api/chunk/merge", json!({"userId": user, "fileMd5": HELLO_WORLD_MD5})).await
}

pub async fn publish(api: &Api, fields: &[(&str, &str)], name: &str) -> Answer {
    let skill = skill_file(name, "First words.");
    let files: [(&str, &[u8]); 2] = [("SKILL.md", &skill), ("notes.txt", b"A")];
    form(api, Method::POST, "/skill/publish", fields, &files).await
}

pub fn config(app: &App, user: &str, name: &str) -> Value {
    json!({
        "userId": user, "modelName": name, "provider": "OpenAI", "isEnabled": 1,
        "apiKey": "sk-a-users-secret-4321", "baseUrl": app.model.origin,
    })
}

pub async fn configs(api: &Api, user: &str) -> Value {
    data(api.get(&format!("{CONFIGS}/config?userId={user}")).await)
}
