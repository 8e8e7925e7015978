//! The ReAct loop: ask the model, run the tools it calls, and ask again until it answers.
//!
//! Each pass looks only at the run's committed messages to decide what comes next. A model's calls
//! are committed before any of them runs, and every one ends in exactly one result.

mod calls;

use std::sync::Arc;

use futures::StreamExt;
use pooka_core::event::{DeltaKind, Event, RunStatus};
use pooka_core::message::{Content, Message, Role};
use pooka_core::model::{ChatRequest, Delta, FinishReason, Model};
use pooka_core::reply::Reply;
use pooka_core::{Problem, Result, now_millis};
use pooka_store::Store;
use pooka_store::runs::{Run, Step};
use tokio_util::sync::CancellationToken;

use crate::log::EventLog;
use crate::{Toolbox, prompt, skills};

pub use calls::result_event;

const LAST_ROUND: &str = "No more tools can be called in this turn. Answer now with what you have, \
                          and say what is still missing.";

pub struct Turn {
    pub store: Store,
    pub run: Run,
    pub log: Arc<EventLog>,
    pub model: Box<dyn Model>,
    pub toolbox: Toolbox,
    pub system_prompt: String,
    pub cancel: CancellationToken,
    /// The window of earlier messages, then this run's.
    pub messages: Vec<Arc<Message>>,
}

impl Turn {
    /// Fails only when a step cannot be committed; any other failure is the run's own ending.
    pub async fn drive(&mut self) -> Result<()> {
        self.system_prompt += &skills::prompt_section(&self.toolbox.view, &self.messages);
        self.note_loaded_skills();
        loop {
            let open = prompt::open_calls(&self.messages);
            if !open.is_empty() {
                self.call_tools(open).await?;
                self.note_loaded_skills();
            }
            let this_turn =
                self.messages.iter().rev().take_while(|message| message.role != Role::User);
            let rounds = this_turn.filter(|message| message.role == Role::Assistant).count();
            let at_cap = rounds >= self.run.plan.max_iterations as usize;

            let mut reply = Reply::default();
            let asked = self.cancel.run_until_cancelled(self.ask(at_cap, &mut reply)).await;
            self.run.outcome.usage += reply.usage;
            let finish = reply.finish;
            let mut message = reply.into_message();
            let status = match asked {
                // An earlier turn that failed may be why: it was filtered or too long, or it leaves two
                // user messages in a row, which some chat templates refuse.
                Some(Err(problem))
                    if problem.status == 400
                        && message.parts.is_empty()
                        && prompt::drop_unanswered(&mut self.messages) =>
                {
                    continue;
                }
                Some(Err(problem)) => return self.fail(problem).await,
                None => RunStatus::Cancelled,
                Some(Ok(())) if at_cap => RunStatus::MaxIterations,
                Some(Ok(())) if message.tool_calls().next().is_some() => {
                    self.commit_calls(message, finish).await?;
                    continue;
                }
                Some(Ok(())) if prompt::says_something(&message) => RunStatus::Completed,
                Some(Ok(())) => return self.fail(no_answer(self.model.name(), finish)).await,
            };
            message.parts.retain(|part| !matches!(part.content, Content::ToolCall(_)));
            if status == RunStatus::MaxIterations && !prompt::says_something(&message) {
                let text = format!(
                    "I stopped after {rounds} rounds of tool calls without reaching an answer."
                );
                self.log.emit_delta(DeltaKind::Text, &text);
                message = Message::of_text(Role::Assistant, text);
            }
            return self.finish(status, message, finish).await;
        }
    }

    fn note_loaded_skills(&mut self) {
        self.toolbox.loaded =
            Some(skills::loaded(&self.toolbox.view, &prompt::build("", &self.messages)));
    }

    async fn ask(&self, at_cap: bool, reply: &mut Reply) -> Result<()> {
        let mut request =
            ChatRequest { options: self.run.plan.options.clone(), ..ChatRequest::default() };
        if at_cap {
            request.messages =
                prompt::build(&format!("{}\n\n{LAST_ROUND}", self.system_prompt), &self.messages);
        } else {
            request.messages = prompt::build(&self.system_prompt, &self.messages);
            request.tools = self.toolbox.offered().into_iter().map(|(spec, _)| spec).collect();
        }
        let mut deltas = self.model.chat(request);
        while let Some(delta) = deltas.next().await.transpose()? {
            match &delta {
                Delta::Text(text) => self.log.emit_delta(DeltaKind::Text, text),
                Delta::Reasoning(text) if self.run.plan.stream_reasoning => {
                    self.log.emit_delta(DeltaKind::Reasoning, text);
                }
                _ => {}
            }
            reply.push(delta);
        }
        Ok(())
    }

    async fn commit_calls(
        &mut self,
        mut message: Message,
        finish: Option<FinishReason>,
    ) -> Result<()> {
        // Blank arguments usually mean none, but here the reply ended before they began.
        let is_call = |content: &&mut Content| matches!(content, Content::ToolCall(_));
        if let Some(Content::ToolCall(last)) =
            message.parts.iter_mut().map(|part| &mut part.content).rfind(is_call)
            && finish != Some(FinishReason::ToolCalls)
            && last.arguments.trim().is_empty()
        {
            last.arguments = "{".into();
        }
        let events = message.tool_calls().map(|call| Event::ToolCall {
            call_id: call.id.clone(),
            name: call.name.clone(),
            arguments: call.parse_arguments().unwrap_or_default(),
        });
        let events = events.collect();
        self.commit(vec![Arc::new(message)], events).await
    }

    async fn finish(
        &mut self,
        status: RunStatus,
        answer: Message,
        finish: Option<FinishReason>,
    ) -> Result<()> {
        self.run.status = status;
        self.run.finished_at = Some(now_millis());
        self.run.outcome.text = answer.text();
        let cut_short = match finish {
            Some(FinishReason::Length) => Some("length".into()),
            Some(FinishReason::Filtered) => Some("filtered".into()),
            _ => None,
        };
        self.run.outcome.cut_short = cut_short.clone();
        let messages =
            Some(answer).filter(prompt::says_something).map(Arc::new).into_iter().collect();
        self.commit(
            messages,
            vec![Event::RunFinished { status, usage: self.run.outcome.usage, cut_short }],
        )
        .await
    }

    /// What the model had said so far is not kept as an answer.
    async fn fail(&mut self, error: Problem) -> Result<()> {
        tracing::warn!(run = self.run.id, "the run failed: {error}");
        self.run.status = RunStatus::Failed;
        self.run.finished_at = Some(now_millis());
        self.run.outcome.error = Some(error.clone());
        self.commit(Vec::new(), vec![Event::RunFailed { error }]).await
    }

    /// Clients see `events` only after they are durable.
    async fn commit(&mut self, messages: Vec<Arc<Message>>, events: Vec<Event>) -> Result<()> {
        let entries = self.log.stage(events);
        if !self
            .store
            .commit_step(&self.run, Step { messages: &messages, entries: &entries })
            .await?
        {
            return Err(Problem::new(
                409,
                "run_lost",
                "the run was deleted or taken over; start a new one",
            ));
        }
        self.messages.extend(messages);
        self.log.publish(entries);
        Ok(())
    }
}

fn no_answer(model: &str, finish: Option<FinishReason>) -> Problem {
    let (status, code, why) = match finish {
        Some(FinishReason::Filtered) => {
            (400, "content_filter", "its reply was filtered; rephrase the request")
        }
        Some(FinishReason::Length) => {
            (502, "empty_reply", "it ran out of tokens first; raise `max_tokens`")
        }
        _ => (502, "empty_reply", "its reply had no text; try again"),
    };
    Problem::new(status, code, format!("model `{model}` gave no answer: {why}"))
}
