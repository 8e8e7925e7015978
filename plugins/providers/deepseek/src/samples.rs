//! Exchanges on which a new version is rehearsed.

use pooka_openai_dialect::samples::{question, stream, tool_loop};
use pooka_plugin_sdk::provider::Sample;

const MODEL: &str = "deepseek-flash";

pub fn all() -> Vec<Sample> {
    vec![
        stream(
            "reasoning",
            question(MODEL),
            &[
                r#"{"choices":[{"delta":{"role":"assistant","content":null,"reasoning_content":"问候。"}}]}"#,
                r#"{"choices":[{"delta":{"content":"你好！","reasoning_content":null}}]}"#,
                r#"{"choices":[{"delta":{"content":""},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":5,"prompt_cache_hit_tokens":4,"prompt_cache_miss_tokens":5,"completion_tokens_details":{"reasoning_tokens":2}}}"#,
                "[DONE]",
            ],
        ),
        stream(
            "tools",
            tool_loop(MODEL),
            &[
                r#"{"choices":[{"delta":{"content":null,"reasoning_content":"Two more."}}]}"#,
                r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"call_1","function":{"name":"weather","arguments":""}}]}}]}"#,
                r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"city\":\"北京\"}"}}]}}]}"#,
                r#"{"choices":[{"delta":{"tool_calls":[{"index":1,"id":"call_2","function":{"name":"weather","arguments":"{\"city\":\"Lima\"}"}}]},"finish_reason":"tool_calls"}]}"#,
                "[DONE]",
            ],
        ),
        Sample::json(
            "error",
            question(MODEL),
            402,
            r#"{"error":{"message":"Insufficient Balance","type":"unknown_error","param":null}}"#,
        ),
    ]
}
