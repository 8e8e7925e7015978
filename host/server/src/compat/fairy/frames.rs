//! Streams a run as server-sent events, framed the way Spring frames them.

use axum::response::Response;
use pooka_agent::Started;
use pooka_core::event::Event;
use pooka_core::{Problem, Result};

use crate::events::Events;
use crate::{App, sse};

pub const DONE: &str = "[DONE]";

#[derive(Default)]
pub struct Frames {
    unsent: String,
    last_id: u64,
}

impl Frames {
    /// `data` must hold no carriage return, which a client would take for the end of a line.
    pub fn event(&mut self, name: &str, data: &str) {
        self.last_id += 1;
        self.unsent += &format!("id:{}\nevent:{name}\n", self.last_id);
        self.data_lines(data);
        self.unsent += "retry:3000\n\n";
    }

    pub fn unnamed(&mut self, data: &str) {
        self.data_lines(data);
        self.unsent.push('\n');
    }

    fn data_lines(&mut self, data: &str) {
        for line in data.split('\n') {
            // A client drops one space after the colon, so a line that starts with one gets a spare.
            let field = if line.starts_with(' ') { "data: " } else { "data:" };
            self.unsent.extend([field, line, "\n"]);
        }
    }
}

/// A run that could not start is told as one that failed. A client that leaves cancels its run,
/// since it has no way to come back to it.
pub fn stream(
    app: &App,
    started: Result<Started>,
    mut translate: impl FnMut(Event, &mut Frames) + Send + 'static,
) -> Response {
    let started = started.map(|started| (Events::of(started.events), started.cancel.drop_guard()));
    let body = async_stream::stream! {
        let mut frames = Frames::default();
        match started {
            Ok((mut events, _cancel_on_drop)) => {
                while let Some(batch) = events.next().await {
                    for event in batch {
                        translate(event, &mut frames);
                    }
                    if !frames.unsent.is_empty() {
                        yield std::mem::take(&mut frames.unsent).into_bytes();
                    }
                }
            }
            Err(error) => {
                translate(Event::RunFailed { error }, &mut frames);
                yield frames.unsent.into_bytes();
            }
        }
    };
    sse::response(app, body)
}

/// Clients know overload by its prefix.
pub fn error_text(problem: &Problem) -> String {
    let prefix = if problem.status == 429 { "429: " } else { "" };
    format!("{prefix}{}", problem.detail.replace('\r', ""))
}
