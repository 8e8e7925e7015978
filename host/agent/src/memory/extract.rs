//! Takes facts from what a user has said.
//!
//! The model sees the user's own words and the known facts: never an answer, a tool's output or an
//! attachment. Its changes are committed together with the marks on the messages they came from.

use std::collections::HashMap;
use std::time::Duration;

use pooka_core::{Owner, Problem, Result, now_millis, shorten};
use pooka_knowledge::index::terms;
use pooka_store::facts::{Category, Ending, Fact};
use pooka_store::messages::{StoredMessage, Unextracted};
use serde_json::Value;

use super::facts::{by_worth, key_of};
use super::{Memory, Statement, ask, one_line, share_said};

const PROMPT: &str = r#"Keep a memory of lasting facts about a user, from the user's own messages.

Worth keeping: who they are, where they live, their work and projects, people close to them, and how they like things done. Not worth keeping: questions, requests, passing states, pasted text, guesses, passwords and keys, and whatever they ask you to forget. Most messages hold nothing.

Reply with a JSON array alone, or [] for no change. Each item is:
{"action": "add", "key": "short_topic", "content": "one short sentence", "category": "user", "importance": 5}

- action: "add" for a new topic; "update", with a known fact's key, when the user repeats or changes it; "delete", with its key, when it no longer holds.
- key: the topic in English snake_case, such as home_city, never its value.
- content: in the language and the words of the message. Never translate a name.
- category: "user", "preference", "project" or "reference".
- importance: from 1 (trivial) to 10 (essential)."#;

/// One call reads this much, which suits a light model with a context of 8,000 tokens.
const BATCH_BYTES: usize = 8_000;
const BATCH_MESSAGES: usize = 30;

/// Of each end of a long message. What lies between is nearly always pasted.
const END_BYTES: usize = 3_000;

const SHOWN_FACTS: usize = 60;
const PENDING_READ: u32 = 500;
const TRIES: usize = 3;

#[derive(Debug)]
struct Change {
    statement: Statement,
    is_deletion: bool,
    said_at: i64,
}

impl Memory {
    /// Does one batch, and says when to come back.
    pub(super) async fn extract(&self, user: &Owner) -> Result<Option<Duration>> {
        self.knowledge.keep_recall_up(user).await?;
        let config = self.catalog.config();
        if !config.memory.long_term {
            return Ok(None);
        }
        let pending = self.store.unextracted_messages(user, PENDING_READ).await?;
        let idle_for = config.memory.idle_seconds.0.as_millis() as i64;
        let next_idle = pending.iter().map(|message| message.last_active + idle_for).min();
        let batch = next_batch(
            pending,
            now_millis() - idle_for,
            config.memory.extract_after_messages.get() as usize,
        );
        let Some(last) = batch.last() else {
            return Ok(next_idle.map(|at| Duration::from_millis((at - now_millis()).max(1) as u64)));
        };

        let Some(model) = self.light_model(user, last.run_id.as_deref()).await? else {
            return self.pass_over(user, last).await;
        };
        let known = self.store.facts(user).await?.all;
        let mut turns = vec![question(&known, &batch)];
        let mut changes = loop {
            let (reply, is_last) =
                (ask(&model, PROMPT, &turns).await?, turns.len() / 2 + 1 == TRIES);
            let fault = match read(&reply, &batch) {
                Ok((changes, unfounded)) if unfounded.is_empty() || is_last => break changes,
                Ok((_, unfounded)) => format!(
                    "The user did not say this, or not in these words: {}. Use the user's own words and language, or leave it out.",
                    unfounded.join("; ")
                ),
                Err(fault) if is_last => {
                    let detail = format!(
                        "the model's reply was malformed {TRIES} times ({fault}); set `memory.model` to a stronger one, and retry the job"
                    );
                    return Err(Problem::new(422, "malformed_reply", detail));
                }
                Err(fault) => format!("That cannot be used: {fault}."),
            };
            // Some providers refuse an empty message.
            let reply =
                if reply.is_empty() { "(nothing)".into() } else { shorten(&reply, 2000).into() };
            turns.extend([reply, format!("{fault} Reply again, with the JSON array alone.")]);
        };
        changes.sort_by_key(|change| change.said_at);
        let mut kept = Vec::new();
        for change in changes {
            // What the user has had deleted since saying it stays deleted.
            let history = self.store.fact_history(user, change.statement.key.as_deref()).await?;
            if !history
                .iter()
                .any(|past| past.ending == Ending::Forgotten && past.ended_at >= change.said_at)
            {
                kept.push(change);
            }
        }
        let changing = self.change(user, &batch, |ledger| {
            for Change { statement, is_deletion, said_at } in &kept {
                match is_deletion {
                    true => drop(ledger.end(
                        |fact| {
                            Some(&fact.key) == statement.key.as_ref() && fact.updated_at <= *said_at
                        },
                        Ending::Retracted,
                    )),
                    false => drop(ledger.state(statement, *said_at)),
                }
            }
        });
        carry_on(changing.await)
    }

    /// Takes nothing from what was said to a small model. An import asked for facts, so it waits.
    async fn pass_over(&self, user: &Owner, message: &StoredMessage) -> Result<Option<Duration>> {
        if message.run_id.is_none() {
            let detail = "the default model is too small to extract facts; set `memory.model`, and retry the job";
            return Err(Problem::new(400, "no_model", detail));
        }
        carry_on(self.change(user, std::slice::from_ref(message), |_| {}).await)
    }
}

fn carry_on<T>(changed: Result<T>) -> Result<Option<Duration>> {
    match changed {
        // The messages were deleted meanwhile, and the next pass will not find them.
        Err(problem) if problem.status != 409 => Err(problem),
        _ => Ok(Some(Duration::ZERO)),
    }
}

/// The oldest of those whose conversation has ended or gone idle, or of which enough have left its window.
fn next_batch(pending: Vec<Unextracted>, idle_since: i64, threshold: usize) -> Vec<StoredMessage> {
    let mut left_window = HashMap::<String, usize>::new();
    for message in pending.iter().filter(|message| message.has_left_window) {
        *left_window.entry(message.stored.conversation_id.clone()).or_default() += 1;
    }
    let is_due = |message: &Unextracted| {
        message.has_ended
            || message.last_active <= idle_since
            || message.has_left_window && left_window[&message.stored.conversation_id] >= threshold
    };
    let mut bytes = 0;
    let has_room = |stored: &StoredMessage| {
        let before = bytes;
        bytes += said(stored).len();
        before == 0 || bytes <= BATCH_BYTES
    };
    pending
        .into_iter()
        .filter(is_due)
        .map(|message| message.stored)
        .take(BATCH_MESSAGES)
        .take_while(has_room)
        .collect()
}

fn said(stored: &StoredMessage) -> String {
    let text = stored.message.text();
    if text.len() <= 2 * END_BYTES {
        return one_line(&text);
    }
    let (start, end) = (
        &text[..text.floor_char_boundary(END_BYTES)],
        &text[text.ceil_char_boundary(text.len() - END_BYTES)..],
    );
    one_line(&format!("{start} … {end}"))
}

fn question(known: &[Fact], batch: &[StoredMessage]) -> String {
    let messages: String = batch.iter().map(|stored| format!("\n- {}", said(stored))).collect();
    let mut shown = by_worth(known);
    if shown.len() > SHOWN_FACTS {
        let words = terms::of_query(&messages);
        shown.sort_by_cached_key(|fact| {
            std::cmp::Reverse(
                terms::of_query(&format!("{} {}", fact.key, fact.content))
                    .intersection(&words)
                    .count(),
            )
        });
        shown.truncate(SHOWN_FACTS);
    }
    let facts: String =
        shown.iter().map(|fact| format!("\n- {}: {}", fact.key, fact.content)).collect();
    format!(
        "Known facts:{}\n\nThe user's new messages, oldest first:{messages}",
        if facts.is_empty() { " none" } else { &facts }
    )
}

/// The changes that rest on a message, and the contents of those that do not.
fn read(reply: &str, batch: &[StoredMessage]) -> Result<(Vec<Change>, Vec<String>), String> {
    let start = reply.find(['[', '{']).ok_or("it holds no JSON")?;
    let parsed = serde_json::Deserializer::from_str(&reply[start..]).into_iter::<Value>().next();
    let items = match parsed.and_then(Result::ok).ok_or("it is not whole JSON")? {
        Value::Array(items) => items,
        object => object
            .as_object()
            .and_then(|fields| fields.values().find_map(Value::as_array))
            .cloned()
            .unwrap_or_else(|| vec![object]),
    };
    let messages: Vec<_> = batch.iter().map(|stored| (stored, said(stored))).collect();
    let (mut changes, mut unfounded) = (Vec::<Change>::new(), Vec::new());
    for item in items {
        let text = |field: &str| item[field].as_str().unwrap_or_default().trim();
        let (key, content) = (key_of(text("key")), text("content"));
        let is_deletion = match text("action").to_lowercase().as_str() {
            "none" | "nothing" => continue,
            "delete" => true,
            "" | "add" | "update" => false,
            _ => return Err("`action` must be add, update or delete".into()),
        };
        if key.is_empty() || content.is_empty() && !is_deletion {
            return Err("each item needs a `key` and a `content`".into());
        }
        // On a tie this takes the latest, as it does for a deletion.
        let share = |words: &str| if is_deletion { 1.0 } else { share_said(content, words) };
        let source = messages
            .iter()
            .map(|(stored, words)| (stored, share(words)))
            .max_by(|left, right| left.1.total_cmp(&right.1));
        let Some((source, _)) = source.filter(|(_, share)| *share > 0.0) else {
            unfounded.push(format!("{:?}", shorten(content, 100)));
            continue;
        };
        let category = match text("category").to_lowercase().as_str() {
            "feedback" => Some(Category::Preference),
            other => serde_json::from_value(other.into()).ok(),
        };
        let importance = item["importance"]
            .as_f64()
            .or(text("importance").parse().ok())
            .map(|number| number as u8);
        let statement = Statement {
            key: Some(key),
            content: content.into(),
            category,
            importance,
            sources: vec![source.id.clone()],
        };
        // A deletion is dated by the latest message, so it would undo the statement that follows it.
        changes.retain(|earlier| !earlier.is_deletion || earlier.statement.key != statement.key);
        changes.push(Change { statement, is_deletion, said_at: source.created_at });
    }
    Ok((changes, unfounded))
}
