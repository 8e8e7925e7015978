//! Starts, follows, cancels and resumes runs.
//!
//! A running run is a task that holds a permit and a lease. However that task ends, by a panic or a
//! failed commit too, its followers get one last event and its conversation is freed. A run that
//! waits for an approval is only a row, and a log for as long as somebody follows it.

mod permits;
mod recovery;
mod start;
mod wake;

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use pooka_catalog::Catalog;
use pooka_core::event::RunStatus;
use pooka_core::ids::new_id;
use pooka_core::{Owner, Problem, Result, lock, now_millis, shorten};
use pooka_store::Store;
use pooka_store::collections::RECALL;
use pooka_store::runs::{Lease, Run};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use start::NewRun;
pub use wake::Decision;

use crate::Memory;
use crate::log::{EventLog, Follow};
use crate::turn::{Flow, Turn};
use permits::RunPermits;
use wake::Waking;

/// Renewed three times in its length, so one slow renewal loses nothing.
const LEASE: Duration = Duration::from_secs(30);

pub struct Runs {
    catalog: Arc<Catalog>,
    pub(crate) memory: Arc<Memory>,
    pub(crate) store: Store,
    node: String,
    live: Arc<Mutex<HashMap<String, Live>>>,
    /// Held from claiming a run's row until it is among the live ones.
    claiming: tokio::sync::Mutex<()>,
    permits: RunPermits,
    tasks: TaskTracker,
    stop: CancellationToken,
}

#[derive(Clone)]
pub(crate) struct Live {
    pub log: Arc<EventLog>,
    pub cancel: CancellationToken,
    /// Cancelled once nothing drives the run.
    idle: CancellationToken,
    fence: i64,
}

pub struct Started {
    pub run: Run,
    pub events: Follow,
    pub cancel: CancellationToken,
}

impl Runs {
    /// With `alone`, no other process uses the store, so every running run is a cut one.
    pub async fn open(memory: Arc<Memory>, alone: bool) -> Result<Arc<Self>> {
        let runs = Arc::new(Self {
            store: memory.catalog.store.clone(),
            catalog: memory.catalog.clone(),
            memory,
            node: new_id("node"),
            live: Arc::default(),
            claiming: Default::default(),
            permits: RunPermits::new(),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
        });
        runs.interrupt_lapsed(if alone { i64::MAX } else { now_millis() }).await?;
        if !alone {
            tokio::spawn(runs.clone().keep_leases());
        }
        Ok(runs)
    }

    pub async fn get(&self, owner: &Owner, id: &str) -> Result<Run> {
        self.store.run(owner, id).await?.ok_or_else(|| {
            Problem::new(
                404,
                "run_not_found",
                format!("you have no run `{}`; `GET /v1/runs` lists them", shorten(id, 80)),
            )
        })
    }

    /// The run's events after the one with id `after`.
    pub async fn follow(&self, run: &Run, after: u64) -> Result<Follow> {
        if let Some(live) = self.live(run) {
            return Ok(live.log.follow(after));
        }
        // It may have ended, or been woken, since the caller read it.
        let mut run = self.get(&run.owner, &run.id).await?;
        if run.status.holds_conversation() {
            let _claiming = self.claiming.lock().await;
            if let Some(live) = self.live(&run) {
                return Ok(live.log.follow(after));
            }
            run = self.get(&run.owner, &run.id).await?;
            if run.status == RunStatus::Running {
                return Err(elsewhere());
            }
            if run.status == RunStatus::Waiting {
                let live =
                    self.register(&run, EventLog::new(self.store.entries(&run).await?, run.fence));
                let events = live.log.follow(after);
                self.keep_while_followed(run, live);
                return Ok(events);
            }
        }
        let log = EventLog::new(self.store.entries(&run).await?, run.fence);
        if run.status == RunStatus::Interrupted {
            log.emit(recovery::last_event(&run));
        }
        Ok(log.follow(after))
    }

    /// Returns once the run has ended, so its conversation is free.
    pub async fn cancel(self: &Arc<Self>, run: &Run) -> Result<Run> {
        loop {
            let run = self.get(&run.owner, &run.id).await?;
            match run.status {
                RunStatus::Waiting => drop(self.wake(run, Waking::Cancel, None).await?),
                RunStatus::Running => match self.driven(&run).await {
                    Ok(live) => {
                        live.cancel.cancel();
                        live.idle.cancelled().await;
                    }
                    Err(problem) if self.get(&run.owner, &run.id).await? == run => {
                        return Err(problem);
                    }
                    Err(_) => {}
                },
                _ => return Ok(run),
            }
        }
    }

    /// Cancels what runs in one of a user's conversations, or in all.
    pub async fn cancel_all(
        self: &Arc<Self>,
        owner: &Owner,
        conversation_id: Option<&str>,
    ) -> Result<()> {
        for run in self.store.holding_runs(owner, conversation_id).await? {
            self.cancel(&run).await?;
        }
        Ok(())
    }

    /// With its messages and runs, cancelling one in progress. False when there is no such conversation.
    pub async fn delete_conversation(self: &Arc<Self>, owner: &Owner, id: &str) -> Result<bool> {
        self.cancel_all(owner, Some(id)).await?;
        let deleted = self.store.delete_conversation(owner, id).await?;
        self.memory.forget_windows(owner, Some(id));
        if let Some(recall) = self.store.collection(owner, RECALL).await? {
            self.store.purge(recall.id).await?;
        }
        Ok(deleted)
    }

    /// Deletes all that a user has said and uploaded, and all that was made from it.
    pub async fn erase(self: &Arc<Self>, user: &Owner) -> Result<()> {
        self.cancel_all(user, None).await?;
        self.memory.forget_windows(user, None);
        self.memory.knowledge.erase(user).await?;
        self.catalog.erase_workspace(user).await
    }

    /// Refuses new runs, lets the others finish for a while, and interrupts what is left.
    pub async fn drain(&self) {
        self.tasks.close();
        let _ = tokio::time::timeout(self.catalog.config().runs.drain_seconds.0, self.tasks.wait())
            .await;
        self.stop.cancel();
        self.tasks.wait().await;
    }

    async fn admit(&self) -> Result<OwnedSemaphorePermit> {
        let permit = self.permits.acquire(&self.catalog.config().runs).await?;
        if self.tasks.is_closed() {
            let problem =
                Problem::new(503, "shutting_down", "the server is stopping; try again shortly");
            return Err(problem.retry_after(Duration::from_secs(5)));
        }
        Ok(permit)
    }

    fn supervise(
        self: &Arc<Self>,
        mut turn: Turn,
        live: Live,
        permit: Option<OwnedSemaphorePermit>,
    ) {
        let (runs, run) = (self.clone(), turn.run.clone());
        // In a task of its own, so that the loop is all that a token wakes.
        let watchdog = (!run.plan.background).then(|| {
            let (live, grace) = (live.clone(), self.catalog.config().runs.grace_seconds.0);
            tokio::spawn(async move {
                live.log.abandoned(grace).await;
                live.cancel.cancel();
            })
        });
        self.tasks.spawn(async move {
            let ended =
                runs.stop.run_until_cancelled(AssertUnwindSafe(turn.drive()).catch_unwind()).await;
            drop((turn, permit));
            watchdog.inspect(|task| task.abort());
            match ended {
                Some(Ok(Ok(Flow::Parked))) => return runs.keep_while_followed(run, live),
                Some(Ok(Ok(Flow::Onward))) => {}
                _ => runs.close(&run, &live.log).await,
            }
            runs.unregister(&run);
            live.idle.cancel();
        });
    }

    /// Keeps a parked run's log for its followers, and lets them go when the server stops.
    fn keep_while_followed(&self, run: Run, live: Live) {
        live.idle.cancel();
        let (all, stop) = (self.live.clone(), self.stop.clone());
        tokio::spawn(async move {
            stop.run_until_cancelled(live.log.abandoned(Duration::from_secs(1))).await;
            let mut all = lock(&all);
            if remove(&mut all, &run) {
                live.log.set_closed(true);
            }
        });
    }

    /// Ends a run that could not end itself. Followers are told at once; the store, when it can be.
    async fn close(&self, run: &Run, log: &EventLog) {
        let mut closed = recovery::interrupt(&self.store, run, self.lease()).await;
        match &mut closed {
            Ok(Some(entries)) => log.publish(std::mem::take(entries)),
            _ => log.emit(recovery::last_event(run)),
        }
        while closed.is_err()
            && self.stop.run_until_cancelled(tokio::time::sleep(LEASE / 10)).await.is_some()
        {
            closed = recovery::interrupt(&self.store, run, self.lease()).await;
        }
    }

    async fn keep_leases(self: Arc<Self>) {
        while self.stop.run_until_cancelled(tokio::time::sleep(LEASE / 3)).await.is_some() {
            let kept = async {
                self.store.renew_leases(&self.lease()).await?;
                self.interrupt_lapsed(now_millis()).await
            };
            if let Err(problem) = kept.await {
                tracing::warn!("cannot keep the runs' leases: {problem}");
            }
        }
    }

    async fn interrupt_lapsed(&self, time: i64) -> Result<()> {
        for run in self.store.lapsed_runs(&self.node, time).await? {
            tracing::warn!(run = run.id, "the run was cut off, and is marked as interrupted");
            recovery::interrupt(&self.store, &run, self.lease()).await?;
        }
        Ok(())
    }

    fn register(&self, run: &Run, log: Arc<EventLog>) -> Live {
        let live = Live {
            log,
            cancel: CancellationToken::new(),
            idle: CancellationToken::new(),
            fence: run.fence,
        };
        lock(&self.live).insert(run.id.clone(), live.clone());
        // A parked run's log may have been closed just as the run was woken.
        live.log.set_closed(false);
        live
    }

    fn unregister(&self, run: &Run) {
        remove(&mut lock(&self.live), run);
    }

    fn live(&self, run: &Run) -> Option<Live> {
        lock(&self.live).get(&run.id).cloned()
    }

    /// A run whose row says that it is running, if it is this process that runs it.
    async fn driven(&self, run: &Run) -> Result<Live> {
        let _claiming = self.claiming.lock().await;
        self.live(run).filter(|live| live.fence >= run.fence).ok_or_else(elsewhere)
    }

    fn lease(&self) -> Lease {
        Lease { node: self.node.clone(), until: now_millis() + LEASE.as_millis() as i64 }
    }
}

/// False if the run has been woken meanwhile, and another entry has taken this one's place.
fn remove(live: &mut HashMap<String, Live>, run: &Run) -> bool {
    live.get(&run.id).is_some_and(|live| live.fence == run.fence) && live.remove(&run.id).is_some()
}

fn elsewhere() -> Problem {
    let detail = "another server process holds this run; ask that one, or try again when its lease has ended";
    Problem::new(503, "run_elsewhere", detail).retry_after(LEASE)
}
