//! Shared bases that follow the data folder's `knowledge/`.

use super::GUIDE;
use crate::support::knowledge::{Server, Setup, form, on_both_databases};
use crate::support::*;

on_both_databases!(a_base_follows_its_folder);

/// In one step, so that no scan meets it half written.
fn save(server: &Server, name: &str, text: &str) {
    let (draft, path) =
        (server.app.path("draft"), server.app.path(&format!("knowledge/trip/{name}")));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&draft, text).unwrap();
    std::fs::rename(draft, path).unwrap();
}

async fn a_base_follows_its_folder(setup: Setup) {
    let server = setup.start("").await;
    let ada = server.user("ada").await;
    save(&server, ".hidden.md", "Not for reading.");
    save(&server, "guide.md", GUIDE);
    save(&server, "food/bread.txt", "bread flour yeast");
    let both = ["food/bread.txt: ready", "guide.md: ready"];
    ada.documents_become("trip", &both).await;

    let over = server.send_documents("trip", "true", form("guide.md", "x")).await;
    over.problem(409, "defined_by_file");
    server.delete("/v1/knowledge/trip").await.problem(409, "defined_by_file");

    save(&server, "guide.md", &GUIDE.replace("nine", "twelve"));
    eventually("the change is found", async || {
        ada.documents_found("trip", "keyword", "twelve").await == ["guide.md"]
    })
    .await;
    ada.documents_become("trip", &both).await;
    assert_eq!(server.embedded().len(), 5, "{:?}", server.embedded());

    std::fs::remove_file(server.app.path("knowledge/trip/guide.md")).unwrap();
    ada.documents_become("trip", &both[..1]).await;
    std::fs::remove_dir_all(server.app.path("knowledge/trip")).unwrap();
    eventually("the base is gone", async || ada.get("/v1/knowledge/trip").await.status == 404)
        .await;
    server.holds_blobs(0).await;
}

#[tokio::test]
async fn a_folder_that_is_put_back_keeps_its_list_of_users() {
    let server = Setup::sqlite().start("").await;
    let (ada, bo) = (server.user("ada").await, server.user("bo").await);
    save(&server, "guide.md", GUIDE);
    ada.documents_become("trip", &["guide.md: ready"]).await;
    server.set_base("trip?scope=server", json!({"users": ["ada"]})).await;

    std::fs::remove_dir_all(server.app.path("knowledge/trip")).unwrap();
    ada.documents_become("trip", &[]).await;
    save(&server, "guide.md", GUIDE);
    ada.documents_become("trip", &["guide.md: ready"]).await;

    bo.get("/v1/knowledge/trip").await.problem(404, "base_not_found");
}

#[tokio::test]
async fn a_file_that_failed_is_tried_again_at_the_next_start() {
    let server = Setup::sqlite().start("knowledge.parse_seconds = 0.001").await;
    save(&server, "guide.md", GUIDE);
    server.documents_become("trip", &["guide.md: failed"]).await;

    server.configure("").await;
    let server = server.kill_and_restart().await;

    server.documents_become("trip", &["guide.md: ready"]).await;
}
