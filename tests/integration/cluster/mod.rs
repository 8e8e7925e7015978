//! Two nodes on one PostgreSQL, Redis and MinIO.

mod faults;
mod runs;
mod sharing;

use crate::support::app::Builder;
use crate::support::cluster::{ADMIN_KEY, environment};
use crate::support::*;

/// Short leases, so that a takeover is quick.
const SETTINGS: &str = "runs.lease_seconds = 3\nknowledge.embedder = 'none'\n";

/// Only `a` has files. Both use `model`.
struct Pair {
    a: App,
    b: App,
    model: Upstream,
}

impl Pair {
    async fn start(toml: &str) -> Option<Self> {
        Some(Self::on(&environment().await?, toml).await)
    }

    /// They start together on an empty database.
    async fn on(stores: &[(String, String)], toml: &str) -> Self {
        let model = Upstream::start();
        let node = || -> Builder {
            let node = App::builder().envs(stores).env("LLM_BASE_URL", &model.base_url());
            node.env("POOKA_ADMIN_KEY", ADMIN_KEY).env("POOKA_KEY", ADMIN_KEY)
        };
        let (a, b) =
            tokio::join!(node().config(&format!("{SETTINGS}{toml}")).start(), node().start());
        caught_up(&b).await;
        Self { a, b, model }
    }
}

/// A node makes no change before it has read all of the others'.
async fn caught_up(node: &App) {
    node.delete("/v1/mcp/servers/none").await.problem(404, "mcp_server_not_found");
}

/// Calls the tool that the message names, with the arguments that follow the name, and then answers.
fn obey(model: &Upstream) {
    model.always(|request| match request.roles().last().unwrap().as_str() {
        "user" => {
            let message = request.texts().pop().unwrap();
            let (tool, arguments) = message.split_once(' ').unwrap();
            call(tool, serde_json::from_str(arguments).unwrap())
        }
        _ => {
            let paced = |script: Script, word| {
                script
                    .wait(async { tokio::time::sleep(std::time::Duration::from_millis(40)).await })
                    .text(word)
            };
            ["It ", "is ", "done."].into_iter().fold(Script::stream(), paced).finish("stop")
        }
    });
}
