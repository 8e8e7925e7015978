//! Sends spans to an OTLP collector, from a thread of its own.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter};

use crate::variable;

/// The longest that a collector which is down can delay the exit.
const FLUSH: Duration = Duration::from_secs(3);

pub(crate) static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// Dropping it sends the spans that are left, and blocks meanwhile.
pub struct Traces(SdkTracerProvider);

impl Traces {
    /// `None` unless the environment names a collector. Call it off the async runtime, with a rustls
    /// provider installed.
    pub fn start() -> io::Result<Option<Self>> {
        let is = |name: &str, value: &str| {
            variable(name).is_some_and(|given| given.eq_ignore_ascii_case(value))
        };
        if setting("ENDPOINT").is_none()
            || is("OTEL_SDK_DISABLED", "true")
            || is("OTEL_TRACES_EXPORTER", "none")
        {
            return Ok(None);
        }
        if let Some(protocol) = setting("PROTOCOL").filter(|it| it != "http/protobuf") {
            return Err(io::Error::other(format!(
                "traces cannot be sent as `{protocol}`; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to \
                 `http/protobuf`, and name the collector's HTTP port, usually 4318"
            )));
        }
        // The library's own error would quote the URL, which may hold a password.
        let otlp = opentelemetry_otlp::SpanExporter::builder().with_http().build();
        let has_scheme = setting("ENDPOINT")
            .is_some_and(|url| url.starts_with("http://") || url.starts_with("https://"));
        let otlp = otlp.ok().filter(|_| has_scheme).ok_or_else(|| {
            io::Error::other(
                "the OTEL_EXPORTER_OTLP_* variables cannot be used; give an endpoint such as \
                 `http://localhost:4318`, and no compression",
            )
        })?;
        let provider = SdkTracerProvider::builder()
            .with_resource(resource())
            .with_batch_exporter(Exporter { otlp, is_failing: AtomicBool::new(false) })
            .build();
        TRACER.get_or_init(|| provider.tracer("pooka"));
        Ok(Some(Self(provider)))
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown_with_timeout(FLUSH) {
            tracing::warn!("the last traces were not sent: {error}");
        }
    }
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn resource() -> Resource {
    let detected = Resource::builder().build().get(&Key::new("service.name"));
    let name = detected.filter(|name| !name.as_str().starts_with("unknown_service"));
    Resource::builder()
        .with_service_name(name.unwrap_or_else(|| "pooka".into()))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .build()
}

/// Says once for each outage that spans are being lost, which the library does not.
#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Exporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.otlp.export(batch).await;
        match (&sent, self.is_failing.swap(sent.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => tracing::warn!("traces are not reaching the collector: {error}"),
            (Ok(()), true) => tracing::info!("traces reach the collector again"),
            _ => {}
        }
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
