//! The orders of events that a real server produces only by chance.

use serde_json::{Value, json};

use super::{Outbox, Rounds, Translator};

fn frames(mut translator: Translator, events: Vec<Value>) -> Vec<Value> {
    let mut out = Outbox::new(0);
    translator.translate(serde_json::from_value(events.into()).unwrap(), &mut out);
    out.take().iter().map(|frame| json!(frame)).collect()
}

/// Of each frame that has any of these fields, the first.
fn shown<'a>(frames: &'a [Value], fields: &[&str]) -> Vec<&'a str> {
    frames
        .iter()
        .filter_map(|frame| fields.iter().find_map(|field| frame[*field].as_str()))
        .collect()
}

fn call(id: &str, name: &str) -> Value {
    json!({"type": "tool_call", "call_id": id, "name": name, "arguments": {}})
}

fn result(id: &str, name: &str) -> Value {
    json!({"type": "tool_result", "call_id": id, "name": name, "content": id, "is_error": false, "duration_ms": 0})
}

fn task(id: &str, status: &str) -> Value {
    json!({"id": id, "title": id, "description": id, "priority": "low", "dependencies": [], "agent": "assistant", "status": status})
}

fn update(id: &str, status: &str) -> Value {
    json!({"type": "task_updated", "task": task(id, status)})
}

fn of_task(id: &str, event: Value) -> Value {
    json!({"type": "task_event", "task_id": id, "event": event})
}

#[test]
fn one_tools_results_keep_the_order_of_its_cards() {
    let events = vec![
        call("first", "search"),
        call("second", "search"),
        call("other", "clock"),
        result("second", "search"),
        result("other", "clock"),
        result("first", "search"),
    ];
    let frames = frames(Translator::Rounds(Rounds::default()), events);
    assert_eq!(frames[0]["tools"].as_array().unwrap().len(), 3);
    assert_eq!(shown(&frames, &["toolResult"]), ["other", "first", "second"]);
}

#[test]
fn tasks_that_run_together_are_shown_one_after_the_other() {
    let events = vec![
        json!({"type": "plan", "call_id": "c", "tasks": [task("a", "pending"), task("b", "pending")]}),
        update("a", "in_progress"),
        update("b", "in_progress"),
        of_task("b", call("quick", "search")),
        of_task("a", call("slow", "search")),
        of_task("b", result("quick", "search")),
        update("b", "completed"),
        update("a", "cancelled"),
    ];
    let frames = frames(Translator::Planning(Box::default()), events);
    assert_eq!(
        shown(&frames, &["status", "toolResult"]),
        [
            "in_progress",
            "the run ended during this call",
            "failed",
            "in_progress",
            "quick",
            "completed"
        ]
    );
}
