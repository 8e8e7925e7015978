//! Exchanges on which a new version is rehearsed.

use pooka_openai_dialect::samples::{embeddings, question, stream, tool_loop};
use pooka_plugin_sdk::provider::{Request, Sample};

const MODEL: &str = "gpt-5-mini";

pub fn all() -> Vec<Sample> {
    let at_openai = |request: Request| Request { endpoint: crate::BASE_URL.into(), ..request };
    vec![
        stream(
            "text",
            at_openai(question(MODEL)),
            &[
                r#"{"choices":[{"index":0,"delta":{"role":"assistant","content":"你好"}}]}"#,
                r#"{"choices":[{"index":0,"delta":{"content":"！🎉"},"finish_reason":"stop"}]}"#,
                r#"{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3}}"#,
                "[DONE]",
            ],
        ),
        stream(
            "reasoning",
            question("local"),
            &[
                r#"{"choices":[{"delta":{"reasoning_content":"A greeting."}}]}"#,
                r#"{"choices":[{"delta":{"content":"Hello."},"finish_reason":"stop"}]}"#,
                "[DONE]",
            ],
        ),
        stream(
            "think-tags",
            question("local"),
            &[
                r#"{"choices":[{"delta":{"content":"<think>A greeting.</th"}}]}"#,
                r#"{"choices":[{"delta":{"content":"ink>\n\nHello."}}]}"#,
                "[DONE]",
            ],
        ),
        stream(
            "tools",
            at_openai(tool_loop(MODEL)),
            &[
                r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"weather","arguments":""}}]}}]}"#,
                r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"city\":\"北京\"}"}}]}}]}"#,
                r#"{"choices":[{"delta":{"tool_calls":[{"index":1,"id":"call_2","type":"function","function":{"name":"weather","arguments":"{\"city\":\"Lima\"}"}}]}}]}"#,
                r#"{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}"#,
                "[DONE]",
            ],
        ),
        Sample::json(
            "error",
            at_openai(question(MODEL)),
            429,
            r#"{"error":{"message":"No credit is left.","type":"insufficient_quota","code":"insufficient_quota"}}"#,
        ),
        embeddings("text-embedding-3-small"),
    ]
}
