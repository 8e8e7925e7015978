//! A run's events: written by the run alone, and read by any number of clients at their own pace.
//!
//! A reader is only a position in the log, so a slow one costs no memory and delays nobody. An event
//! that vouches for a commit is staged, and published only once the commit is durable.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pooka_core::event::{DeltaKind, Entry, Event};
use pooka_core::lock;
use tokio::sync::watch;

/// Each holder of a run numbers its events from a new multiple of this, so an id that was lost in a
/// crash is never used again.
const IDS_PER_FENCE: u64 = 1_000_000_000;

const MAX_BATCH: usize = 512;

pub struct EventLog {
    state: Mutex<State>,
    grew: watch::Sender<()>,
    follows: AtomicU64,
}

struct State {
    entries: Vec<Entry>,
    committed: usize,
    next_id: u64,
    /// Its readers are to stop, although the run has not ended.
    is_closed: bool,
}

impl EventLog {
    pub fn new(committed: Vec<Entry>, fence: i64) -> Arc<Self> {
        let last = committed.last().map_or(0, Entry::last_id).max(fence as u64 * IDS_PER_FENCE);
        let state = State {
            committed: committed.len(),
            entries: committed,
            next_id: last + 1,
            is_closed: false,
        };
        Arc::new(Self {
            state: Mutex::new(state),
            grew: Default::default(),
            follows: AtomicU64::new(0),
        })
    }

    pub fn emit(&self, event: Event) {
        let mut state = lock(&self.state);
        let id = state.next_id;
        state.entries.push(Entry::Event { id, event });
        state.next_id += 1;
        drop(state);
        self.grew.send_replace(());
    }

    pub fn emit_delta(&self, kind: DeltaKind, more: &str) {
        let mut state = lock(&self.state);
        let (id, committed) = (state.next_id, state.committed);
        match state.entries[committed..].last_mut() {
            Some(Entry::Deltas { kind: open, text, ends, .. }) if *open == kind => {
                text.push_str(more);
                ends.push(text.len() as u32);
            }
            _ => state.entries.push(Entry::Deltas {
                id,
                kind,
                text: more.into(),
                ends: vec![more.len() as u32],
            }),
        }
        state.next_id += 1;
        drop(state);
        self.grew.send_replace(());
    }

    /// What a commit must store: all that is not yet committed, then `events`.
    pub fn stage(&self, events: Vec<Event>) -> Vec<Entry> {
        let state = lock(&self.state);
        let staged =
            events.into_iter().zip(state.next_id..).map(|(event, id)| Entry::Event { id, event });
        state.entries[state.committed..].iter().cloned().chain(staged).collect()
    }

    /// Marks everything so far as committed, and publishes those of `entries` that are new.
    pub fn publish(&self, entries: Vec<Entry>) {
        let mut state = lock(&self.state);
        let next_id = state.next_id;
        state.entries.extend(entries.into_iter().filter(|entry| entry.first_id() >= next_id));
        state.committed = state.entries.len();
        state.next_id = state.entries.last().map_or(0, |last| last.last_id() + 1).max(next_id);
        drop(state);
        self.grew.send_replace(());
    }

    pub fn set_closed(&self, is_closed: bool) {
        lock(&self.state).is_closed = is_closed;
        self.grew.send_replace(());
    }

    pub fn last_id(&self) -> u64 {
        lock(&self.state).entries.last().map_or(0, Entry::last_id)
    }

    /// All but the deltas, in order.
    pub fn each_event(&self, mut visit: impl FnMut(&Event)) {
        for entry in &lock(&self.state).entries {
            if let Entry::Event { event, .. } = entry {
                visit(event);
            }
        }
    }

    /// Reads on from the event with id `after`, or from the start if that is 0.
    pub fn follow(self: &Arc<Self>, after: u64) -> Follow {
        self.follows.fetch_add(1, Ordering::Relaxed);
        let holds = |entry: &Entry| (entry.first_id()..=entry.last_id()).contains(&after);
        let lost = after != 0 && !lock(&self.state).entries.iter().any(holds);
        Follow { log: self.clone(), grew: self.grew.subscribe(), after, lost }
    }

    /// Returns once nobody has followed for a whole `grace`.
    pub async fn abandoned(&self, grace: Duration) {
        loop {
            self.grew.closed().await;
            let follows = self.follows.load(Ordering::Relaxed);
            tokio::time::sleep(grace).await;
            if follows == self.follows.load(Ordering::Relaxed) {
                return;
            }
        }
    }
}

pub struct Follow {
    log: Arc<EventLog>,
    grew: watch::Receiver<()>,
    after: u64,
    /// The client's last event is not in the log.
    lost: bool,
}

impl Follow {
    /// The next events with their ids, or `None` after the run's last. Safe to cancel.
    pub async fn next(&mut self) -> Option<Vec<(u64, Event)>> {
        if std::mem::take(&mut self.lost) {
            self.after = 0;
            return Some(vec![(0, Event::Reset)]);
        }
        loop {
            self.grew.mark_unchanged();
            {
                let state = lock(&self.log.state);
                let unread = &state.entries
                    [state.entries.partition_point(|it| it.last_id() <= self.after)..];
                let batch: Vec<_> = unread
                    .iter()
                    .flat_map(|it| it.events_after(self.after))
                    .take(MAX_BATCH)
                    .collect();
                if let Some((id, _)) = batch.last() {
                    self.after = *id;
                    return Some(batch);
                }
                if state.is_closed
                    || matches!(state.entries.last(), Some(Entry::Event { event, .. }) if event.is_last())
                {
                    return None;
                }
            }
            self.grew.changed().await.ok()?;
        }
    }
}
