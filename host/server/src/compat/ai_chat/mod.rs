//! ai_chat's API: a WebSocket for each session, and a few routes about agents.

mod agents;
mod commands;
mod frames;
mod socket;
mod translate;

use axum::extract::Request;
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;

use crate::App;
use crate::access::ServiceListener;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(root))
        .route("/agent/info", get(agents::info))
        .route("/agent/stats", get(agents::stats))
        .route("/agent/switch/{session_id}", post(agents::switch))
        .route("/ws/{session_id}", get(socket::open))
}

async fn root(request: Request) -> Response {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let wants_html = accepted.is_some_and(|types| types.contains("text/html"));
    let has_console = request.extensions().get::<ServiceListener>().is_none();
    let vary = [(header::VARY, "accept")];
    if wants_html && has_console {
        return (vary, Redirect::temporary("/console/")).into_response();
    }
    let greeting = json!({"message": "AI Chat API is running", "version": "1.2.0 - Modular"});
    (vary, Json(greeting)).into_response()
}
