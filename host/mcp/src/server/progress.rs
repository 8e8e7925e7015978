//! Passes a tool's progress to the client without ever making the tool wait.

use std::convert::Infallible;
use std::sync::Arc;

use pooka_core::tool::Progress;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer};
use tokio::sync::mpsc;

/// Progress is only shown, so a client that falls this far behind misses some.
const BACKLOG: usize = 64;

/// The protocol wants the figure to rise with each report, even when a tool gives none.
const SMALLEST_STEP: f64 = 1e-6;

type Report = (String, Option<f32>);

/// What to hand to the tool, and a future to poll while it runs. Without a token, the client has
/// not asked for progress.
pub fn relay(
    peer: Peer<RoleServer>,
    token: Option<ProgressToken>,
) -> (Progress, impl Future<Output = Infallible>) {
    let (sender, reports) = mpsc::channel::<Report>(BACKLOG);
    let report = move |message: String, fraction: Option<f32>| {
        let _ = sender.try_send((message, fraction));
    };
    let progress: Progress = if token.is_some() { Some(Arc::new(report)) } else { None };
    (progress, forward(reports, peer, token))
}

async fn forward(
    mut reports: mpsc::Receiver<Report>,
    peer: Peer<RoleServer>,
    token: Option<ProgressToken>,
) -> Infallible {
    let mut done = 0.0_f64;
    while let (Some((message, fraction)), Some(token)) = (reports.recv().await, &token) {
        done = (done + SMALLEST_STEP).max(fraction.map_or(0.0, f64::from));
        let mut notice = ProgressNotificationParam::new(token.clone(), done).with_message(message);
        notice.total = fraction.map(|_| done.max(1.0));
        // A client that has gone cancels the call by another way.
        let _ = peer.notify_progress(notice).await;
    }
    std::future::pending().await
}
