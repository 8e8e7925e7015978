//! Reads a stream of server-sent events.

use reqwest::{RequestBuilder, Response};

use super::Value;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Event {
    pub id: u64,
    /// `:` for a comment, and empty for an event with no name.
    pub name: String,
    pub data: Value,
}

pub struct Events {
    pub response: Response,
    buffer: Vec<u8>,
    pub seen: Transcript,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Transcript(pub Vec<Event>);

impl Events {
    pub async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
        Self { response, buffer: Vec::new(), seen: Transcript::default() }
    }

    pub async fn next(&mut self) -> Option<Event> {
        let end = loop {
            match self.buffer.windows(2).position(|pair| pair == b"\n\n") {
                Some(end) => break end,
                None => self.buffer.extend(self.response.chunk().await.unwrap()?),
            }
        };
        let mut event = Event { name: ":".into(), ..Event::default() };
        let block = String::from_utf8(self.buffer.drain(..end + 2).collect()).unwrap();
        for (field, value) in block.lines().filter_map(|line| line.split_once(": ")) {
            match field {
                "id" => event.id = value.parse().unwrap(),
                "event" => event.name = value.into(),
                "data" => {
                    event.data = serde_json::from_str(value).unwrap_or(value.into());
                    event.name = event.name.replace(':', "");
                    self.seen.0.push(event.clone());
                }
                _ => {}
            }
        }
        Some(event)
    }

    pub async fn until(&mut self, name: &str) -> Event {
        loop {
            match self.next().await {
                Some(event) if event.name == name => return event,
                Some(_) => {}
                None => panic!("no {name} in {:?}", self.seen),
            }
        }
    }

    pub async fn rest(mut self) -> Transcript {
        while self.next().await.is_some() {}
        self.seen
    }

    /// Reads a whole run, and checks what must hold for every one.
    pub async fn finish(self) -> Transcript {
        let run = self.rest().await;
        let is_last = |event: &&Event| matches!(&*event.name, "run_finished" | "run_failed");
        assert_eq!(run.0.iter().filter(is_last).collect::<Vec<_>>(), [run.0.last().unwrap()]);
        assert!(run.0.is_sorted_by(|earlier, later| earlier.id < later.id), "{run:?}");
        let [calls, results] = ["tool_call", "tool_result"].map(|name| {
            let mut ids = run.fields(name, "call_id");
            ids.sort();
            ids
        });
        assert_eq!(calls, results);
        run
    }
}

impl Transcript {
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|event| event.name.as_str()).collect()
    }

    pub fn fields(&self, name: &str, field: &str) -> Vec<String> {
        let events = self.0.iter().filter(|event| event.name == name);
        events.map(|event| event.data[field].as_str().unwrap().to_owned()).collect()
    }

    pub fn text(&self) -> String {
        self.fields("text", "text").concat()
    }

    pub fn results(&self) -> Vec<String> {
        self.fields("tool_result", "content")
    }

    pub fn run_id(&self) -> String {
        self.fields("run_started", "run_id").remove(0)
    }

    pub fn last(&self) -> &Value {
        &self.0.last().unwrap().data
    }

    /// The status of a finished run, or the code of a failed one.
    pub fn ending(&self) -> &str {
        self.last()["status"].as_str().or(self.last()["error"]["code"].as_str()).unwrap()
    }

    pub fn failure(&self) -> &str {
        self.last()["error"]["detail"]
            .as_str()
            .unwrap_or_else(|| panic!("it did not fail: {self:?}"))
    }

    /// The text of a completed run.
    #[track_caller]
    pub fn answer(&self) -> String {
        assert_eq!(self.ending(), "completed", "{self:?}");
        self.text()
    }
}
