//! The stores of a cluster.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{eventually, guests, postgres, service};

pub const ADMIN_KEY: &str = "the-clusters-first-admin-key";

/// Whether the suite is to run each of its servers as a node of a cluster.
pub fn is_wanted() -> bool {
    std::env::var_os("POOKA_TEST_ON_CLUSTER").is_some()
}

/// The variables that make a server a node of a new, empty cluster.
pub async fn environment() -> Option<Vec<(String, String)>> {
    let (redis, minio) = (service("POOKA_TEST_REDIS")?, service("POOKA_TEST_MINIO")?);
    Some(variables(&postgres().await?, &redis, &minio))
}

pub fn variables(database: &str, redis: &str, minio: &str) -> Vec<(String, String)> {
    let blobs = format!("{minio}/pooka/{}", pooka_core::ids::new_id("test"));
    let all = [
        ("DATABASE_URL", database),
        ("REDIS_URL", redis),
        ("BLOB_URL", &blobs),
        ("POOKA_SECRET_KEY", &"cd".repeat(32)),
    ];
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

/// A store of a test's own, which it can stop and start again.
pub struct Service {
    name: &'static str,
    folder: TempDir,
    port: u16,
    process: Option<Child>,
}

impl Service {
    /// `postgres`, `redis` or `minio`.
    pub async fn new(name: &'static str) -> Self {
        // Below the range that the system hands out, so that nothing takes it during an outage.
        let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
        let port = std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).find(is_free).unwrap();
        let mut service = Self { name, folder: TempDir::new().unwrap(), port, process: None };
        service.start().await;
        service
    }

    pub fn url(&self) -> String {
        match (self.name, self.port) {
            ("postgres", port) => format!("postgres://pooka@127.0.0.1:{port}/postgres"),
            ("redis", port) => format!("redis://127.0.0.1:{port}"),
            (_, port) => format!("http://pooka:a-password-for-tests@127.0.0.1:{port}"),
        }
    }

    pub async fn start(&mut self) {
        let mut command = Command::new(guests::repository().join("tests/service"));
        command.arg(self.name).arg(self.folder.path()).arg(self.port.to_string());
        self.process = Some(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually(&format!("{} answers", self.name), async || match self.name {
            "postgres" => {
                <sqlx::PgConnection as sqlx::Connection>::connect(&self.url()).await.is_ok()
            }
            "redis" => tokio::net::TcpStream::connect(("127.0.0.1", self.port)).await.is_ok(),
            _ => {
                let api = super::Api { url: format!("http://127.0.0.1:{}", self.port), key: None };
                api.request(reqwest::Method::GET, "/minio/health/cluster")
                    .send()
                    .await
                    .is_ok_and(|it| it.status() == 200)
            }
        })
        .await;
    }

    /// With no warning to its clients.
    pub async fn stop(&mut self) {
        self.cut();
        self.process.take().unwrap().wait().await.unwrap();
    }

    fn cut(&self) {
        // PostgreSQL must end its children too.
        let signal = if self.name == "postgres" { Signal::QUIT } else { Signal::KILL };
        if let Some(id) = self.process.as_ref().and_then(Child::id) {
            let _ = kill_process(Pid::from_raw(id as i32).unwrap(), signal);
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.cut();
    }
}
