use std::time::Duration;

use pooka_local::Library;
use tempfile::TempDir;

use crate::stand_in::{CUT, MODEL, Script, StandIn, WEIGHTS};

/// Starts a download, drops its caller, and waits until all that precedes the stall has arrived.
async fn abandon_at_the_stall(hub: &StandIn, library: &Library) {
    assert!(futures::poll!(Box::pin(library.embedder(MODEL))).is_pending());
    let small_files = hub.size_of("config.json") + hub.size_of("tokenizer.json");
    let stalled = async {
        while !library.downloads().iter().any(|seen| seen.done_bytes == small_files + CUT as u64) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), stalled).await.unwrap();
    assert_eq!(library.downloads()[0].total_bytes, Some(small_files + hub.size_of(WEIGHTS)));
}

#[tokio::test]
async fn a_model_is_fetched_once_by_all_who_share_the_folder_and_then_needs_no_hub() {
    let (hub, folder) = (StandIn::start(Script::default()).await, TempDir::new().unwrap());
    let (library, neighbour) = (hub.library(folder.path()), hub.library(folder.path()));
    assert!(!library.is_fetched(MODEL).await);

    let (first, second, third) =
        tokio::join!(library.embedder(MODEL), library.embedder(MODEL), neighbour.embedder(MODEL));

    assert!(std::sync::Arc::ptr_eq(&first.unwrap(), &second.unwrap()));
    third.unwrap();
    assert_eq!(hub.script().offsets, [0]);
    assert!(library.downloads().is_empty());

    hub.script().down = true;
    let restarted = hub.library(folder.path());
    assert!(restarted.is_fetched(MODEL).await);
    restarted.embedder(MODEL).await.unwrap();
}

#[tokio::test]
async fn a_broken_download_goes_on_whether_or_not_the_hub_knows_ranges() {
    for ignore_ranges in [false, true] {
        let hub = StandIn::start(Script { stall: true, ignore_ranges, ..Script::default() }).await;
        let folder = TempDir::new().unwrap();
        let library = hub.library(folder.path());
        abandon_at_the_stall(&hub, &library).await;

        hub.cut();

        library.embedder(MODEL).await.unwrap();
        assert_eq!(hub.script().offsets, [0, CUT]);
    }
}

#[tokio::test]
async fn after_an_outage_the_next_call_keeps_what_had_arrived() {
    let hub = StandIn::start(Script { stall: true, ..Script::default() }).await;
    let folder = TempDir::new().unwrap();
    let library = hub.library(folder.path());
    abandon_at_the_stall(&hub, &library).await;

    hub.script().down = true;
    hub.cut();
    let problem = library.embedder(MODEL).await.err().unwrap();
    assert_eq!((problem.status, &*problem.code), (503, "model_unavailable"));
    assert!(problem.detail.contains("HF_ENDPOINT"), "{problem}");

    hub.script().down = false;
    library.embedder(MODEL).await.unwrap();
    assert_eq!(hub.script().offsets, [0, CUT]);
}

#[tokio::test]
async fn a_wrong_checksum_discards_the_file_with_or_without_a_cdn() {
    for redirect in [false, true] {
        let hub = StandIn::start(Script { corrupt: true, redirect, ..Script::default() }).await;
        let folder = TempDir::new().unwrap();
        let library = hub.library(folder.path());

        let problem = library.embedder(MODEL).await.err().unwrap();
        assert!(
            problem.detail.contains("checksum") && problem.detail.contains(WEIGHTS),
            "{problem}"
        );
        assert!(!library.is_fetched(MODEL).await);

        hub.script().corrupt = false;
        library.embedder(MODEL).await.unwrap();
        assert_eq!(hub.script().offsets, [0, 0]);
    }
}

#[tokio::test]
async fn a_model_that_cannot_generate_is_refused_before_its_weights_are_fetched() {
    let (hub, folder) = (StandIn::start(Script::default()).await, TempDir::new().unwrap());
    let library = hub.library(folder.path());

    let problem = library.generator(MODEL).await.err().unwrap();

    assert_eq!((problem.status, &*problem.code), (422, "unsupported_model"));
    assert!(problem.detail.contains("`bert`, not `llama`"), "{problem}");
    assert!(hub.script().offsets.is_empty());
    assert!(!library.has_generator(MODEL).await);
}

#[tokio::test]
async fn an_unknown_or_malformed_name_is_refused_and_leaves_nothing_behind() {
    let (hub, folder) = (StandIn::start(Script::default()).await, TempDir::new().unwrap());
    let library = hub.library(folder.path());

    let problem = library.embedder("tests/unknown").await.err().unwrap();
    assert_eq!((problem.status, &*problem.code), (422, "model_unavailable"));
    for name in ["", "tiny", "../tiny", "tests/..", "tests/tiny/more", "tests/tiny?x", "a/b\\c"] {
        assert_eq!(library.embedder(name).await.err().unwrap().code, "unsupported_model", "{name}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
