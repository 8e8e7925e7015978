//! The threads that serve requests.
//!
//! Relaying a token is little work. Most of its cost is in waking a thread whose caches have gone
//! cold, so both choices here are about waking less often.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pooka_catalog::Catalog;
use pooka_models::Models;
use pooka_store::Store;
use tokio::runtime::{Builder, Runtime};

/// How long a thread with nothing to do lets tokens gather. A screen takes eight times as long to
/// show a frame.
const GATHERING: Duration = Duration::from_millis(2);

/// With fewer streams, too few tokens would gather to repay the wait.
const GATHER_FROM_STREAMS: usize = 16;

static SHOULD_GATHER: OnceLock<Box<dyn Fn() -> bool + Send + Sync>> = OnceLock::new();

pub fn build() -> std::io::Result<Runtime> {
    // One core is left for the database, local models and long plugin calls, which have threads of
    // their own.
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
    let x = |name: &str| std::env::var(name).ok().and_then(|it| it.parse::<u64>().ok()); //X
    let threads = x("X_THREADS").map_or(threads, |it| it as usize); //X
    let gathering = x("X_NAP").map_or(GATHERING, Duration::from_micros); //X
    let before_sleep = move || {
        if SHOULD_GATHER.get().is_some_and(|should| should()) {
            std::thread::sleep(gathering);
        }
    };
    Builder::new_multi_thread()
        .worker_threads(threads)
        .on_thread_park(before_sleep)
        .enable_all()
        .build()
}

/// Has many streams' tokens handled in batches, as a network card's packets are. Not while a query or
/// a tool call is under way, or each of its statements and file reads would wait too.
pub fn gather_tokens(models: Arc<Models>, catalog: Arc<Catalog>, store: Store) {
    let _ = SHOULD_GATHER.set(Box::new(move || {
        models.flowing_replies() >= GATHER_FROM_STREAMS
            && !store.is_in_use()
            && !catalog.sandbox.is_running_a_tool()
    }));
}
