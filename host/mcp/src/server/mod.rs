//! Offers tools and prompts to MCP clients. Whoever calls in here has checked who is asking.

mod handler;
mod progress;

use std::sync::Arc;

use async_trait::async_trait;
use axum::body::Body;
use http::{Request, Response};
use pooka_core::tool::{Progress, ToolOutput, ToolSpec};
use pooka_core::{Problem, Result};
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;

use self::handler::Handler;

/// What one caller may use.
#[async_trait]
pub trait Offer: Send + Sync {
    async fn tools(&self) -> Result<Vec<Arc<ToolSpec>>>;

    /// Status 404 means an unknown tool. The future is dropped when the caller cancels.
    async fn call(&self, name: &str, arguments: Value, progress: Progress) -> Result<ToolOutput>;

    async fn prompts(&self) -> Result<Vec<Prompt>>;

    /// Status 404 means an unknown prompt.
    async fn prompt(&self, name: &str) -> Result<String>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    pub name: String,
    pub description: String,
}

/// Streamable HTTP with no sessions, so any node of a cluster can answer any request.
///
/// It does not check `Host`, `Origin` or the size of a body; its caller must.
#[derive(Clone)]
pub struct HttpServer {
    config: StreamableHttpServerConfig,
}

impl HttpServer {
    pub fn new() -> Self {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_max_request_body_bytes(usize::MAX)
            .disable_allowed_hosts();
        Self { config }
    }

    /// Dropping the future, or the body of the response, cancels the call.
    pub async fn handle(&self, request: Request<Body>, offer: Arc<dyn Offer>) -> Response<Body> {
        let handler = Handler { offer };
        let sessions = Arc::new(NeverSessionManager::default());
        let service =
            StreamableHttpService::new(move || Ok(handler.clone()), sessions, self.config.clone());
        service.handle(request).await.map(Body::new)
    }
}

impl Default for HttpServer {
    fn default() -> Self {
        Self::new()
    }
}

/// Serves one client on stdin and stdout, until stdin ends.
pub async fn serve_stdio(offer: Arc<dyn Offer>) -> Result<()> {
    match rmcp::serve_server(Handler { offer }, rmcp::transport::stdio()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(Problem::internal),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Problem::invalid(format!("the MCP handshake failed: {error}"))),
    }
}
