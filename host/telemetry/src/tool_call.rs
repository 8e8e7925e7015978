//! Measures one tool call.

use std::time::Instant;

use opentelemetry::trace::SpanKind;
use pooka_core::Owner;
use pooka_core::tool::ToolOutput;

use crate::Scope;
use crate::labels::TOOLS;
use crate::metrics::METRICS;
use crate::span::Span;

/// `owner` is the tool's, not the caller.
pub async fn tool_call(
    owner: &Owner,
    name: &str,
    call: impl Future<Output = ToolOutput>,
) -> ToolOutput {
    let scope = Scope::current();
    let mut span = Span::start(&scope, SpanKind::Internal, "execute_tool", name);
    span.text("gen_ai.tool.name", name);
    if let Some(id) = scope.ids().tool_call {
        span.text("gen_ai.tool.call.id", &id);
    }
    let tool = TOOLS.of_owned(owner, name);
    let mut measure = Measure { tool, began: Instant::now(), outcome: "cancelled", span };
    let output = measure.span.around(scope).over(call).await;
    measure.returned(&output);
    output
}

/// Recorded when it is dropped, since that is how a call is cancelled.
struct Measure {
    tool: &'static str,
    began: Instant,
    outcome: &'static str,
    span: Span,
}

impl Measure {
    fn returned(&mut self, output: &ToolOutput) {
        self.outcome = if output.is_error { "error" } else { "ok" };
        if output.is_error {
            self.span.fail("tool_error");
        }
    }
}

impl Drop for Measure {
    fn drop(&mut self) {
        let labels = [("tool", self.tool), ("outcome", self.outcome)];
        METRICS.tool_calls.get_or_create(&labels).observe(self.began.elapsed().as_secs_f64());
    }
}
