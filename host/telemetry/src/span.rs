//! A span under the GenAI semantic conventions. With no collector it is empty, and does nothing.

use opentelemetry::trace::{Span as _, SpanBuilder, SpanKind, Status, TraceContextExt};
use opentelemetry::{KeyValue, Value};
use pooka_core::shorten;

use crate::Scope;
use crate::traces::TRACER;

/// Clients and providers choose some of the names and ids.
const MAX_CHARACTERS: usize = 256;

/// It ends when it is dropped.
pub struct Span(Option<Box<opentelemetry_sdk::trace::Span>>);

impl Span {
    pub fn start(parent: &Scope, kind: SpanKind, operation: &'static str, subject: &str) -> Self {
        let Some(tracer) = TRACER.get() else { return Self(None) };
        let name = format!("{operation} {}", shorten(subject, MAX_CHARACTERS));
        let builder = SpanBuilder::from_name(name)
            .with_kind(kind)
            .with_attributes([KeyValue::new("gen_ai.operation.name", operation)]);
        let mut span = Self(Some(Box::new(builder.start_with_context(tracer, &parent.0))));
        if let Some(request) = parent.ids().request {
            span.text("pooka.request.id", &request);
        }
        span
    }

    /// `scope`, with this span as the parent of those that begin in it.
    pub fn around(&self, scope: Scope) -> Scope {
        match &self.0 {
            Some(span) => Scope(scope.0.with_remote_span_context(span.span_context().clone())),
            None => scope,
        }
    }

    pub fn set(&mut self, key: &'static str, value: impl FnOnce() -> Value) {
        if let Some(span) = &mut self.0 {
            span.set_attribute(KeyValue::new(key, value()));
        }
    }

    pub fn text(&mut self, key: &'static str, text: &str) {
        self.set(key, || shorten(text, MAX_CHARACTERS).into_owned().into());
    }

    pub fn count(&mut self, key: &'static str, count: u64) {
        self.set(key, || Value::I64(i64::try_from(count).unwrap_or(i64::MAX)));
    }

    pub fn fail(&mut self, code: &str) {
        self.text("error.type", code);
        if let Some(span) = &mut self.0 {
            span.set_status(Status::error(code.to_owned()));
        }
    }
}
