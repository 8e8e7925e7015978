//! Queues for the pool's slots, which itself refuses rather than waits.
//!
//! Streams and tool calls draw on separate permits: a run that holds a stream can always get to
//! its tools, and slow tools never keep an answer from starting.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use pooka_core::{Owner, Seconds, lock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::{Capacity, Fault};

pub struct Permits {
    streams: FairPermits,
    calls: FairPermits,
}

impl Permits {
    pub fn new(capacity: &Capacity) -> Self {
        let streams = usize::from(capacity.streams.get());
        let (calls, per_user) = (capacity.tool_calls.get(), capacity.tool_calls_per_user.get());
        Self {
            // One user may be a whole service, but always leaves some for the others.
            streams: FairPermits::new(streams, (streams * 9 / 10).max(1)),
            calls: FairPermits::new(calls.into(), per_user.into()),
        }
    }

    pub async fn stream(&self, user: &Owner, wait: Seconds) -> Result<FairPermit, Fault> {
        timeout(wait.0, self.streams.acquire(user)).await.map_err(|_| Fault::Busy(wait))
    }

    pub async fn call(&self, user: &Owner, wait: Seconds) -> Result<FairPermit, Fault> {
        timeout(wait.0, self.calls.acquire(user)).await.map_err(|_| Fault::Busy(wait))
    }
}

/// Permits of which one user can hold, or queue for, only a share.
pub struct FairPermits {
    all: Arc<Semaphore>,
    per_user: usize,
    users: Mutex<HashMap<Owner, Weak<Semaphore>>>,
}

pub type FairPermit = [OwnedSemaphorePermit; 2];

impl FairPermits {
    pub fn new(all: usize, per_user: usize) -> Self {
        Self { all: Arc::new(Semaphore::new(all)), per_user, users: Mutex::default() }
    }

    pub async fn acquire(&self, user: &Owner) -> FairPermit {
        [acquire(self.share_of(user)).await, acquire(self.all.clone()).await]
    }

    fn share_of(&self, user: &Owner) -> Arc<Semaphore> {
        let mut users = lock(&self.users);
        if users.len() == users.capacity() {
            users.retain(|_, share| share.strong_count() > 0);
        }
        users.get(user).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Arc::new(Semaphore::new(self.per_user));
            users.insert(user.clone(), Arc::downgrade(&share));
            share
        })
    }
}

async fn acquire(semaphore: Arc<Semaphore>) -> OwnedSemaphorePermit {
    semaphore.acquire_owned().await.expect("these semaphores are never closed")
}
