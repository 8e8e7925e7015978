use super::*;
use crate::samples::{self, tool_loop};

fn call() -> Value {
    json!({"tool_calls": [{"id": "a", "function": {"name": "weather", "arguments": "{}"}}]})
}

/// The reply as the next request sends it back.
fn replayed(outcome: &Outcome, options: Value) -> Value {
    body(outcome.continuing(tool_loop("m")).with_options(options))["messages"][3].clone()
}

fn split(pieces: &[&str]) -> [String; 2] {
    let outcome = deltas(pieces.iter().map(|piece| json!({"content": piece})).collect());
    [outcome.reasoning(), outcome.text()]
}

#[test]
fn reasoning_goes_back_under_the_name_it_came_in() {
    for (name, other) in [("reasoning", "reasoning_content"), ("reasoning_content", "reasoning")] {
        for text in ["Hm.", ""] {
            let outcome = deltas(json!([{name: text, other: null}, call()]));
            let turn = replayed(&outcome, json!({}));
            assert_eq!(turn[name], text);
            assert_eq!(turn.get(other), None);
        }
    }
}

#[test]
fn the_name_for_sending_reasoning_back_can_be_set() {
    let outcome = deltas(json!([{"reasoning_content": "Hm."}, call()]));
    let turn = replayed(&outcome, json!({"adapter": {"reasoning_field": "reasoning"}}));
    assert_eq!(turn["reasoning"], "Hm.");
    assert_eq!(turn.get("reasoning_content"), None);
    let turn = replayed(&outcome, json!({"adapter": {"reasoning_field": "none"}}));
    assert!(!turn.to_string().contains("Hm."));
}

#[test]
fn reasoning_of_a_plain_answer_or_another_provider_stays_home() {
    let answer = deltas(json!([{"reasoning": "Hm."}, {"content": "Hi"}]));
    assert_eq!(replayed(&answer, json!({})), json!({"role": "assistant", "content": "Hi"}));
    assert!(!body(tool_loop("m")).to_string().contains("Oslo first."));
}

#[test]
fn a_thought_sent_several_ways_is_read_once() {
    let outcome = deltas(json!([
        {
            "reasoning_content": "Hm.",
            "reasoning": "Hm.",
            "reasoning_details": [{"type": "reasoning.text", "text": "Hm."}],
            "content": "<think>Hm.",
        },
        {"content": "</think>Hi"},
    ]));
    assert_eq!([outcome.reasoning(), outcome.text()], ["Hm.", "Hi"]);
}

#[test]
fn a_piece_that_starts_like_the_thought_so_far_is_kept_whole() {
    assert_eq!(deltas(json!([{"reasoning": "no"}, {"reasoning": "no!"}])).reasoning(), "nono!");
}

#[test]
fn details_go_back_as_whole_entries() {
    let kind = "reasoning.text";
    let encrypted = json!({"type": "reasoning.encrypted", "index": 1, "data": "xyz"});
    let outcome = deltas(json!([
        {"reasoning_details": [{"type": kind, "index": 0, "text": "One ", "signature": null}]},
        {"reasoning_details": [{"type": kind, "index": 0, "text": "two."}]},
        {"reasoning_details": [{"type": kind, "index": 0, "signature": "S"}, encrypted]},
        call(),
    ]));
    assert_eq!(outcome.reasoning(), "One two.");
    assert_eq!(
        replayed(&outcome, json!({}))["reasoning_details"],
        json!([{"type": kind, "index": 0, "text": "One two.", "signature": "S"}, encrypted])
    );
}

#[test]
fn a_leading_think_span_is_reasoning_however_it_is_split() {
    let content = "\n<think>a < b </t</think>\n\nYes.";
    for first in 0..content.len() {
        for second in first..content.len() {
            let pieces = [&content[..first], &content[first..second], &content[second..]];
            assert_eq!(split(&pieces), ["a < b </t", "Yes."], "{pieces:?}");
        }
    }
}

#[test]
fn text_held_back_for_a_tag_is_released_at_the_end() {
    assert_eq!(split(&[" <thi"]), ["", " <thi"]);
    assert_eq!(split(&["<thi", "ng>"]), ["", "<thing>"]);
    assert_eq!(split(&["<think>Hm</th"]), ["Hm</th", ""]);
}

#[test]
fn a_think_tag_inside_an_answer_is_text() {
    assert_eq!(split(&["Write ", "<think>x</think>"]), ["", "Write <think>x</think>"]);
}

#[test]
fn a_stray_closing_tag_does_not_open_the_answer() {
    assert_eq!(split(&["</think>\n", "Hi"]), ["", "Hi"]);
}

#[test]
fn a_think_span_goes_back_in_its_tags() {
    let outcome = deltas(json!([{"content": "<think>Hm.</think>Wait."}, call()]));
    assert_eq!(replayed(&outcome, json!({}))["content"], "<think>Hm.</think>\n\nWait.");
}

#[test]
fn think_tags_can_be_left_alone() {
    let request = tool_loop("m").with_options(json!({"adapter": {"think_tags": false}}));
    let chunk = r#"{"choices":[{"delta":{"content":"<think>x</think>"}}]}"#;
    let outcome = testing::decode::<Plain>(&samples::stream("test", request, &[chunk]));
    assert_eq!(outcome.text(), "<think>x</think>");
}
