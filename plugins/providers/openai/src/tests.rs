use pooka_openai_dialect::samples::{question, tool_loop};
use pooka_openai_dialect::testing::{body, decode, sample, stream};
use pooka_plugin_sdk::provider::{Credential, FailureKind, Provider, Request, Sample};
use serde_json::json;

use crate::server::Server;
use crate::{BASE_URL, OpenAi};

pooka_openai_dialect::test_samples!(OpenAi);

const AZURE: &str = "https://acme.openai.azure.com/openai/v1";
const LOCAL: &str = "http://localhost:8080/v1";
const OLLAMA: &str = "http://localhost:11434/v1";

fn at(endpoint: &str, request: Request) -> Request {
    Request { endpoint: endpoint.into(), ..request }
}

#[test]
fn a_server_is_known_by_its_host_alone() {
    assert_eq!(Server::at("https://EU.api.openai.com:443/v1"), Server::OpenAi);
    assert_eq!(Server::at("http://[::1]:11434/v1"), Server::Ollama);
    for lookalike in ["https://api.openai.com.example/v1", "https://example.com/api.openai.com", ""]
    {
        assert_eq!(Server::at(lookalike), Server::Other);
    }
}

#[test]
fn the_token_limit_goes_under_the_name_that_the_server_reads() {
    let limited = || question("m").with_options(json!({"max_tokens": 9}));
    for (endpoint, sent, unsent) in [
        (BASE_URL, "max_completion_tokens", "max_tokens"),
        (AZURE, "max_completion_tokens", "max_tokens"),
        (LOCAL, "max_tokens", "max_completion_tokens"),
    ] {
        let request = body::<OpenAi>(at(endpoint, limited()));
        assert_eq!(request[sent], 9);
        assert_eq!(request.get(unsent), None);
    }
    let options = json!({"max_tokens": 9, "adapter": {"max_tokens_field": "max_tokens"}});
    assert_eq!(body::<OpenAi>(at(AZURE, question("m").with_options(options)))["max_tokens"], 9);
}

#[test]
fn only_azure_takes_the_key_in_its_own_header() {
    let http = |endpoint: &str| OpenAi::encode(at(endpoint, question("m"))).unwrap().0;
    assert_eq!(http(AZURE).credential, Some(Credential::new("api-key", "")));
    assert_eq!(http(BASE_URL).credential, None);
    assert_eq!(http(BASE_URL).path, "chat/completions");
}

#[test]
fn reasoning_goes_back_only_to_servers_that_take_it() {
    let outcome = stream::<OpenAi>(&[
        r#"{"choices":[{"delta":{"reasoning":"Hm.","tool_calls":[{"id":"a","function":{"name":"weather"}}]}}]}"#,
        "[DONE]",
    ]);
    let messages = |endpoint: &str| {
        body::<OpenAi>(at(endpoint, outcome.continuing(tool_loop("m"))))["messages"].clone()
    };
    assert_eq!(messages(LOCAL)[3]["reasoning"], "Hm.");
    assert!(!messages(BASE_URL).to_string().contains("reasoning"));
    assert_eq!(messages("https://api.deepseek.com")[1]["reasoning_content"], "Oslo first.");
}

#[test]
fn the_thinking_switch_takes_each_servers_form() {
    let off = |endpoint: &str| {
        body::<OpenAi>(at(endpoint, question("m").with_options(json!({"enable_thinking": false}))))
    };
    assert_eq!(off(LOCAL)["chat_template_kwargs"], json!({"enable_thinking": false}));
    assert_eq!(off(OLLAMA)["reasoning_effort"], "none");
    assert_eq!(off("https://openrouter.ai/api/v1")["reasoning"], json!({"enabled": false}));
    assert_eq!(off(BASE_URL), body::<OpenAi>(at(BASE_URL, question("m"))));
}

#[test]
fn ollama_is_offered_no_tools_when_calls_are_ruled_out() {
    let request = at(OLLAMA, tool_loop("m").with_options(json!({"tool_choice": "none"})));
    assert_eq!(body::<OpenAi>(request).get("tools"), None);
}

#[test]
fn insufficient_quota_is_final_except_at_dashscope() {
    assert_eq!(sample::<OpenAi>("error").kind(), FailureKind::Quota);
    let request = at("https://dashscope.aliyuncs.com/compatible-mode/v1", question("m"));
    let throttle = Sample::json("test", request, 429, r#"{"error":{"code":"insufficient_quota"}}"#);
    assert_eq!(decode::<OpenAi>(&throttle).kind(), FailureKind::Retry(None));
}

#[test]
fn vectors_are_asked_for_in_base64_only_where_that_is_known_to_work() {
    let embed = |endpoint: &str| body::<OpenAi>(at(endpoint, Request::embed("m", &["a"])));
    assert_eq!(embed(BASE_URL)["encoding_format"], "base64");
    assert_eq!(embed(LOCAL).get("encoding_format"), None);
}

#[test]
fn parallel_calls_are_decoded() {
    assert_eq!(
        sample::<OpenAi>("tools").calls(),
        [["call_1", "weather", r#"{"city":"北京"}"#], ["call_2", "weather", r#"{"city":"Lima"}"#]]
    );
}
