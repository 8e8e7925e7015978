//! The envelope around every JSON answer. A failure goes in it too, under HTTP 200.

use axum::Json;
use axum::response::{IntoResponse, Response};
use pooka_core::{Problem, now_millis};
use serde::Serialize;
use serde_json::Value;

use crate::error::ApiResult;
use crate::extract::time;

pub type Reply = ApiResult<Json<Envelope>>;

#[derive(Serialize)]
pub struct Envelope {
    code: u16,
    message: String,
    data: Value,
    timestamp: i64,
}

fn envelope(code: u16, message: &str, data: Value) -> Json<Envelope> {
    Json(Envelope { code, message: message.into(), data, timestamp: now_millis() })
}

pub fn data(data: impl Into<Value>) -> Reply {
    Ok(envelope(200, "操作成功", data.into()))
}

pub fn done(message: &str) -> Reply {
    Ok(envelope(200, message, Value::Null))
}

/// Fairy has fewer codes than HTTP has statuses.
pub async fn wrap_failure(response: Response) -> Response {
    let Some(problem) = response.extensions().get::<Problem>() else { return response };
    let code = match problem.status {
        known @ (401 | 403 | 404 | 429) => known,
        400..500 => 400,
        _ => 500,
    };
    envelope(code, &problem.detail, Value::Null).into_response()
}

/// Fairy's file routes give code 500 even when the fault is the client's.
pub fn file_failure(cause: impl ToString) -> Problem {
    Problem::new(500, "file_failure", cause.to_string())
}

/// Fairy writes no zone. Ours is UTC.
pub fn date_time(millis: i64) -> String {
    time(millis).strftime("%Y-%m-%dT%H:%M:%S").to_string()
}
