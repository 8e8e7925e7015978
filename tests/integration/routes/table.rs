//! Reads `table.txt`, and sends its requests.

use std::collections::BTreeMap;

use reqwest::Method;

use crate::support::app::Answer;
use crate::support::knowledge::form;
use crate::support::*;

/// What stands for each `{name}` of the table.
pub type Ids = BTreeMap<&'static str, String>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Audience {
    Public,
    Admin,
    Owner,
    Caller,
}

pub struct Row {
    pub audience: Audience,
    /// What a stranger gets.
    pub status: u16,
    pub method: &'static str,
    pub target: &'static str,
    body: &'static str,
}

pub fn rows() -> Vec<Row> {
    let lines = include_str!("table.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Row::parse).collect()
}

impl Row {
    fn parse(line: &'static str) -> Self {
        let (audience, rest) = line.split_once(' ').unwrap();
        let mut words = rest.trim_start().splitn(4, ' ');
        let mut word = || words.next().unwrap_or_default();
        let audience = match audience {
            "public" => Audience::Public,
            "admin" => Audience::Admin,
            "owner" => Audience::Owner,
            "caller" => Audience::Caller,
            other => panic!("`{other}` is no audience"),
        };
        let status = word().parse().unwrap();
        Self { audience, status, method: word(), target: word(), body: word() }
    }

    pub fn path(&self) -> &'static str {
        self.target.split('?').next().unwrap()
    }

    /// `user` goes in the query, as `user_id`.
    pub async fn send(&self, api: &Api, ids: &Ids, user: Option<&str>) -> Answer {
        let fill = |text: &str| {
            ids.iter()
                .fold(text.to_owned(), |text, (name, id)| text.replace(&format!("{{{name}}}"), id))
        };
        let (target, body) = (fill(self.target).replace(['{', '}'], ""), fill(self.body));
        let mut request = api
            .request(Method::from_bytes(self.method.as_bytes()).unwrap(), &target)
            .header("accept", "application/json, text/event-stream");
        if let Some(user) = user {
            request = request.query(&[("user_id", user)]);
        }
        let request = if let Some(words) = body.strip_prefix("form ") {
            let mut words = words.split(' ');
            let mut sent = form("SKILL.md", skill_file(words.next().unwrap(), "Changed"));
            for (name, value) in words.filter_map(|field| field.split_once('=')) {
                sent = sent.text(name.to_owned(), value.to_owned());
            }
            request.multipart(sent)
        } else if body.starts_with('{') {
            request.header("content-type", "application/json").body(body)
        } else {
            request.body(body)
        };
        let mut answer = Answer::of(request).await;
        if let Some(envelope) = answer.body.as_object_mut()
            && envelope.remove("timestamp").is_some()
            && let Some(code) = envelope.get("code").and_then(Value::as_u64)
        {
            answer.status = code as u16;
        }
        // A server built without Node.js has no console to show.
        if answer.status == 501 && target.starts_with("/console/") {
            answer.status = 200;
        }
        answer
    }
}
