use pooka_plugin_sdk::provider::{FailureKind, Sample};

use super::*;
use crate::samples::question;

const RETRY: FailureKind = FailureKind::Retry(None);

const SHAPES: [&str; 8] = [
    r#"{"error":{"message":"No luck","type":"x","param":null,"code":null}}"#,
    r#"{"error":"No luck"}"#,
    r#"{"error":["No luck"]}"#,
    r#"[{"error":{"code":400,"message":"No luck","status":"INVALID_ARGUMENT"}}]"#,
    r#"{"object":"error","message":"No luck","code":400}"#,
    r#"{"code":"Bad","message":"No luck","request_id":"r"}"#,
    r#"{"detail":"No luck"}"#,
    r#"{"choices":null,"base_resp":{"status_code":2013,"status_msg":"No luck"}}"#,
];

#[test]
fn the_providers_words_are_found_in_any_shape_and_place() {
    for shape in SHAPES {
        assert_eq!(response(400, shape).error(), "No luck");
        assert_eq!(response(400, &format!("data: {shape}\n\n")).error(), "No luck");
        assert_eq!(response(200, shape).error(), "No luck");
        for prefix in ["data: ", "error: ", "event: error\ndata: ", ""] {
            let text = format!("data: {HI}\n\n{prefix}{shape}\n\ndata: [DONE]\n\n");
            let outcome = response(200, &text);
            assert_eq!(outcome.error(), "No luck", "{text}");
            assert_eq!(outcome.finish, None);
        }
    }
}

#[test]
fn an_error_event_may_be_plain_text() {
    assert_eq!(response(200, "event: error\ndata: No luck\n\n").error(), "No luck");
    assert_eq!(response(200, "error: \"No luck\"\n\ndata: [DONE]\n\n").error(), "No luck");
}

#[test]
fn an_error_inside_a_choice_ends_the_reply() {
    let chunk =
        r#"{"choices":[{"error":{"code":502,"message":"Gone","metadata":{"raw":"reset"}}}]}"#;
    let outcome = stream(&[HI, chunk, "[DONE]"]);
    assert_eq!((outcome.kind(), outcome.error()), (RETRY, "Gone: reset"));
    assert_eq!(stream(&[HI, r#"{"choices":[{"finish_reason":"error"}]}"#]).kind(), RETRY);
}

#[test]
fn errors_are_classified_by_status_and_wording() {
    for (status, error, kind) in [
        (401, json!({"message": "Who?"}), FailureKind::Auth),
        (400, json!({"message": "API key not valid."}), FailureKind::Auth),
        (403, json!({"message": "Flagged by moderation"}), FailureKind::Filtered),
        (400, json!({"code": "content_filter"}), FailureKind::Filtered),
        (402, json!({"message": "Pay"}), FailureKind::Quota),
        (400, json!({"code": "context_length_exceeded"}), FailureKind::ContextTooLong),
        (500, json!({"type": "exceed_context_size_error"}), FailureKind::ContextTooLong),
        (404, json!({"message": "No such model; try again"}), FailureKind::Other),
        (408, json!({"message": "Slow"}), RETRY),
        (429, json!({"message": "Busy"}), RETRY),
        (503, json!({"message": "Loading"}), RETRY),
        (200, json!({"code": 429, "message": "Busy"}), RETRY),
        (200, json!({"type": "server_error"}), RETRY),
        (200, json!({"code": 400, "message": "Bad timeout"}), FailureKind::Other),
    ] {
        assert_eq!(response(status, &json!({"error": error}).to_string()).kind(), kind, "{error}");
    }
}

#[test]
fn an_error_status_fails_whatever_the_body() {
    let page = "<html><head><title>Bad Gateway</title></head><body>…</body></html>";
    assert_eq!(response(502, page).error(), "HTTP 502: a web page titled \"Bad Gateway\"");
    assert_eq!(response(503, "").error(), "HTTP 503 with an empty body");
    assert_eq!(response(404, "404 page not found").error(), "HTTP 404: 404 page not found");
    assert_eq!(response(500, &format!("data: {STOP}\n\n")).kind(), RETRY);
    assert_eq!(response(301, "").kind(), FailureKind::Other);
}

#[test]
fn an_answer_from_something_else_points_at_the_base_url() {
    for text in [
        "<!doctype html><title>Sign in</title>",
        "Ollama is running",
        r#"{"status":"ok"}"#,
        "data: {\"type\":\"message_start\"}\n\ndata: [DONE]\n\n",
    ] {
        assert!(response(200, text).error().contains("check the base URL"), "{text}");
    }
}

#[test]
fn a_huge_error_is_shortened() {
    for length in [5_000, 30_000] {
        let outcome = response(400, &json!({"error": "猫".repeat(length)}).to_string());
        assert!(outcome.error().chars().count() <= 1001);
        assert!(outcome.error().ends_with("猫…"));
    }
}

#[test]
fn retry_headers_are_obeyed() {
    let kind = |status: u16, name: &str, value: &str| {
        let mut sample = Sample::json("test", question("m"), status, "{}");
        sample.headers.push((name.into(), value.into()));
        testing::decode::<Plain>(&sample).kind()
    };
    assert_eq!(kind(429, "retry-after-ms", "250.5"), FailureKind::Retry(Some(250)));
    assert_eq!(kind(429, "retry-after-ms", "soon"), RETRY);
    assert_eq!(kind(500, "x-should-retry", "false"), FailureKind::Other);
    assert_eq!(kind(400, "x-should-retry", "true"), RETRY);
}
