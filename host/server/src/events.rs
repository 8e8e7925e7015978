//! A run's events, for formats that can neither take text back nor be picked up again.

use pooka_agent::Follow;
use pooka_core::Problem;
use pooka_core::event::Event;

/// They always end in a last event, so that a cut answer is never taken for a whole one.
pub struct Events(Option<Follow>);

impl Events {
    pub fn of(events: Follow) -> Self {
        Self(Some(events))
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Option<Vec<Event>> {
        let batch = self.0.as_mut()?.next().await.unwrap_or_default();
        let mut events: Vec<_> = batch.into_iter().map(|(_, event)| event).collect();
        if matches!(events[..], [] | [Event::Reset]) {
            let error = Problem::new(
                503,
                "interrupted",
                "the answer was cut off, as a server stopped; ask again",
            );
            events = vec![Event::RunFailed { error }];
        }
        if events.last().is_some_and(Event::is_last) {
            self.0 = None;
        }
        Some(events)
    }
}
