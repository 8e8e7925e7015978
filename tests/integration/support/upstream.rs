//! A scripted HTTP server, standing in for a model provider or another outside service.
//!
//! It records each request, refuses unpaired tool calls as OpenAI does, and can hold a reply at a
//! gate so that a test can order a race.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::response::Response;
use futures::future::BoxFuture;
use tokio::sync::watch;

use super::{PATIENCE, Value, json};

#[derive(Clone)]
pub struct Upstream {
    pub origin: String,
    state: Arc<Shared>,
}

type Responder = Box<dyn FnMut(&Received) -> Script + Send>;

#[derive(Default)]
struct Shared {
    queue: Mutex<VecDeque<Script>>,
    otherwise: Mutex<Option<Responder>>,
    received: Mutex<Vec<Received>>,
    open: AtomicUsize,
    /// Titles, summaries and facts are asked for in the background, so they have a script of their own.
    chore_responder: Mutex<Option<Responder>>,
    chores: Mutex<Vec<Received>>,
}

#[derive(Debug, Clone)]
pub struct Received {
    pub target: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub at: std::time::Instant,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Chore {
    Title,
    Summary,
    Facts,
}

pub struct Script {
    status: u16,
    headers: Vec<(&'static str, String)>,
    steps: Vec<Step>,
}

enum Step {
    Bytes(Vec<u8>),
    Wait(BoxFuture<'static, ()>),
    Break,
}

/// Counts those who have reached it, and lets them all on once it is open.
#[derive(Clone, Default)]
pub struct Gate(watch::Sender<(usize, bool)>);

impl Gate {
    pub async fn reached_by(&self, count: usize) {
        let mut state = self.0.subscribe();
        tokio::time::timeout(PATIENCE, state.wait_for(|(reached, _)| *reached >= count))
            .await
            .unwrap()
            .unwrap();
    }

    pub fn open(&self) {
        self.0.send_modify(|(_, open)| *open = true);
    }
}

pub fn say(text: &str) -> Script {
    Script::stream().text(text).finish("stop")
}

pub fn call(name: &str, arguments: Value) -> Script {
    calls(&[(name, arguments)])
}

pub fn calls(calls: &[(&str, Value)]) -> Script {
    let script =
        calls.iter().enumerate().fold(Script::stream(), |script, (index, (name, arguments))| {
            script.call(index, name, &arguments.to_string())
        });
    script.finish("tool_calls")
}

impl Script {
    pub fn stream() -> Self {
        Self::status(200).header("content-type", "text/event-stream")
    }

    pub fn status(status: u16) -> Self {
        Self { status, headers: Vec::new(), steps: Vec::new() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::status(status).header("content-type", "application/json").bytes(body.to_string())
    }

    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::json(status, json!({"error": {"message": message, "code": code}}))
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn bytes(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.steps.push(Step::Bytes(bytes.into()));
        self
    }

    pub fn data(self, data: Value) -> Self {
        self.bytes(format!("data: {data}\n\n"))
    }

    pub fn delta(self, delta: Value) -> Self {
        self.data(json!({"choices": [{"index": 0, "delta": delta}]}))
    }

    pub fn text(self, text: &str) -> Self {
        self.delta(json!({"content": text}))
    }

    pub fn call(self, index: usize, name: &str, arguments: &str) -> Self {
        let opener = json!({"index": index, "id": format!("call_{}", fastrand::u64(..)), "function": {"name": name}});
        self.delta(json!({"tool_calls": [opener]}))
            .delta(json!({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]}))
    }

    /// Ends the reply, with 10 tokens in and 5 out.
    pub fn finish(self, reason: &str) -> Self {
        self.data(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}))
            .data(json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}))
            .bytes("data: [DONE]\n\n")
    }

    pub fn wait(mut self, until: impl Future<Output = ()> + Send + 'static) -> Self {
        self.steps.push(Step::Wait(Box::pin(until)));
        self
    }

    pub fn hold(self, gate: &Gate) -> Self {
        let gate = gate.clone();
        self.wait(async move {
            gate.0.send_modify(|(reached, _)| *reached += 1);
            gate.0.subscribe().wait_for(|(_, open)| *open).await.map(drop).unwrap();
        })
    }

    pub fn then(mut self, rest: Self) -> Self {
        self.steps.extend(rest.steps);
        self
    }

    /// Drops the connection with the body unfinished.
    pub fn broken(mut self) -> Self {
        self.steps.push(Step::Break);
        self
    }
}

impl Upstream {
    pub fn start() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(4096).unwrap();
        let (origin, state) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::<Shared>::default());
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |socket| socket.set_nodelay(true).unwrap());
        tokio::spawn(
            axum::serve(listener, axum::Router::new().fallback(answer).with_state(state.clone()))
                .into_future(),
        );
        Self { origin, state }
    }

    pub fn base_url(&self) -> String {
        format!("{}/v1", self.origin)
    }

    pub fn then(&self, script: Script) -> &Self {
        self.state.queue.lock().unwrap().push_back(script);
        self
    }

    /// Answers whatever the queue does not.
    pub fn always(&self, responder: impl FnMut(&Received) -> Script + Send + 'static) {
        *self.state.otherwise.lock().unwrap() = Some(Box::new(responder));
    }

    /// Answers requests for titles, summaries and facts.
    pub fn on_chore(&self, responder: impl FnMut(&Received) -> Script + Send + 'static) {
        *self.state.chore_responder.lock().unwrap() = Some(Box::new(responder));
    }

    pub fn chores(&self, kind: Chore) -> Vec<Received> {
        self.state
            .chores
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it.chore() == Some(kind))
            .cloned()
            .collect()
    }

    pub fn requests(&self) -> Vec<Received> {
        self.state.received.lock().unwrap().clone()
    }

    pub fn last(&self) -> Received {
        self.state.received.lock().unwrap().last().unwrap().clone()
    }

    /// Replies that have begun and whose connection is still there.
    pub fn open_replies(&self) -> usize {
        self.state.open.load(Ordering::SeqCst)
    }
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Each message's text.
    pub fn texts(&self) -> Vec<String> {
        let text = |message: &Value| match &message["content"] {
            Value::Array(_) => super::column(&message["content"], "text").concat(),
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        self.body["messages"].as_array().into_iter().flatten().map(text).collect()
    }

    pub fn chore(&self) -> Option<Chore> {
        let openings = [
            ("Write a title", Chore::Title),
            ("Write a summary", Chore::Summary),
            ("Keep a memory", Chore::Facts),
        ];
        let (own, first) = (&self.body["system"], &self.body["messages"][0]["content"]);
        let system = own.as_str().or(own[0]["text"].as_str()).or(first.as_str())?;
        openings
            .into_iter()
            .find(|(opening, _)| system.starts_with(opening))
            .map(|(_, chore)| chore)
    }

    pub fn roles(&self) -> Vec<String> {
        super::column(&self.body["messages"], "role")
    }

    pub fn tool_results(&self) -> usize {
        self.roles().iter().filter(|role| *role == "tool").count()
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| it["function"]["name"].as_str().unwrap())
            .collect()
    }

    fn is_paired(&self) -> bool {
        let mut open = Vec::new();
        for message in self.body["messages"].as_array().into_iter().flatten() {
            match open.iter().position(|id| *id == &message["tool_call_id"]) {
                Some(answered) => drop(open.remove(answered)),
                None if message["role"] == "tool" || !open.is_empty() => return false,
                None => {}
            }
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                if serde_json::from_str::<Value>(
                    call["function"]["arguments"].as_str().unwrap_or(""),
                )
                .is_err()
                {
                    return false;
                }
                open.push(&call["id"]);
            }
        }
        open.is_empty()
    }
}

struct Open(Arc<Shared>);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.open.fetch_sub(1, Ordering::SeqCst);
    }
}

async fn answer(State(state): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let body = serde_json::from_slice(&body)
        .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
    let received = Received {
        target: head.uri.to_string(),
        headers: head.headers,
        body,
        at: std::time::Instant::now(),
    };
    let script = if let Some(chore) = received.chore() {
        state.chores.lock().unwrap().push(received.clone());
        let scripted =
            state.chore_responder.lock().unwrap().as_mut().map(|responder| responder(&received));
        // With no usage, so that tests of token counts see only their own.
        let usual =
            Script::stream().text(if chore == Chore::Facts { "[]" } else { "Earlier talk" });
        scripted.unwrap_or_else(|| {
            usual
                .data(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}))
                .bytes("data: [DONE]\n\n")
        })
    } else if received.is_paired() {
        let queued = state.queue.lock().unwrap().pop_front();
        let script = queued.or_else(|| {
            state.otherwise.lock().unwrap().as_mut().map(|responder| responder(&received))
        });
        script.unwrap_or_else(|| Script::error(400, "unscripted", "the script has no more replies"))
    } else {
        Script::error(400, "unpaired", "a tool call is malformed or has no result")
    };
    let open = received.chore().is_none().then(|| {
        state.received.lock().unwrap().push(received);
        state.open.fetch_add(1, Ordering::SeqCst);
        Open(state)
    });
    let body = async_stream::stream! {
        let _open = open;
        for step in script.steps {
            match step {
                Step::Bytes(bytes) => yield Ok(bytes),
                Step::Wait(until) => until.await,
                Step::Break => yield Err(std::io::Error::other("scripted break")),
            }
            // Lets each step leave as a write of its own.
            tokio::task::yield_now().await;
        }
    };
    let response = script
        .headers
        .into_iter()
        .fold(Response::builder(), |response, (name, value)| response.header(name, value));
    response.status(script.status).body(Body::from_stream(body)).unwrap()
}
