//! The cap on concurrent runs. A permit is released by being dropped, so it cannot leak.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use pooka_catalog::config;
use pooka_core::{Problem, Result, lock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct RunPermits {
    semaphore: Arc<Semaphore>,
    /// How many exist, free or held. It follows the setting, which can change at any time.
    issued: Mutex<usize>,
    cap: AtomicUsize,
}

impl RunPermits {
    pub fn new() -> Self {
        Self {
            semaphore: Arc::new(Semaphore::new(0)),
            issued: Mutex::new(0),
            cap: AtomicUsize::new(0),
        }
    }

    pub async fn acquire(&self, settings: &config::Runs) -> Result<OwnedSemaphorePermit> {
        let cap = settings.max_concurrent.get() as usize;
        {
            let mut issued = lock(&self.issued);
            self.cap.store(cap, Ordering::Relaxed);
            self.semaphore.add_permits(cap.saturating_sub(*issued));
            *issued = cap.max(*issued);
            *issued -= self.semaphore.forget_permits(*issued - cap);
        }
        let waiting = async {
            loop {
                let permit = self.semaphore.clone().acquire_owned().await.ok()?;
                let mut issued = lock(&self.issued);
                if *issued <= self.cap.load(Ordering::Relaxed) {
                    return Some(permit);
                }
                // The cap was lowered while this one was held.
                permit.forget();
                *issued -= 1;
            }
        };
        tokio::time::timeout(settings.queue_seconds.0, waiting).await.ok().flatten().ok_or_else(
            || {
                let detail = format!("the server is at its cap of {cap} runs; try again shortly");
                Problem::new(429, "too_many_runs", detail).retry_after(settings.queue_seconds.0)
            },
        )
    }
}
