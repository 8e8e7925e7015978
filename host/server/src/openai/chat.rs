//! Chat completions, from a model or from an agent. A client that leaves stops either at once.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use pooka_agent::{NewRun, Started};
use pooka_catalog::models::Purpose;
use pooka_core::event::{Event, RunStatus};
use pooka_core::message::Role;
use pooka_core::model::{ChatRequest, Delta, FinishReason, Model};
use pooka_core::tool::portable_name;
use pooka_core::{Owner, Problem, Result};

use super::request::{Completion, invalid};
use super::response::Writer;
use super::{AGENT_PREFIX, error_body, read};
use crate::access::Caller;
use crate::error::ApiResult;
use crate::events::Events;
use crate::{App, sse};

/// Deltas that are ready together go out in one write, up to about this size.
const FRAME_BYTES: usize = 16 << 10;

type Deltas = BoxStream<'static, Result<Delta>>;

/// Complete a chat, as OpenAI's API does
#[utoipa::path(post, path = "/v1/chat/completions", tag = "openai", request_body = Object,
    responses((status = 200, content((Object = "application/json"), (Object = "text/event-stream")))))]
pub async fn complete_chat(
    State(app): State<App>,
    caller: Caller,
    request: Request,
) -> ApiResult<Response> {
    let mut asked: Completion = read(&app, request).await?;
    let user = caller.acting_for(asked.user_id.as_ref())?;
    let (mut writer, mut deltas) =
        match asked.model.clone().filter(|name| name.starts_with(AGENT_PREFIX)) {
            Some(name) => {
                let deltas =
                    from_agent(&app, &user, &name[AGENT_PREFIX.len()..], &mut asked).await?;
                (Writer::new(name, HashMap::new()), deltas)
            }
            None => {
                app.runs.check_rate(&user).await?;
                from_model(&app, &user, &mut asked).await?
            }
        };
    if asked.stream != Some(true) {
        while let Some(delta) = deltas.next().await {
            writer.absorb(delta?);
        }
        return Ok(Json(writer.whole()).into_response());
    }

    // An error before the first word gets its own status, unless proxies would tire of the silence.
    let patience = app.catalog.config().http.heartbeat_seconds.0 * 3;
    let mut first =
        tokio::time::timeout(patience, deltas.next()).await.ok().flatten().transpose()?.map(Ok);
    let include_usage =
        asked.stream_options.is_some_and(|options| options.include_usage == Some(true));
    let frames = async_stream::stream! {
        loop {
            let mut next = match first.take() {
                Some(first) => Some(first),
                None => deltas.next().await,
            };
            if next.is_none() {
                break;
            }
            let mut frame = Vec::with_capacity(256);
            while let Some(delta) = next {
                match delta {
                    Ok(delta) => writer.stream(&mut frame, delta, include_usage),
                    Err(problem) => sse::write_data(&mut frame, &error_body(&problem)),
                }
                next = if frame.len() < FRAME_BYTES { deltas.next().now_or_never().flatten() } else { None };
            }
            if !frame.is_empty() {
                yield frame;
            }
        }
    };
    Ok(sse::response(&app, frames))
}

async fn from_model(app: &App, user: &Owner, asked: &mut Completion) -> Result<(Writer, Deltas)> {
    let model =
        app.models.route(&app.catalog.view(user).await?, asked.model.as_deref(), Purpose::Chat)?;
    let messages = asked.take_messages()?.into_iter().map(Arc::new).collect();
    let request =
        ChatRequest { messages, tools: asked.take_tools(), options: asked.take_options()? };
    let names = request.tools.iter().map(|tool| (portable_name(&tool.name), tool.name.clone()));
    let renamed = names.filter(|(sent, own)| sent != own).collect();
    Ok((Writer::new(model.name().into(), renamed), model.chat(request)))
}

/// Each request is a new conversation that begins with the client's history.
async fn from_agent(
    app: &App,
    user: &Owner,
    agent: &str,
    asked: &mut Completion,
) -> Result<Deltas> {
    if !asked.take_tools().is_empty() {
        return Err(invalid(
            "tools",
            "cannot go with an agent, which has its own; name a model instead",
        ));
    }
    let messages = asked.take_messages()?;
    if messages.last().is_none_or(|last| last.role != Role::User) {
        return Err(invalid("messages", "must end with the user's message when an agent answers"));
    }
    let new = NewRun {
        messages,
        agent: Some(agent.into()),
        one_off: true,
        options: asked.take_options()?,
        ..NewRun::default()
    };
    let Started { events, cancel, .. } = app.runs.start(user, new, 0).await?;
    let (mut events, cancel_on_leaving) = (Events::of(events), cancel.drop_guard());
    Ok(Box::pin(async_stream::try_stream! {
        let _held = cancel_on_leaving;
        // What the model says before and after a tool call would otherwise run together.
        let (mut has_spoken, mut needs_break) = (false, false);
        while let Some(batch) = events.next().await {
            for event in batch {
                match event {
                    Event::Text { text } => {
                        has_spoken = true;
                        yield Delta::Text(if std::mem::take(&mut needs_break) { format!("\n\n{text}") } else { text });
                    }
                    Event::Reasoning { text } => yield Delta::Reasoning(text),
                    Event::ToolCall { .. } => needs_break = has_spoken,
                    Event::RunFailed { error } => Err(error)?,
                    Event::RunFinished { status: RunStatus::Cancelled, .. } => {
                        Err(Problem::new(409, "run_cancelled", "the run was cancelled before its answer was whole; ask again"))?;
                    }
                    Event::RunFinished { usage, cut_short, .. } => {
                        yield Delta::Usage(usage);
                        yield Delta::Finish(match cut_short.as_deref() {
                            Some("length") => FinishReason::Length,
                            Some(_) => FinishReason::Filtered,
                            None => FinishReason::Stop,
                        });
                    }
                    _ => {}
                }
            }
        }
    }))
}
