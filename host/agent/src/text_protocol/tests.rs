use std::sync::{Arc, Mutex};

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use pooka_core::message::{Content, Media, MediaSource, Message, Role, ToolCall, ToolResult};
use pooka_core::model::{ChatRequest, Delta, FinishReason, Model, Usage};
use pooka_core::reply::Reply;
use pooka_core::tool::ToolSpec;
use pooka_core::{Problem, Result, lock};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value, json};

use super::TextProtocol;
use super::parser::Parser;

struct Scripted {
    deltas: Vec<Result<Delta>>,
    sent: Arc<Mutex<ChatRequest>>,
}

impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn chat(&self, request: ChatRequest) -> BoxStream<'static, Result<Delta>> {
        *lock(&self.sent) = request;
        futures::stream::iter(self.deltas.clone()).boxed()
    }
}

fn tools() -> Vec<Arc<ToolSpec>> {
    let spec = |name: &str, input_schema: Value| {
        let description = format!("Tells the {name}.");
        let extra = Map::new();
        Arc::new(ToolSpec { name: name.into(), description, input_schema, read_only: true, extra })
    };
    vec![
        spec("weather", json!({"properties": {"city": {"type": "string"}}, "required": ["city"]})),
        spec("time", json!({"type": "object"})),
    ]
}

fn request(messages: Vec<Message>, tools: Vec<Arc<ToolSpec>>) -> ChatRequest {
    ChatRequest {
        messages: messages.into_iter().map(Arc::new).collect(),
        tools,
        options: Map::new(),
    }
}

/// What the provider was sent, and what the loop received.
fn exchange(request: ChatRequest, deltas: Vec<Result<Delta>>) -> (ChatRequest, Vec<Result<Delta>>) {
    let sent = Arc::new(Mutex::new(ChatRequest::default()));
    let model = TextProtocol(Box::new(Scripted { deltas, sent: sent.clone() }));
    let received = model.chat(request).collect::<Vec<_>>().now_or_never().unwrap();
    let request = lock(&sent).clone();
    (request, received)
}

fn reply_of(pieces: &[&str], finish: FinishReason) -> Message {
    let texts = pieces.iter().map(|piece| Delta::Text((*piece).to_owned()));
    let deltas = texts.chain([Delta::Finish(finish)]).map(Ok).collect();
    let mut reply = Reply::default();
    for delta in exchange(request(Vec::new(), tools()), deltas).1 {
        reply.push(match delta.unwrap() {
            Delta::ToolCall { name, .. } => Delta::ToolCall { id: String::new(), name },
            other => other,
        });
    }
    let ended = reply.finish;
    let message = reply.into_message();
    let has_call = message.tool_calls().next().is_some();
    assert_eq!(ended, Some(if has_call { FinishReason::ToolCalls } else { finish }));
    message
}

fn reply(text: &str) -> Message {
    reply_of(&[text], FinishReason::Stop)
}

/// The arguments are `None` if the loop would refuse them.
fn call_in(message: &Message) -> (&str, Option<Value>) {
    let calls: Vec<_> = message.tool_calls().collect();
    assert_eq!(calls.len(), 1, "{message:?}");
    (calls[0].name.as_str(), calls[0].parse_arguments().ok().map(Value::Object))
}

fn call(name: &str, arguments: &str) -> Content {
    Content::ToolCall(ToolCall { id: name.into(), name: name.into(), arguments: arguments.into() })
}

fn result(content: &str, media: Vec<Media>, is_error: bool) -> Message {
    let (call_id, name) = (String::new(), String::new());
    ToolResult { call_id, name, content: content.into(), media, is_error }.into()
}

#[test]
fn each_way_of_writing_an_action_gives_the_same_call() {
    for action in [
        r#"Action: weather[{"city": "Oslo"}]"#,
        r#"**Action:** weather[{"city": "Oslo"}]"#,
        r#"**ACTION**：`Weather`[{"city": "Oslo"}]"#,
        r#"**Action: weather[{"city": "Oslo"}]**"#,
        r#"Action: weather({"city": "Oslo"})"#,
        r#"Action: weather["city": "Oslo"]"#,
        r#"Action: weather["Oslo"]"#,
        "action: weather[Oslo]\nObservation: [rain]\nAction: Finish[Rain.]",
        "Action: weather\nAction Input: {\"city\": \"Oslo\"}\nAction: time[]",
        "**Action:** weather\n**Action Input:** Oslo\n**",
        "Action: weather\r\nAction Input:\r\n```json\r\n{\"city\": \"Oslo\"}\r\n```",
        "Action:\n```\nweather[{\"city\": \"Oslo\"}]\n```",
        "```\nAction: weather[Oslo]\n```",
    ] {
        for gap in ["\n", " "] {
            let message = reply(&format!("Thought: Look it up.{gap}{action}"));
            assert_eq!(call_in(&message), ("weather", Some(json!({"city": "Oslo"}))), "{action}");
            assert_eq!(message.reasoning(), "Look it up.", "{action}");
            assert_eq!(message.text(), "", "{action}");
        }
    }
}

#[test]
fn a_tool_can_be_called_without_arguments() {
    for text in ["Action: time[]", "Action: time", "Action: time\nAction Input: None"] {
        assert_eq!(call_in(&reply(text)), ("time", Some(json!({}))), "{text}");
    }
}

#[test]
fn brackets_and_labels_inside_arguments_are_kept() {
    let message = reply(r#"Action: weather[{"city": "]\nAction: x["}]"#);
    assert_eq!(call_in(&message).1, Some(json!({"city": "]\nAction: x["})));
}

#[test]
fn a_malformed_action_is_a_call_that_the_loop_refuses() {
    for text in [
        "Action: weather[{city: Oslo}]",
        r#"Action: weather[{"city": "Oslo"}, {"city": "Rome"}]"#,
        r#"Action: weather[city="Oslo"]"#,
        "Action: weather[Os]lo]",
        "Action: weather[Oslo",
        "Action: time[",
        "Action: time[now]",
    ] {
        assert_eq!(call_in(&reply(text)).1, None, "{text}");
    }
    assert_eq!(call_in(&reply("Action: I will look outside")).0, "I will look outside");
    assert_eq!(call_in(&reply("Action:")).0, "unnamed");
}

#[test]
fn a_reply_that_was_cut_short_runs_no_half_action_and_loses_no_text() {
    for text in ["Action: time", "Action: weather\nAction Input: Os"] {
        assert_eq!(call_in(&reply_of(&[text], FinishReason::Length)).1, None, "{text}");
    }
    assert_eq!(reply_of(&["Action: Finish[See [1]"], FinishReason::Length).text(), "See [1]");
}

#[test]
fn each_way_of_answering_gives_only_the_answer() {
    for (text, answer) in [
        ("Thought: Easy.\nAction: Finish[a[0]\nand [b]]\n", "a[0]\nand [b]"),
        ("Action: Finish[(0, 1] or [2, 3)]", "(0, 1] or [2, 3)"),
        ("Action: Finish[Plan\nAction: rest]", "Plan\nAction: rest"),
        ("**Action: finish[四]** Anything else?", "四"),
        ("Action: Finish[4]\nObservation: [ok]", "4"),
        ("Action: Finish[4]\nAction: time[]", "4"),
        ("Action: Finish[unclosed", "unclosed"),
        ("Action: Finish\nAction Input: 4", "4"),
        ("Thought: Easy.\nAction: None\nFinal Answer: 4", "4"),
        ("**Final answer：** **4** [1]\nAction: none", "**4** [1]\nAction: none"),
        ("**Final Answer: 4**", "**4**"),
        ("Final Answer: 4\nObservation: right", "4"),
        ("Thought: It is 4.\n", "It is 4."),
        ("Actions speak.\n\n* Thought", "Actions speak.\n\n* Thought"),
        ("```yaml\naction: allow\n```", "```yaml\naction: allow\n```"),
    ] {
        let message = reply(text);
        assert_eq!((message.text().as_str(), message.tool_calls().count()), (answer, 0), "{text}");
    }
}

#[test]
fn an_action_after_prose_is_still_an_action() {
    let message = reply("Let me check.\nAction: time[]");
    assert_eq!((message.text().as_str(), call_in(&message).0), ("Let me check.", "time"));
}

#[test]
fn text_streams_as_soon_as_its_kind_is_known() {
    assert_eq!(Parser::new(tools()).push("H"), [Delta::Text("H".into())]);

    let mut parser = Parser::new(tools());
    assert!(parser.push("Thou").is_empty());
    assert_eq!(parser.push("ght: Easy\nAct"), [Delta::Reasoning("Easy".into())]);
    assert_eq!(parser.push("ion: Finish[See [1] and"), [Delta::Text("See [1] and".into())]);
}

#[test]
fn reasoning_usage_and_errors_pass_through() {
    let deltas = vec![
        Ok(Delta::Reasoning("Action: time[]".into())),
        Ok(Delta::Usage(Usage { input_tokens: 3, ..Usage::default() })),
        Err(Problem::invalid("refused")),
    ];
    assert_eq!(exchange(request(Vec::new(), tools()), deltas.clone()).1, deltas);
}

#[test]
fn history_is_sent_as_alternating_text() {
    let map = Media { media_type: "image/png".into(), source: MediaSource::Data(vec![1]) };
    let thought = Content::Reasoning("Check both.".into());
    let history = vec![
        Message::of_text(Role::System, "Be brief."),
        Message::of_text(Role::User, "Hi"),
        Message::of_text(Role::Assistant, "Hello"),
        Message::of_text(Role::User, "Oslo?"),
        Message::new(Role::Assistant, [thought, call("time", ""), call("weather", r#"{"a":1}"#)]),
        result("no clock", Vec::new(), true),
        result("rain", vec![map.clone()], false),
        Message::of_text(Role::User, "Well?"),
    ];
    let (sent, _) = exchange(request(history, tools()), Vec::new());

    let system = sent.messages[0].text();
    assert!(system.starts_with("Be brief.") && system.contains("- weather: Tells the weather."));
    assert!(sent.tools.is_empty());
    let actions = "Thought: Check both.\nAction: time[{}]\nAction: weather[{\"a\":1}]";
    let observed = Content::Text("Observation: Error: no clock\n\nObservation: rain".into());
    let expected = [
        Message::of_text(Role::User, "Hi"),
        Message::of_text(Role::Assistant, "Final Answer: Hello"),
        Message::of_text(Role::User, "Oslo?"),
        Message::of_text(Role::Assistant, actions),
        Message::new(Role::User, [observed, Content::Media(map), Content::Text("Well?".into())]),
    ];
    assert_eq!(sent.messages[1..], expected.map(Arc::new));
}

#[test]
fn the_last_round_is_told_to_finish() {
    let history = vec![
        Message::of_text(Role::User, "When?"),
        Message::new(Role::Assistant, [call("time", "{}")]),
        result("noon", Vec::new(), false),
    ];
    let (sent, _) = exchange(request(history, Vec::new()), Vec::new());
    assert!(sent.messages[0].text().starts_with("No tool can be used now"));
    assert_eq!(sent.messages[3].text(), "Observation: noon");
}

#[test]
fn a_chat_without_tools_is_untouched() {
    let plain = request(vec![Message::of_text(Role::User, "Hi")], Vec::new());
    let deltas = vec![Ok(Delta::Text("Action: none".into()))];
    let (sent, received) = exchange(plain.clone(), deltas.clone());
    assert_eq!((sent.messages, sent.options, received), (plain.messages, plain.options, deltas));
}

#[test]
fn the_callers_stop_sequences_are_kept() {
    for (asked, expected) in [
        (json!(null), json!(["Observation:"])),
        (json!("END"), json!(["END", "Observation:"])),
        (json!(["Observation:"]), json!(["Observation:"])),
        (json!(["a", "b", "c", "d"]), json!(["a", "b", "c", "d"])),
    ] {
        let mut asking = request(Vec::new(), tools());
        asking.options.insert("stop".into(), asked);
        assert_eq!(exchange(asking, Vec::new()).0.options["stop"], expected);
    }
}

const FRAGMENTS: &str = "Thought:|\nAction: |**Action:**|\nAction Input:|\nFinal Answer：|\
    \nObservation:|Finish[|weather|time[]|{\"city\":\"]\"}|[|]|(|*|```|\n| |天气。|Act|None";

fn any_reply() -> impl Strategy<Value = String> {
    let fragment = proptest::sample::select(FRAGMENTS.split('|').collect::<Vec<_>>());
    proptest::collection::vec(fragment, 0..12).prop_map(|fragments| fragments.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_split_of_a_reply_gives_the_same_message(
        text in any_reply(),
        cuts in proptest::collection::vec(any::<bool>(), 1..16),
    ) {
        let mut bounds = vec![0];
        let places = text.char_indices().zip(cuts.iter().cycle());
        bounds.extend(places.filter(|(_, cut)| **cut).map(|((at, _), _)| at));
        bounds.push(text.len());
        let pieces: Vec<_> = bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect();
        prop_assert_eq!(reply_of(&pieces, FinishReason::Stop), reply(&text));
    }
}
