//! Exchanges on which a new version is rehearsed.

use pooka_openai_dialect::samples::{embeddings, question, stream, tool_loop};
use pooka_plugin_sdk::provider::Sample;

const MODEL: &str = "glm-4.7";

pub fn all() -> Vec<Sample> {
    vec![
        stream(
            "reasoning",
            question(MODEL),
            &[
                r#"{"choices":[{"index":0,"delta":{"role":"assistant","reasoning_content":"问候。"}}]}"#,
                r#"{"choices":[{"index":0,"delta":{"content":"你好！"}}]}"#,
                r#"{"choices":[{"index":0,"finish_reason":"stop","delta":{"content":""}}],"usage":{"prompt_tokens":9,"completion_tokens":5,"total_tokens":14}}"#,
                "[DONE]",
            ],
        ),
        stream(
            "tools",
            tool_loop(MODEL),
            &[
                r#"{"choices":[{"delta":{"reasoning_content":"Two more."}}]}"#,
                r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"call_1","function":{"name":"weather","arguments":"{\"city\":\"北京\"}"}},{"index":1,"id":"call_2","function":{"name":"weather","arguments":{"city":"Lima"}}}]},"finish_reason":"tool_calls"}]}"#,
                "[DONE]",
            ],
        ),
        Sample::json(
            "error",
            question(MODEL),
            429,
            r#"{"error":{"code":"1113","message":"余额不足"}}"#,
        ),
        embeddings("embedding-3"),
    ]
}
