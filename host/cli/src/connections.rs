//! Accepts connections and serves HTTP/1.1 on them.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long a client may take to send a request's head, or to read on. It also ends idle connections,
/// so it is longer than the 90 s for which common clients keep one.
const PATIENCE: Duration = Duration::from_secs(120);

/// Returns once `closing` is cancelled and the requests under way are answered.
pub async fn serve(mut listener: TcpListener, router: Router, closing: CancellationToken) {
    // Otherwise each request would build every route's service anew.
    let service = TowerToHyperService::new(router.with_state(()));
    let (mut http, connections) = (http1::Builder::new(), TaskTracker::new());
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE);
    while let Some((socket, _)) = closing.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        tune(&socket);
        let connection = http.serve_connection(TokioIo::new(socket), service.clone());
        // A token of its own, since it is polled for every write, under its lock.
        let closing = closing.child_token();
        connections.spawn(async move {
            let mut connection = pin!(connection.with_upgrades());
            if closing.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

fn tune(socket: &TcpStream) {
    // A token must not wait for the next one to fill a packet.
    let _ = socket.set_nodelay(true);
    // A client that stops reading would hold its stream for ever, as nothing is left to time out.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(socket).set_tcp_user_timeout(Some(PATIENCE));
}
