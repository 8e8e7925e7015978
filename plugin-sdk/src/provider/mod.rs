//! Adapters for model providers: a request into bytes, and bytes into deltas.
//!
//! The host owns the socket and the key. `wit/provider.wit` documents each type.

mod build;
mod options;

pub use crate::glue::provider_export::{
    BatchLimits, Chat, Content, Credential, Delta, Description, Embedding, Failure, FailureKind,
    FinishReason, Headers, HttpRequest, Message, Model, ModelKind, Part, Replay, ReplayTarget,
    Request, Role, Sample, Task, ToolArguments, ToolCall, ToolCallStart, ToolDefinition,
    ToolResult, Usage,
};
pub use options::Options;

/// One provider's wire format. Name the type in [`plugin!`](crate::plugin).
pub trait Provider {
    type Decoder: Decoder;

    fn describe() -> Description;

    /// Gives the HTTP request, and the decoder that will read its response.
    fn encode(request: Request) -> Result<(HttpRequest, Self::Decoder), Failure>;

    /// Exchanges on which a new version of this adapter is rehearsed before it serves.
    fn samples() -> Vec<Sample> {
        Vec::new()
    }
}

/// Reads one response. A whole reply includes a [`Delta::Finish`]; a [`Delta::Failure`] ends it.
pub trait Decoder: 'static {
    /// Header names are in lower case.
    fn start(&mut self, status: u16, headers: &[(String, String)]);

    /// `bytes` may end anywhere; [`crate::sse::Parser`] copes with that.
    fn feed(&mut self, bytes: &[u8], deltas: &mut Vec<Delta>);

    /// The response has ended.
    fn finish(&mut self, deltas: &mut Vec<Delta>);
}
