use pooka_plugin_sdk::provider::FinishReason;

use super::*;
use crate::samples::tool_loop;

/// A fragment with these keys. A null index and empty strings stand for missing ones.
fn fragment(index: impl Into<Value>, id: &str, name: &str, arguments: &str) -> Value {
    let index: Value = index.into();
    json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}})
}

fn assemble(fragments: &[Value]) -> Outcome {
    deltas(fragments.iter().map(|fragment| json!({"tool_calls": [fragment]})).collect())
}

const ONE: [[&str; 3]; 1] = [["a", "weather", r#"{"n":1}"#]];
const TWO: [[&str; 3]; 2] = [["a", "weather", r#"{"n":1}"#], ["b", "weather", r#"{"n":2}"#]];

#[test]
fn interleaved_calls_are_kept_apart_whatever_their_indexes() {
    for (first, second) in [(0, 1), (1, 2), (7, 3), (0, 4_000_000_000_u64)] {
        let outcome = assemble(&[
            fragment(first, "a", "weather", ""),
            fragment(second, "b", "weather", r#"{"n":"#),
            fragment(first, "", "", r#"{"n":1}"#),
            fragment(second, "", "", "2}"),
        ]);
        assert_eq!(outcome.calls(), TWO);
    }
}

#[test]
fn a_new_id_opens_a_call_when_the_index_is_missing_or_reused() {
    for index in [Value::Null, json!(0), json!(-1)] {
        let outcome = assemble(&[
            fragment(index.clone(), "a", "weather", r#"{"n":"#),
            fragment(index.clone(), "", "", "1}"),
            fragment(index.clone(), "b", "weather", ""),
            fragment(index, "", "", r#"{"n":2}"#),
        ]);
        assert_eq!(outcome.calls(), TWO);
    }
}

#[test]
fn an_empty_repeated_or_made_up_id_or_name_continues_the_call() {
    for (id, name) in [("", ""), ("a", ""), ("a", "weather"), ("", "weather"), ("new", "")] {
        let outcome = assemble(&[
            fragment(0, "a", "weather", ""),
            fragment(0, id, name, r#"{"n":"#),
            fragment(0, id, name, "1}"),
            fragment(0, id, name, ""),
        ]);
        assert_eq!(outcome.calls(), ONE, "id {id:?}, name {name:?}");
    }
}

#[test]
fn arguments_follow_their_id_to_another_index() {
    let outcome = assemble(&[fragment(0, "a", "weather", ""), fragment(1, "a", "", r#"{"n":1}"#)]);
    assert_eq!(outcome.calls(), ONE);
}

#[test]
fn one_id_on_two_indexes_is_two_calls() {
    let outcome = assemble(&[fragment(0, "a", "weather", "{}"), fragment(1, "a", "weather", "{}")]);
    assert_eq!(outcome.calls(), [["a", "weather", "{}"]; 2]);
}

#[test]
fn whole_calls_with_neither_id_nor_index_stay_apart() {
    let call = |name: &str, arguments: &str| fragment(Value::Null, "", name, arguments);
    let outcome = assemble(&[call("weather", "{}"), call("weather", "{}"), call("time", "")]);
    assert_eq!(outcome.calls(), [["", "weather", "{}"], ["", "weather", "{}"], ["", "time", ""]]);
}

#[test]
fn arguments_may_come_before_the_name() {
    let outcome = assemble(&[fragment(0, "a", "", r#"{"n":"#), fragment(0, "", "weather", "1}")]);
    assert_eq!(outcome.calls(), ONE);
}

#[test]
fn a_name_may_come_in_pieces() {
    let outcome = assemble(&[
        fragment(0, "a", "wea", ""),
        fragment(0, "", "ther", ""),
        fragment(0, "", "", r#"{"n":1}"#),
    ]);
    assert_eq!(outcome.calls(), ONE);
    assert_eq!(assemble(&[fragment(0, "a", "wea", "")]).calls(), [["a", "wea", ""]]);
}

#[test]
fn a_call_sent_again_in_full_runs_once() {
    let whole = fragment(0, "a", "weather", r#"{"n":1}"#);
    assert_eq!(assemble(&[whole.clone(), whole]).calls(), ONE);
}

#[test]
fn arguments_may_be_an_object() {
    let call = json!({"id": "a", "function": {"name": "weather", "arguments": {"n": 1}}});
    let outcome = assemble(&[call]);
    assert_eq!(outcome.calls(), ONE);
    let sent = body(outcome.continuing(tool_loop("m")));
    assert_eq!(sent["messages"][3]["tool_calls"][0]["function"]["arguments"], r#"{"n":1}"#);
}

#[test]
fn blank_doubled_and_cut_arguments_reach_the_host_as_they_came() {
    for (first, second) in [("", ""), (r#"{"n":1}"#, r#"{"n":2}"#), (r#"{"n":"#, r#""cu"#)] {
        let outcome = assemble(&[fragment(0, "a", "weather", first), fragment(0, "", "", second)]);
        let joined = format!("{first}{second}");
        assert_eq!(outcome.calls(), [["a", "weather", joined.as_str()]]);
    }
}

#[test]
fn a_legacy_function_call_is_a_call() {
    let outcome = deltas(json!([
        {"function_call": {"name": "weather", "arguments": "{"}},
        {"function_call": {"arguments": "}"}},
    ]));
    assert_eq!(outcome.calls(), [["", "weather", "{}"]]);
}

#[test]
fn calls_are_delivered_despite_an_early_stop() {
    let chunk = |call: Value| {
        json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]}).to_string()
    };
    let first = chunk(fragment(0, "a", "weather", r#"{"n":1}"#));
    let second = chunk(fragment(0, "b", "weather", r#"{"n":2}"#));
    let outcome = stream(&[&first, &second]);
    assert_eq!(outcome.calls(), TWO);
    assert_eq!(outcome.finish, Some(FinishReason::Stop));
}

#[test]
fn a_call_that_never_gets_a_name_is_a_failure() {
    assert!(assemble(&[fragment(0, "a", "", "{}")]).error().contains("without a name"));
}

#[test]
fn thought_signatures_go_back_where_they_came_from() {
    let signed = |signature: &str| json!({"google": {"thought_signature": signature}});
    let first = json!({"id": "a", "function": {"name": "weather"}, "extra_content": signed("A")});
    let outcome = deltas(json!([
        {"tool_calls": [first]},
        {"tool_calls": [{"id": "b", "function": {"name": "weather"}}]},
        {"extra_content": signed("B")},
    ]));
    let sent = body(outcome.continuing(tool_loop("m")));
    let turn = &sent["messages"][3];
    assert_eq!(turn["tool_calls"][0]["extra_content"], signed("A"));
    assert_eq!(turn["tool_calls"][1].get("extra_content"), None);
    assert_eq!(turn["extra_content"], signed("B"));
}
