//! Fairy's API. `docs/fairy.md` lists where it differs from the original.

mod agent_stream;
mod chat_stream;
mod chunks;
mod envelope;
mod files;
mod frames;
mod model_configs;
mod prompt;
mod request;
mod sessions;
mod skills;

use axum::Router;
use axum::middleware::{from_fn, map_response};
use axum::routing::{delete, get, post, put};

use crate::{App, to_completion};

pub fn routes() -> Router<App> {
    let serving = Router::new()
        .route("/chat/stream", post(chat_stream::chat))
        .route("/agent/chat", post(agent_stream::chat))
        .route("/agent/sessions", get(sessions::list))
        .route("/agent/sessions/{id}/messages", get(sessions::messages));
    let managing = Router::new()
        .route("/agent/model/config", post(model_configs::create))
        .route(
            "/agent/model/config/{id}",
            put(model_configs::replace).delete(model_configs::delete),
        )
        .route("/agent/model/config/models", get(model_configs::names))
        .route("/agent/model/config/config", get(model_configs::list))
        .route("/api/file/upload", post(files::upload))
        .route("/api/file/delete/{*id}", delete(files::delete))
        .route("/api/chunk/init", post(chunks::begin))
        .route("/api/chunk/upload", post(chunks::upload))
        .route("/api/chunk/status", get(chunks::status))
        .route("/api/chunk/merge", post(chunks::merge))
        .merge(skills::routes())
        .route_layer(from_fn(to_completion));
    let downloads = Router::new()
        .route("/api/file/download", get(files::download_by_query))
        .route("/api/file/download/{*id}", get(files::download_by_path))
        .route_layer(map_response(files::failure_as_not_found));
    serving.merge(managing).route_layer(map_response(envelope::wrap_failure)).merge(downloads)
}
