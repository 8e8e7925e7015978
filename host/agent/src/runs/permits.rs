//! The cap on concurrent runs, and each user's rate.
//!
//! A permit is released by being dropped, so it cannot leak. In a cluster it is also a lease in
//! Redis, which lapses if its node dies. While Redis is down each node applies the limits by itself.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lru::LruCache;
use pooka_catalog::config;
use pooka_core::ids::new_id;
use pooka_core::{Owner, Problem, Result, lock};
use pooka_store::Store;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MINUTE: Duration = Duration::from_secs(60);

/// Redis cannot say when a permit comes free.
const RETRY: Duration = Duration::from_millis(50);

const COUNTED_USERS: NonZeroUsize = NonZeroUsize::new(100_000).unwrap();

/// The ids of the permits that this node holds in Redis.
type Leased = Arc<Mutex<HashSet<String>>>;

pub struct RunPermits {
    store: Store,
    semaphore: Arc<Semaphore>,
    /// How many exist, free or held. It follows the setting, which can change at any time.
    issued: Mutex<usize>,
    cap: AtomicUsize,
    leased: Leased,
    /// When each user's minute began, and their requests in it.
    rates: Mutex<LruCache<Owner, (Instant, u64)>>,
}

pub struct Permit {
    _here: OwnedSemaphorePermit,
    lease: Option<(String, Store, Leased)>,
}

impl RunPermits {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            semaphore: Arc::new(Semaphore::new(0)),
            issued: Mutex::new(0),
            cap: AtomicUsize::new(0),
            leased: Arc::default(),
            rates: Mutex::new(LruCache::sparse(COUNTED_USERS)),
        }
    }

    pub async fn acquire(&self, settings: &config::Runs) -> Result<Permit> {
        let cap = self.resize(settings);
        let waiting = async {
            let permit = loop {
                if let Some(permit) =
                    self.unless_surplus(self.semaphore.clone().acquire_owned().await.ok()?)
                {
                    break permit;
                }
            };
            while !self.lease(&permit, settings).await {
                tokio::time::sleep(RETRY).await;
            }
            Some(permit)
        };
        tokio::time::timeout(settings.queue_seconds.0, waiting).await.ok().flatten().ok_or_else(
            || {
                let detail = format!("the server is at its cap of {cap} runs; try again shortly");
                Problem::new(429, "too_many_runs", detail).retry_after(settings.queue_seconds.0)
            },
        )
    }

    pub async fn try_acquire(&self, settings: &config::Runs) -> Option<Permit> {
        self.resize(settings);
        let permit = self.unless_surplus(self.semaphore.clone().try_acquire_owned().ok()?)?;
        self.lease(&permit, settings).await.then_some(permit)
    }

    pub async fn renew(&self, lease: Duration) {
        let Some(redis) = self.store.redis() else { return };
        let mut ids: Vec<_> = lock(&self.leased).iter().cloned().collect();
        redis.renew_permits(&ids, lease).await;
        // One that was released meanwhile has just been put back.
        ids.retain(|id| !lock(&self.leased).contains(id));
        redis.return_permits(&ids).await;
    }

    /// Counts one request of a user's.
    pub async fn check_rate(&self, user: &Owner, settings: &config::Runs) -> Result<()> {
        let Some(most) = settings.per_user_per_minute else { return Ok(()) };
        let here = {
            let mut rates = lock(&self.rates);
            let rate = rates.get_or_insert_mut(user.clone(), || (Instant::now(), 0));
            *rate =
                if rate.0.elapsed() < MINUTE { (rate.0, rate.1 + 1) } else { (Instant::now(), 1) };
            (rate.1, MINUTE.saturating_sub(rate.0.elapsed()))
        };
        let everywhere = match self.store.redis() {
            Some(redis) => redis.count(user.as_str(), MINUTE).await,
            None => None,
        };
        let (count, left) = everywhere.unwrap_or(here);
        if count > u64::from(most.get()) {
            let detail = format!(
                "you may make {most} requests to models a minute; wait, or have an admin raise `runs.per_user_per_minute`"
            );
            return Err(Problem::new(429, "rate_limited", detail).retry_after(left));
        }
        Ok(())
    }

    fn resize(&self, settings: &config::Runs) -> usize {
        let (cap, mut issued) = (settings.max_concurrent.get() as usize, lock(&self.issued));
        self.cap.store(cap, Ordering::Relaxed);
        self.semaphore.add_permits(cap.saturating_sub(*issued));
        *issued = cap.max(*issued);
        *issued -= self.semaphore.forget_permits(*issued - cap);
        cap
    }

    fn unless_surplus(&self, here: OwnedSemaphorePermit) -> Option<Permit> {
        let mut issued = lock(&self.issued);
        if *issued > self.cap.load(Ordering::Relaxed) {
            // The cap was lowered while this one was held.
            here.forget();
            *issued -= 1;
            return None;
        }
        Some(Permit {
            _here: here,
            lease: self
                .store
                .redis()
                .map(|_| (new_id("permit"), self.store.clone(), self.leased.clone())),
        })
    }

    /// False when the cluster is at its cap.
    async fn lease(&self, permit: &Permit, settings: &config::Runs) -> bool {
        let (Some((id, ..)), Some(redis)) = (&permit.lease, self.store.redis()) else {
            return true;
        };
        let is_taken = redis
            .take_permit(id, settings.max_concurrent.get() as usize, settings.lease_seconds.0)
            .await
            != Some(false);
        is_taken && lock(&self.leased).insert(id.clone())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let (Some((id, store, leased)), Ok(runtime)) =
            (self.lease.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        lock(&leased).remove(&id);
        runtime.spawn(async move {
            if let Some(redis) = store.redis() {
                redis.return_permits(&[id]).await;
            }
        });
    }
}
