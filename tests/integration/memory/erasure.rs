//! Erasing a user.

use std::path::Path;

use reqwest::Method;

use super::*;
use crate::support::app::Answer;

const PLACE: &str = "zanzibar";

/// Whether any file under the folder holds the word, in any letter case.
fn holds(folder: &Path, word: &str) -> bool {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).any(|path| {
        if path.is_dir() {
            return holds(&path, word);
        }
        String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default())
            .to_lowercase()
            .contains(word)
    })
}

/// Leaves a user with something of every kind, and the extractor at work on their last message.
async fn fill(app: &App, user: &Api, gate: &Gate) {
    confide(user, "first", &format!("I live in {PLACE}")).await;
    assert!(!recalled(user, PLACE).await.is_empty());
    user.tool("write_file", json!({"file_path": "map", "content": PLACE})).await.unwrap();
    Answer::of(user.request(Method::POST, "/v1/files?name=map.txt").body(PLACE)).await.ok();
    let part =
        reqwest::multipart::Part::text(format!("Ferries to {PLACE}")).file_name("ferries.md");
    let upload = user.request(Method::POST, "/v1/knowledge/trips/documents?wait=keyword");
    Answer::of(upload.multipart(reqwest::multipart::Form::new().part("file", part))).await.ok();

    let held = gate.clone();
    on_extraction(app, move |messages| Script::stream().hold(&held).then(note_homes(messages)));
    tell(user, "second", &format!("I moved to North {PLACE}")).await;
    end(user, "second").await;
    gate.reached_by(1).await;
}

async fn check_erasure(setup: app::Builder) {
    let (app, gate) = (attentive(setup).await, Gate::default());
    let [ada, bo] = [app.key("user --user ada").await, app.key("user --user bo").await];
    confide(&bo, "first", "I live in Oslo").await;
    fill(&app, &ada, &gate).await;
    assert!(holds(&app.path("state/blobs"), PLACE) && holds(&app.path("workspaces"), PLACE));

    bo.delete("/v1/users/ada").await.problem(403, "forbidden");
    ada.delete("/v1/users/ada").await.ok();
    gate.open();
    // A later extraction goes through, so the one that was held has had its chance.
    confide(&bo, "second", "Hello").await;

    assert_eq!(ada.get("/v1/memory/export").await.ok(), json!({"facts": [], "history": []}));
    for list in ["conversations", "runs", "files"] {
        assert_eq!(ada.get(&format!("/v1/{list}")).await.ok()[list], json!([]), "{list}");
    }
    assert_eq!(extraction_job(&ada).await, None);
    assert!(recalled(&ada, PLACE).await.is_empty());
    assert!(!holds(&app.path("state"), PLACE) && !holds(&app.path("workspaces"), PLACE));
    tell(&ada, "first", "Hello").await;
    assert!(!app.model.last().body.to_string().contains(PLACE));
    assert_eq!(facts(&bo).await, ["I live in Oslo"]);
}

#[tokio::test]
async fn an_erased_user_leaves_no_byte_and_a_pending_job_brings_nothing_back() {
    check_erasure(configured("").alone()).await;
}

#[tokio::test]
async fn a_user_is_erased_on_postgresql() {
    let Some(setup) = on_postgresql().await else { return };
    check_erasure(setup).await;
}
