//! Starts, follows, cancels and resumes runs.
//!
//! A run is a task that holds a permit and a lease. However that task ends, by a panic or a failed
//! commit too, its followers get one last event and its conversation is freed.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use pooka_catalog::models::Purpose;
use pooka_catalog::{Catalog, View};
use pooka_core::event::{Event, RunStatus};
use pooka_core::ids::{check_id, new_id};
use pooka_core::message::Message;
use pooka_core::model::{Model, Options};
use pooka_core::{Owner, Problem, Result, lock, now_millis, shorten};
use pooka_models::{Models, Routed};
use pooka_store::Store;
use pooka_store::conversations::MessageWindow;
use pooka_store::runs::{Idempotency, Lease, Outcome, Plan, Run, RunFilter, Step};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::log::{EventLog, Follow};
use crate::permits::RunPermits;
use crate::turn::Turn;
use crate::{Toolbox, agents, recovery};

/// Renewed three times in its length, so one slow renewal loses nothing.
const LEASE: Duration = Duration::from_secs(30);

pub struct Runs {
    catalog: Arc<Catalog>,
    models: Arc<Models>,
    store: Store,
    node: String,
    live: Mutex<HashMap<String, Live>>,
    permits: RunPermits,
    tasks: TaskTracker,
    stop: CancellationToken,
}

#[derive(Clone)]
struct Live {
    log: Arc<EventLog>,
    cancel: CancellationToken,
}

#[derive(Default)]
pub struct NewRun {
    /// The user's message comes last. Any before it are history that the client brings.
    pub messages: Vec<Message>,
    pub conversation_id: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub options: Options,
    pub max_iterations: Option<u32>,
    pub stream_reasoning: Option<bool>,
    pub background: bool,
    pub idempotency: Option<Idempotency>,
}

pub struct Started {
    pub run: Run,
    pub events: Follow,
    pub cancel: CancellationToken,
}

impl Runs {
    /// With `alone`, no other process uses the store, so every running run is a cut one.
    pub async fn open(
        catalog: Arc<Catalog>,
        models: Arc<Models>,
        alone: bool,
    ) -> Result<Arc<Self>> {
        let runs = Arc::new(Self {
            store: catalog.store.clone(),
            catalog,
            models,
            node: new_id("node"),
            live: Mutex::default(),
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

    /// A repeated idempotency key gives the run that it first started.
    pub async fn start(
        self: &Arc<Self>,
        owner: &Owner,
        new: NewRun,
        after: u64,
    ) -> Result<Started> {
        if let Some(earlier) = self.repeated(owner, new.idempotency.as_ref(), after).await? {
            return Ok(earlier);
        }
        new.conversation_id.as_deref().map(|id| check_id("conversation_id", id)).transpose()?;
        pooka_models::check_request_options(&new.options)?;
        let view = self.catalog.view(owner).await?;
        let model = self.models.route(&view, new.model.as_deref(), Purpose::Agent)?;
        let settings = &view.config().runs;
        let plan = Plan {
            agent: agents::resolve(new.agent.as_deref())?.into(),
            model: model.name().into(),
            options: new.options,
            max_iterations: new
                .max_iterations
                .unwrap_or(u32::MAX)
                .min(settings.max_iterations.get().into()),
            stream_reasoning: settings.stream_reasoning && new.stream_reasoning != Some(false),
            background: new.background,
            plugins: view.pins(),
        };
        let permit = self.admit(&view).await?;
        let run = Run {
            id: new_id("run"),
            owner: owner.clone(),
            conversation_id: new.conversation_id.unwrap_or_else(|| new_id("conv")),
            parent_id: None,
            status: RunStatus::Running,
            plan,
            outcome: Outcome::default(),
            idempotency: new.idempotency,
            lease: self.lease(),
            fence: 0,
            created_at: now_millis(),
            finished_at: None,
        };
        // In a task, so that a client who leaves now cannot strand a row with nothing driving it.
        let beginning = self.clone().begin(run, new.messages, view, model, permit, after);
        self.tasks.spawn(beginning).await.map_err(Problem::internal)?
    }

    async fn begin(
        self: Arc<Self>,
        run: Run,
        messages: Vec<Message>,
        view: View,
        model: Routed,
        permit: OwnedSemaphorePermit,
        after: u64,
    ) -> Result<Started> {
        let live = self.register(&run, EventLog::new(Vec::new(), run.fence));
        let (run_id, conversation_id) = (run.id.clone(), run.conversation_id.clone());
        let entries = live.log.stage(vec![Event::RunStarted {
            run_id,
            conversation_id,
            model: run.plan.model.clone(),
        }]);
        let messages: Vec<_> = messages.into_iter().map(Arc::new).collect();
        let begun =
            self.store.begin_run(&run, Step { messages: &messages, entries: &entries }).await;
        let Ok(Some(position)) = begun else {
            lock(&self.live).remove(&run.id);
            begun?;
            let earlier = self.repeated(&run.owner, run.idempotency.as_ref(), after).await?;
            return match earlier {
                Some(earlier) => Ok(earlier),
                None => Err(self.busy(&run).await),
            };
        };
        live.log.publish(entries);
        let started =
            Started { run: run.clone(), events: live.log.follow(0), cancel: live.cancel.clone() };
        let has_history = position as usize > messages.len();
        let turn = self.turn(run, view, model, live, messages);
        self.tasks.spawn(self.clone().supervise(turn, permit, has_history.then_some(position)));
        Ok(started)
    }

    /// Carries an interrupted run on from its last committed step, on the builds it started with.
    pub async fn resume(self: &Arc<Self>, run: Run, after: u64) -> Result<Started> {
        let refusal = || {
            let detail = "only an interrupted run that is its conversation's latest can be resumed; send a new message";
            Problem::new(409, "not_resumable", detail)
        };
        if run.status != RunStatus::Interrupted {
            return Err(refusal());
        }
        let view = self.catalog.view(&run.owner).await?.pinned(&run.plan.plugins).await?;
        let model = self.models.route(&view, Some(&run.plan.model), Purpose::Agent)?;
        let stored = self.store.messages_of(&run).await?;
        let entries = self.store.entries(&run).await?;
        let permit = self.admit(&view).await?;
        let runs = self.clone();
        let resuming = self.tasks.spawn(async move {
            let mut run = runs.store.claim_run(&run, runs.lease()).await?.ok_or_else(refusal)?;
            run.outcome.error = None;
            let live = runs.register(&run, EventLog::new(entries, run.fence));
            let started = Started {
                run: run.clone(),
                events: live.log.follow(after),
                cancel: live.cancel.clone(),
            };
            let position = stored.last().map(|last| last.position);
            let turn = runs.turn(
                run,
                view,
                model,
                live,
                stored.into_iter().map(|it| Arc::new(it.message)).collect(),
            );
            runs.tasks.spawn(runs.clone().supervise(turn, permit, position));
            Ok(started)
        });
        resuming.await.map_err(Problem::internal)?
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
        // It may have ended since the caller read it.
        let run = self.get(&run.owner, &run.id).await?;
        if run.status == RunStatus::Running {
            return self.live(&run).map(|live| live.log.follow(after)).ok_or_else(elsewhere);
        }
        let log = EventLog::new(self.store.entries(&run).await?, run.fence);
        if run.status == RunStatus::Interrupted {
            log.emit(recovery::last_event(&run));
        }
        Ok(log.follow(after))
    }

    /// Returns once the run has ended, so its conversation is free.
    pub async fn cancel(&self, run: &Run) -> Result<Run> {
        if let Some(live) = self.live(run) {
            live.cancel.cancel();
            live.log.follow(0).last().await;
        }
        Some(self.get(&run.owner, &run.id).await?)
            .filter(|run| run.status != RunStatus::Running)
            .ok_or_else(elsewhere)
    }

    pub async fn running_in(&self, owner: &Owner, conversation_id: &str) -> Result<Option<Run>> {
        let filter = RunFilter {
            conversation_id: Some(conversation_id.into()),
            status: Some(RunStatus::Running),
            after: None,
        };
        Ok(self.store.runs(owner, &filter, 1).await?.pop())
    }

    /// Refuses new runs, lets the others finish for a while, and interrupts what is left.
    pub async fn drain(&self) {
        self.tasks.close();
        let _ = tokio::time::timeout(self.catalog.config().runs.drain_seconds.0, self.tasks.wait())
            .await;
        self.stop.cancel();
        self.tasks.wait().await;
    }

    async fn admit(&self, view: &View) -> Result<OwnedSemaphorePermit> {
        let permit = self.permits.acquire(&view.config().runs).await?;
        if self.tasks.is_closed() {
            let problem =
                Problem::new(503, "shutting_down", "the server is stopping; try again shortly");
            return Err(problem.retry_after(Duration::from_secs(5)));
        }
        Ok(permit)
    }

    async fn repeated(
        &self,
        owner: &Owner,
        given: Option<&Idempotency>,
        after: u64,
    ) -> Result<Option<Started>> {
        let Some(given) = given else { return Ok(None) };
        let Some(run) = self.store.run_by_idempotency_key(owner, &given.key).await? else {
            return Ok(None);
        };
        if run.idempotency.as_ref() != Some(given) {
            let detail = "this Idempotency-Key was used for a different request; use a new key for a new request";
            return Err(Problem::new(422, "idempotency_key_reused", detail));
        }
        let cancel = self.live(&run).map(|live| live.cancel).unwrap_or_default();
        Ok(Some(Started { events: self.follow(&run, after).await?, run, cancel }))
    }

    async fn busy(&self, run: &Run) -> Problem {
        let holder = self.running_in(&run.owner, &run.conversation_id).await.ok().flatten();
        let detail = "this conversation has a run in progress; wait for it to end, or cancel it";
        Problem::new(409, "conversation_busy", detail).with("run_id", holder.map(|run| run.id))
    }

    fn turn(
        &self,
        run: Run,
        view: View,
        model: Routed,
        live: Live,
        messages: Vec<Arc<Message>>,
    ) -> Turn {
        Turn {
            store: self.store.clone(),
            run,
            log: live.log,
            model: Box::new(model),
            system_prompt: view.config().runs.system_prompt.clone(),
            toolbox: Toolbox::new(view),
            cancel: live.cancel,
            messages,
        }
    }

    /// `last_position` is that of the turn's last message, when there may be history before them.
    async fn supervise(
        self: Arc<Self>,
        mut turn: Turn,
        permit: OwnedSemaphorePermit,
        last_position: Option<i64>,
    ) {
        let (run, log, cancel) = (turn.run.clone(), turn.log.clone(), turn.cancel.clone());
        let settings = self.catalog.config().runs.clone();
        let driving = async {
            if let Some(last) = last_position {
                let before = Some(last + 1 - turn.messages.len() as i64);
                let window =
                    MessageWindow { before, limit: settings.history_messages, with_tools: true };
                let history = self.store.messages(&run.owner, &run.conversation_id, window).await?;
                turn.messages
                    .splice(..0, history.into_iter().map(|stored| Arc::new(stored.message)));
            }
            turn.drive().await
        };
        // In a task of its own, so that the loop is all that a token wakes.
        let watchdog = (!run.plan.background).then(|| {
            let log = log.clone();
            tokio::spawn(async move {
                log.abandoned(settings.grace_seconds.0).await;
                cancel.cancel();
            })
        });
        let ended = self.stop.run_until_cancelled(AssertUnwindSafe(driving).catch_unwind()).await;
        drop((turn, permit));
        watchdog.inspect(|task| task.abort());
        if !matches!(ended, Some(Ok(Ok(())))) {
            self.close(&run, &log).await;
        }
        // A resume may have put its own log in this one's place.
        let mut live = lock(&self.live);
        if live.get(&run.id).is_some_and(|live| Arc::ptr_eq(&live.log, &log)) {
            live.remove(&run.id);
        }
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
        let live = Live { log, cancel: CancellationToken::new() };
        lock(&self.live).insert(run.id.clone(), live.clone());
        live
    }

    fn live(&self, run: &Run) -> Option<Live> {
        lock(&self.live).get(&run.id).cloned()
    }

    fn lease(&self) -> Lease {
        Lease { node: self.node.clone(), until: now_millis() + LEASE.as_millis() as i64 }
    }
}

fn elsewhere() -> Problem {
    let detail = "another server process holds this run; ask that one, or try again when its lease has ended";
    Problem::new(503, "run_elsewhere", detail).retry_after(LEASE)
}
