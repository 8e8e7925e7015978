//! Exchanges on which a new version is rehearsed.

use pooka_openai_dialect::samples::{question, stream, tool_loop};
use pooka_plugin_sdk::provider::Sample;

const MODEL: &str = "MiniMax-M3";

pub fn all() -> Vec<Sample> {
    vec![
        stream(
            "think-tags",
            question(MODEL),
            &[
                r#"{"choices":[{"delta":{"role":"","content":"<think>问候。</thi"}}],"usage":{"total_tokens":0}}"#,
                r#"{"choices":[{"delta":{"role":"","content":"nk>\n\n你好！"}}],"base_resp":{"status_code":0,"status_msg":""}}"#,
                r#"{"choices":[{"finish_reason":"stop","message":{"content":"<think>问候。</think>\n\n你好！"}}],"usage":{"prompt_tokens":9,"completion_tokens":5}}"#,
            ],
        ),
        stream(
            "tools",
            tool_loop(MODEL),
            &[
                r#"{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"Two"}]}}]}"#,
                r#"{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"Two more."}]}}]}"#,
                r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"call_1","function":{"name":"weather","arguments":"{\"city\":\"北京\"}"}},{"index":1,"id":"call_2","function":{"name":"weather","arguments":"{\"city\":\"Lima\"}"}}]},"finish_reason":"tool_calls"}]}"#,
            ],
        ),
        Sample::json(
            "error",
            question(MODEL),
            200,
            r#"{"choices":null,"base_resp":{"status_code":1008,"status_msg":"insufficient balance"}}"#,
        ),
    ]
}
