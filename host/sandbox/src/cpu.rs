//! Limits a call's time, and shares the CPU among calls that want a lot of it.
//!
//! A plugin yields at every epoch tick. Once a call has used a whole tick it needs a turn to go on.
//! There are fewer turns than runtime threads and each user queues for them separately, so looping
//! plugins slow neither short calls, nor streams, nor other users' long calls by much.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use pooka_core::{Owner, Seconds};

use crate::Fault;
use crate::engine::TICK;
use crate::permits::FairPermits;

pub struct Turns(FairPermits);

impl Default for Turns {
    fn default() -> Self {
        let turns = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
        Self(FairPermits::new(turns, turns.div_ceil(2)))
    }
}

pub struct Meter {
    pub turns: Arc<Turns>,
    pub user: Owner,
    pub cpu: Seconds,
    pub wall: Seconds,
}

impl Meter {
    pub async fn run<T>(
        &self,
        call: impl Future<Output = wasmtime::Result<T>>,
    ) -> Result<T, Fault> {
        let mut call = pin!(call);
        let metered = async {
            let mut used = Duration::ZERO;
            loop {
                let turn =
                    if used >= TICK { Some(self.turns.0.acquire(&self.user).await) } else { None };
                let started = Instant::now();
                if let Poll::Ready(result) = futures::poll!(&mut call) {
                    return Ok(result?);
                }
                used += started.elapsed();
                drop(turn);
                if used > self.cpu.0 {
                    return Err(Fault::Cpu(self.cpu));
                }
                // The poll above has arranged the wake-up.
                futures::pending!();
            }
        };
        tokio::time::timeout(self.wall.0, metered).await.unwrap_or(Err(Fault::Wall(self.wall)))
    }
}
