//! Clients of ai_chat.

use futures::{SinkExt, StreamExt};
use reqwest::Method;
use rustix::process::Signal;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use crate::support::app::Answer;
use crate::support::*;

pub struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Socket {
    /// The error is the status of a refusal.
    pub async fn connect(api: &Api, session: &str, origin: Option<&str>) -> Result<Self, u16> {
        let url = format!("{}/ws/{session}", api.url.replace("http://", "ws://"));
        let mut request = url.into_client_request().unwrap();
        if let Some(origin) = origin {
            request.headers_mut().insert("origin", origin.parse().unwrap());
        }
        if let Some(key) = &api.key {
            request.headers_mut().insert("authorization", format!("Bearer {key}").parse().unwrap());
        }
        match connect_async(request).await {
            Ok((stream, _)) => Ok(Self(stream)),
            Err(Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("cannot connect: {error}"),
        }
    }

    pub async fn open(api: &Api, session: &str) -> Self {
        Self::connect(api, session, None).await.unwrap()
    }

    /// The answer to a message that needs no tool.
    pub async fn ask(&mut self, content: &str) -> String {
        self.send(message(content, "agent")).await;
        fields(&self.until("assistant_end").await, "assistant_chunk", "content").concat()
    }

    async fn send(&mut self, frame: Value) {
        self.0.send(Message::text(frame.to_string())).await.unwrap();
    }

    /// `None` once the socket is closed.
    async fn packet(&mut self) -> Option<Message> {
        tokio::time::timeout(PATIENCE, self.0.next()).await.unwrap()?.ok()
    }

    /// The frames up to and including the next of this type.
    async fn until(&mut self, kind: &str) -> Vec<Value> {
        let mut frames: Vec<Value> = Vec::new();
        while frames.last().is_none_or(|frame| frame["type"] != kind) {
            match self.packet().await {
                Some(Message::Text(text)) => frames.push(serde_json::from_str(&text).unwrap()),
                Some(_) => {}
                None => panic!("no {kind} in {frames:?}"),
            }
        }
        frames
    }

    /// The frames of this many assistant messages. There is no frame for the end of a turn.
    async fn messages(&mut self, count: usize) -> Vec<Value> {
        let mut frames = Vec::new();
        for _ in 0..count {
            frames.extend(self.until("assistant_end").await);
        }
        frames
    }
}

fn message(content: &str, mode: &str) -> Value {
    json!({"type": "message", "content": content, "mode": mode})
}

fn to_agent(agent: &str, content: &str) -> Value {
    json!({"type": "message", "content": content, "agent_name": agent})
}

/// The frames' types but for chunks, whose number depends on timing.
fn outline(frames: &[Value]) -> String {
    let types = frames.iter().map(|frame| frame["type"].as_str().unwrap());
    types.filter(|kind| !kind.ends_with("_chunk")).collect::<Vec<_>>().join(" ")
}

fn fields(frames: &[Value], kind: &str, field: &str) -> Vec<String> {
    let frames = frames.iter().filter(|frame| frame["type"] == kind);
    frames.map(|frame| frame[field].as_str().unwrap_or_default().to_owned()).collect()
}

#[track_caller]
fn first<'a>(frames: &'a [Value], kind: &str) -> &'a Value {
    let found = frames.iter().find(|frame| frame["type"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {frames:?}"))
}

fn unfinished(text: &str) -> Script {
    Script::stream().text(text).hold(&Gate::default())
}

#[tokio::test]
async fn the_root_greets_a_program_and_sends_a_browser_to_the_console() {
    let app = App::start().await;
    assert_eq!(
        app.get("/").await.ok(),
        json!({"message": "AI Chat API is running", "version": "1.2.0 - Modular"})
    );
    assert_eq!(app.get("/health").await.ok(), json!({"status": "healthy"}));
    let page = Answer::of(app.request(Method::GET, "/").header("accept", "text/html,*/*")).await;
    assert_eq!(page.status, 307);
    assert_eq!(page.headers["location"], "/console/");
    app.get("/ws/s").await.problem(400, "invalid_request");
}

#[tokio::test]
async fn agents_are_listed_under_the_originals_names() {
    let app = App::builder().file("agents/poet.md", "Answer in verse.").start().await;
    let info = app.get("/agent/info").await.ok();
    let agent = |name: &str| {
        info.as_array().unwrap().iter().find(|agent| agent["name"] == name).unwrap().clone()
    };

    for (name, kind, cap) in [
        ("通用助理", "function_call", 10),
        ("代码理解助手", "code_understanding", 15),
        ("文档生成助手", "documentation", 20),
        ("任务规划师", "planning", 20),
        ("简单对话", "simple", 10),
        ("分析专家", "analysis", 10),
        ("编程助手", "code", 8),
        ("poet", "custom", 10),
    ] {
        let agent = agent(name);
        assert_eq!(agent["type"], kind);
        assert_eq!(agent["max_iterations"], cap);
        assert_eq!(agent["model"], "scripted");
        assert_eq!(agent["is_default"], name == "通用助理");
        assert_eq!(agent["tool_count"], agent["available_tools"].as_array().unwrap().len());
        assert!(agent["config"].is_object() && agent["specialization"].is_string());
    }
    assert_has(&agent("通用助理")["available_tools"], "calculator");
    assert_eq!(agent("简单对话")["available_tools"], json!([]));
    assert!(agent("任务规划师")["capabilities"].is_array());
    assert_eq!(agent("编程助手")["system_prompt"].as_str().unwrap().chars().count(), 103);

    let names = column(&info, "name");
    assert_eq!(
        app.get("/agent/stats").await.ok(),
        json!({"total_agents": names.len(), "default_agent": "通用助理", "active_sessions": 0, "agents": names})
    );
}

#[tokio::test]
async fn a_switch_lasts_and_a_frames_agent_is_for_that_message_only() {
    let app = App::start().await;
    app.model.always(|_| say("Done."));
    let switch = async |query: &str| app.post(&format!("/agent/switch/s{query}"), json!({})).await;

    let switched = switch("?agent_name=代码理解助手").await.ok();
    assert_eq!(switched["success"], true);
    assert_eq!(switched["old_agent"], "通用助理");
    assert_eq!(switched["new_agent"], "代码理解助手");
    assert_eq!(switched["agent_info"]["type"], "code_understanding");
    assert_eq!(app.get("/agent/stats").await.ok()["active_sessions"], 1);

    let unknown = switch("?agent_name=nobody").await.ok();
    assert_eq!(unknown["success"], false);
    assert_eq!(unknown["available_agents"][0], "通用助理");
    let missing = switch("").await;
    assert_eq!(missing.status, 422);
    assert_eq!(missing.body["detail"][0]["loc"], json!(["query", "agent_name"]));

    let mut socket = Socket::open(&app, "s").await;
    socket.send(to_agent("简单对话", "hi")).await;
    socket.messages(1).await;
    assert_has(&app.model.last().texts()[0], "conversation partner");
    socket.ask("hi").await;
    assert_has(&app.model.last().texts()[0], "You explain the code");
}

#[tokio::test]
async fn the_readmes_message_and_stop_work_and_history_outlives_the_socket() {
    let app = App::start().await;
    app.model.then(unfinished("你好，")).then(say(" again\n"));
    let mut socket = Socket::open(&app, "session_1").await;

    socket
        .send(json!({"type": "message", "content": "你好", "mode": "agent", "agent_name": "通用助理"}))
        .await;
    let frames = socket.until("response_chunk").await;
    let id = frames[1]["messageId"].as_str().unwrap();
    assert!(id.len() == 12 && u32::from_str_radix(id.strip_prefix("msg_").unwrap(), 16).is_ok());
    assert_eq!(
        frames,
        [
            json!({"type": "user_message_received", "content": "你好", "mode": "agent"}),
            json!({"type": "assistant_start", "messageId": id}),
            json!({"type": "assistant_chunk", "messageId": id, "content": "你好，"}),
            json!({"type": "response_chunk", "content": "你好，"}),
        ]
    );
    socket.send(json!({"type": "stop"})).await;
    assert_eq!(socket.messages(1).await, [json!({"type": "assistant_end", "messageId": id})]);
    drop(socket);

    let mut socket = Socket::open(&app, "session_1").await;
    socket.send(json!({"type": "stop", "messageId": id})).await;
    assert_eq!(socket.ask("More").await, " again\n");
    assert_eq!(
        app.history("session_1", "").await,
        ["user: 你好", "assistant: 你好，", "user: More", "assistant:  again\n"]
    );
}

#[tokio::test]
async fn a_tool_turn_has_the_pages_frames_and_the_readmes() {
    let app = App::start().await;
    let mut socket = Socket::open(&app, "s").await;
    let arguments = json!({"expression": "1+1"});

    for mode in ["agent", "function_call", "simple"] {
        app.model.then(call("calculator", arguments.clone())).then(say("Two."));
        socket.send(message("1+1?", mode)).await;
        let frames = socket.messages(2).await;

        assert_eq!(
            outline(&frames),
            "user_message_received assistant_start assistant_end tool_calls_start tool_call \
             tool_result assistant_start assistant_end"
        );
        assert_eq!(frames[0]["mode"], mode);
        assert_eq!(
            first(&frames, "tool_calls_start")["tools"],
            json!([{"name": "calculator", "arguments": arguments.to_string()}])
        );
        assert_eq!(
            *first(&frames, "tool_call"),
            json!({"type": "tool_call", "toolName": "calculator", "toolResult": "1+1 = 2", "tool_name": "calculator", "arguments": arguments})
        );
        assert_eq!(fields(&frames, "tool_result", "result"), ["1+1 = 2"]);
        let ids = fields(&frames, "assistant_start", "messageId");
        assert_ne!(ids[0], ids[1]);
        assert_eq!(ids, fields(&frames, "assistant_end", "messageId"));
        let is_last_round = app.model.last().texts().concat().contains("No more tools");
        assert_eq!(is_last_round, mode == "simple");
    }
}

#[tokio::test]
async fn react_mode_shows_each_thought_action_and_result() {
    let app = App::start().await;
    app.model
        .then(say("Thought: I should add.\nAction: calculator[{\"expression\": \"1+1\"}]"))
        .then(say("Thought: Once more.\nAction: calculator[{\"expression\": "))
        .then(say("Thought: I know.\nAction: Finish[Two.]"));
    let mut socket = Socket::open(&app, "s").await;
    socket.send(message("1+1?", "react")).await;
    let frames = socket.messages(1).await;

    assert_eq!(
        outline(&frames),
        "user_message_received react_start \
         react_step_start react_thought react_action tool_call_start tool_call_end tool_result react_step_end \
         react_step_start react_thought react_action tool_call_start tool_call_error react_observation tool_result react_step_end \
         react_step_start react_thought react_action react_step_end react_finish assistant_end"
    );
    let id = &first(&frames, "react_start")["messageId"];
    assert_eq!(first(&frames, "react_start")["maxSteps"], 10);
    assert_eq!(first(&frames, "react_chunk")["step"], 1);
    assert_eq!(
        fields(&frames, "react_thought", "thought"),
        ["I should add.", "Once more.", "I know."]
    );
    assert_eq!(first(&frames, "react_action")["action"], r#"calculator[{"expression":"1+1"}]"#);
    assert_eq!(first(&frames, "tool_call_start")["toolInput"], r#"{"expression":"1+1"}"#);
    assert_eq!(first(&frames, "tool_call_end")["toolResult"], "1+1 = 2");
    assert_eq!(
        *first(&frames, "react_finish"),
        json!({"type": "react_finish", "messageId": id, "answer": "Two.", "totalSteps": 3})
    );
    assert!(app.model.last().tool_names().is_empty());
}

#[tokio::test]
async fn react_mode_ends_at_its_cap_on_stop_and_on_failure() {
    let app = App::builder().config("[runs]\nmax_iterations = 1").start().await;
    app.model
        .then(say("Action: calculator[{\"expression\": \"1+1\"}]"))
        .then(say("Action: Finish[Two, so far.]"))
        .then(unfinished("Thought: Let me think about it"))
        .always(|_| Script::error(400, "refused", "not today"));
    let mut socket = Socket::open(&app, "s").await;

    socket.send(message("1+1?", "react")).await;
    assert_eq!(fields(&socket.messages(1).await, "react_max_steps", "answer"), ["Two, so far."]);

    socket.send(message("2+2?", "react")).await;
    socket.until("react_chunk").await;
    socket.send(json!({"type": "stop"})).await;
    assert_eq!(outline(&socket.messages(1).await), "react_thought react_step_end assistant_end");

    socket.send(message("3+3?", "react")).await;
    assert_has(&first(&socket.messages(1).await, "react_error")["message"], "not today");
}

#[tokio::test]
async fn a_plan_is_a_todo_list_whose_ids_no_other_plan_shares() {
    let app = App::start().await;
    let plan = json!({"tasks": [
        {"id": "1", "title": "Add", "description": "Add them", "priority": "high"},
        {"id": "2", "title": "Check", "description": "Check it", "dependencies": ["1"], "agent": "分析专家"},
        {"id": "3", "title": "Tell", "description": "Tell us", "dependencies": ["2"]},
    ]});
    let mut socket = Socket::open(&app, "s").await;
    let mut earlier = Vec::new();

    for _ in 0..2 {
        app.model
            .then(call("run_plan", plan.clone()))
            .then(say("Two."))
            .then(Script::error(400, "refused", "not today"))
            .then(say("One of three is done."));
        socket.send(to_agent("任务规划师", "Work it out")).await;
        let frames = socket.messages(4).await;

        assert_eq!(
            outline(&frames),
            "user_message_received planning_start assistant_start planning_status_update assistant_end todo_list \
             todo_update assistant_start assistant_end todo_update \
             todo_update assistant_start assistant_end todo_update \
             todo_update assistant_start assistant_end"
        );
        let list = first(&frames, "todo_list");
        assert_eq!(list["messageId"], first(&frames, "planning_start")["messageId"]);
        let ids = column(&list["tasks"], "id");
        assert_eq!(
            list["tasks"][1],
            json!({
                "id": ids[1], "title": "Check", "description": "Check it", "status": "pending", "priority": "medium",
                "dependencies": [ids[0]], "assigned_agent": "分析专家", "result": null, "error": null,
            })
        );
        assert_eq!(
            fields(&frames, "todo_update", "task_id"),
            [0_usize, 0, 1, 1, 2].map(|index| ids[index].clone())
        );
        assert_eq!(
            fields(&frames, "todo_update", "status"),
            ["in_progress", "completed", "in_progress", "failed", "failed"]
        );
        assert_eq!(fields(&frames, "todo_update", "result")[1], "Two.");
        assert_has(&fields(&frames, "todo_update", "error")[3], "not today");
        assert!(ids.iter().all(|id| !earlier.contains(id)));
        earlier = ids;
    }

    app.model.then(say("That needs no plan."));
    socket.send(to_agent("任务规划师", "Hello")).await;
    assert_eq!(first(&socket.messages(1).await, "todo_list")["tasks"], json!([]));
}

#[tokio::test]
async fn a_new_message_from_any_tab_or_leaving_cancels_the_answer() {
    let app = App::start().await;
    app.model.always(|_| unfinished("Well"));
    let (mut tab, mut other_tab) = (Socket::open(&app, "s").await, Socket::open(&app, "s").await);

    tab.send(message("One", "agent")).await;
    tab.until("response_chunk").await;
    tab.send(message("Two", "agent")).await;
    assert_eq!(
        outline(&tab.until("response_chunk").await),
        "assistant_end user_message_received assistant_start"
    );

    other_tab.send(message("Three", "agent")).await;
    other_tab.until("response_chunk").await;
    assert_eq!(outline(&tab.messages(1).await), "assistant_end");

    drop(other_tab);
    eventually("every run is cancelled", async || {
        column(&app.get("/v1/runs").await.ok()["runs"], "status") == ["cancelled"; 3]
    })
    .await;
    assert_eq!(app.history("s", "").await.len(), 6);
}

#[tokio::test]
async fn a_bad_frame_gets_an_error_and_disturbs_nothing() {
    let app = App::builder().config("[http]\nbody_mib = 1").start().await;
    let mut socket = Socket::open(&app, "s").await;

    for (packet, named) in [
        (Message::text("{"), "not valid JSON"),
        (Message::text("42"), "does not fit"),
        (Message::text("{}"), "`type`"),
        (Message::text(r#"{"type": "dance"}"#), "`dance`"),
        (Message::text(r#"{"type": "message"}"#), "`content`"),
        (Message::text(r#"{"type": "message", "content": " "}"#), "blank"),
        (Message::binary(b"{}".to_vec()), "binary"),
        (Message::text("x".repeat(2 << 20)), "http.body_mib"),
    ] {
        socket.0.send(packet).await.unwrap();
        let frames = socket.messages(1).await;
        assert_eq!(outline(&frames), "error assistant_end");
        assert_has(&frames[0]["message"], named);
    }

    let gate = Gate::default();
    app.model.then(Script::stream().text("Still").hold(&gate).then(say(" here.")));
    socket.send(message("hi", "agent")).await;
    socket.until("response_chunk").await;
    socket.send(json!({"type": "dance"})).await;
    assert_eq!(outline(&socket.until("error").await), "error");
    gate.open();
    assert_eq!(fields(&socket.messages(1).await, "assistant_chunk", "content").concat(), " here.");
}

#[tokio::test]
async fn a_failure_is_shown_on_the_page_and_unlocks_it() {
    let app = App::start().await;
    app.model.then(Script::error(400, "refused", "not today")).then(say("Hello."));
    let mut socket = Socket::open(&app, "s").await;

    for (agent, shown) in [("<nobody>", "&lt;nobody>"), ("通用助理", "not today")] {
        socket.send(to_agent(agent, "hi")).await;
        let frames = socket.messages(1).await;
        assert_eq!(
            outline(&frames),
            "user_message_received assistant_start react_error error assistant_end"
        );
        assert_has(&first(&frames, "react_error")["message"], shown);
    }
    assert_eq!(socket.ask("hi").await, "Hello.");
}

#[tokio::test]
async fn a_call_that_needs_approval_is_refused() {
    let app = App::builder().config("[approvals]\ncalculator = 'ask'").start().await;
    app.model.then(call("calculator", json!({"expression": "1+1"}))).then(say("I may not."));
    let mut socket = Socket::open(&app, "s").await;
    socket.send(message("1+1?", "agent")).await;
    assert_has(&first(&socket.messages(2).await, "tool_call")["toolResult"], "cannot be asked");
}

#[tokio::test]
async fn an_idle_socket_is_pinged_and_does_not_keep_the_server_from_stopping() {
    let settings = "[http]\nheartbeat_seconds = 0.05\n[runs]\ndrain_seconds = 3600";
    let app = App::builder().config(settings).start().await;
    let mut socket = Socket::open(&app, "s").await;
    assert!(socket.packet().await.unwrap().is_ping());

    app.signal(Signal::TERM);
    assert!(app.exited().await.0.success());
}

#[tokio::test]
async fn revoking_a_key_stops_its_sockets_answer() {
    let app = App::builder().config("http.heartbeat_seconds = 0.05").start().await;
    app.model.then(Script::stream().text("One").hold(&Gate::default()));
    let (admin, ada) = (app.key("admin").await, app.key("user --user ada").await);
    let mut socket = Socket::open(&ada, "s").await;
    socket.send(message("hi", "agent")).await;
    socket.until("assistant_chunk").await;

    let id = column(&admin.get("/v1/keys").await.ok()["keys"], "id").remove(1);
    admin.delete(&format!("/v1/keys/{id}")).await.ok();
    assert_eq!(fields(&socket.until("error").await, "error", "code"), ["invalid_key"]);
    assert!(socket.packet().await.is_none_or(|packet| packet.is_close()));
    eventually("the model is let go", async || app.model.open_replies() == 0).await;
}

#[tokio::test]
async fn a_session_is_its_users_own_while_their_key_lasts() {
    let app = App::start().await;
    app.model.always(|_| say("Hello."));
    let mut keyless = Socket::open(&app, "s").await;
    let (ada, bo) = (app.key("user --user ada").await, app.key("user --user bo").await);
    assert_eq!(Socket::connect(&app, "s", None).await.err(), Some(401));
    assert_eq!(Socket::connect(&bo, "s?user_id=ada", None).await.err(), Some(403));

    ada.post("/agent/switch/s?agent_name=简单对话", json!({})).await.ok();
    assert_eq!(bo.get("/agent/stats").await.ok()["active_sessions"], 0);
    let ticket = ada.post("/v1/tickets", json!({"path": "/ws/s"})).await.ok();
    let link = format!("s?ticket={}", ticket["ticket"].as_str().unwrap());
    let mut page = Socket::open(&app, &link).await;
    page.ask("Ada's").await;
    Socket::open(&bo, "s").await.ask("Bo's").await;
    assert_eq!(ada.history("s", "").await, ["user: Ada's", "assistant: Hello."]);
    assert_eq!(bo.history("s", "").await, ["user: Bo's", "assistant: Hello."]);

    let keys: Value = serde_json::from_str(&app.cli(&["keys", "list", "--json"]).await).unwrap();
    for id in column(&keys["keys"], "id") {
        app.cli(&["keys", "revoke", &id]).await;
    }
    for (socket, code) in [(&mut page, "invalid_key"), (&mut keyless, "key_required")] {
        socket.send(message("hi", "agent")).await;
        assert_eq!(fields(&socket.messages(1).await, "error", "code"), [code]);
        assert!(socket.packet().await.is_none_or(|packet| packet.is_close()));
    }
}
