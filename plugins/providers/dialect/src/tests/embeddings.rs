use pooka_plugin_sdk::provider::{FinishReason, Sample};

use super::*;
use crate::samples;

fn embed(data: Value) -> Outcome {
    let request = Request::embed("m", &["a", "b"]);
    testing::decode::<Plain>(&Sample::json(
        "test",
        request,
        200,
        &json!({"data": data}).to_string(),
    ))
}

#[test]
fn inputs_are_sent_in_order_and_never_empty() {
    let request = Request::embed("m", &["a", ""]).with_options(json!({"dimensions": 8}));
    assert_eq!(body(request), json!({"model": "m", "input": ["a", " "], "dimensions": 8}));
}

#[test]
fn each_vector_names_its_input() {
    let outcome = testing::decode::<Plain>(&samples::embeddings("m"));
    assert_eq!(outcome.vectors, [(1, vec![0.5, -1.0]), (0, vec![0.25, 2.0])]);
    assert_eq!(outcome.tokens(), [3, 0, 0, 0]);
    assert_eq!(outcome.finish, Some(FinishReason::Stop));
}

#[test]
fn missing_constant_and_one_based_indexes_are_understood() {
    for indexes in [json!([null, null]), json!([null, 1]), json!([0, 0]), json!([1, 2])] {
        let outcome = embed(json!([
            {"index": indexes[0], "embedding": [1]},
            {"index": indexes[1], "embedding": "AAAAQA=="},
        ]));
        assert_eq!(outcome.vectors, [(0, vec![1.0]), (1, vec![2.0])], "{indexes}");
    }
}

#[test]
fn a_missing_misplaced_or_broken_vector_is_a_failure() {
    let first = json!({"index": 0, "embedding": [1]});
    assert_eq!(embed(json!([first])).error(), "the server gave 1 vectors for 2 inputs");
    assert!(embed(json!([first, {"index": 5, "embedding": [1]}])).error().contains("indexes"));
    for broken in [json!(null), json!([]), json!([1, null]), json!("AAA="), json!([1e300])] {
        let outcome = embed(json!([first, {"index": 1, "embedding": broken}]));
        assert!(outcome.error().contains("could not be read"), "{broken}");
    }
}
