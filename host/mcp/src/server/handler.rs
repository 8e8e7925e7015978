//! Answers MCP requests from an [`Offer`].

use std::sync::Arc;

use base64::prelude::*;
use pooka_core::Problem;
use pooka_core::message::{Media, MediaSource};
use pooka_core::tool::{ToolOutput, ToolSpec};
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    GetPromptRequestParams, GetPromptResponse, GetPromptResult, ListPromptsResult, ListToolsResult,
    PaginatedRequestParams, PromptMessage, ReadResourceRequestParams, ReadResourceResponse,
    Resource, ResourceContents, Role, ServerCapabilities, ServerConfig, SubscribeRequestParams,
    Tool, ToolAnnotations, UnsubscribeRequestParams,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Map, Value, json};

use super::{Offer, progress};

type Context = RequestContext<RoleServer>;

#[derive(Clone)]
pub struct Handler {
    pub offer: Arc<dyn Offer>,
}

impl ServerHandler for Handler {
    /// Pooka has no resources, completions or log messages, but clients ask for them unprompted
    /// and show a refusal as a fault. Once they are declared, rmcp answers with empty lists.
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder()
            .enable_completions()
            .enable_prompts()
            .enable_resources()
            .enable_tools()
            .build();
        capabilities.logging = Some(Map::new());
        ServerConfig::new(capabilities).with_server_info(crate::implementation())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let specs = self.offer.tools().await.map_err(to_error)?;
        Ok(ListToolsResult::with_all_items(specs.iter().map(|spec| to_tool(spec)).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let (progress, relay) =
            progress::relay(context.peer.clone(), context.meta.get_progress_token());
        let outcome = tokio::select! {
            outcome = self.offer.call(&request.name, arguments, progress) => outcome,
            never = relay => match never {},
            () = context.ct.cancelled() => Ok(ToolOutput::error("the call was cancelled")),
        };
        let output = match outcome {
            Ok(output) => output,
            Err(problem) if matches!(problem.status, 404 | 500) => return Err(to_error(problem)),
            // Clients show a model the results of calls, but not errors of the protocol.
            Err(problem) => ToolOutput::error(problem.to_string()),
        };
        Ok(CallToolResponse::Complete(to_result(output)))
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        let prompts = self.offer.prompts().await.map_err(to_error)?.into_iter();
        let prompts =
            prompts.map(|prompt| model::Prompt::new(prompt.name, Some(prompt.description), None));
        Ok(ListPromptsResult::with_all_items(prompts.collect()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let text = self.offer.prompt(&request.name).await.map_err(to_error)?;
        let messages = vec![PromptMessage::new_text(Role::User, text)];
        Ok(GetPromptResponse::Complete(GetPromptResult::new(messages)))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let data = json!({"uri": request.uri});
        Err(ErrorData::resource_not_found("this server has no resources", Some(data)))
    }

    async fn subscribe(&self, _: SubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn unsubscribe(&self, _: UnsubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    #[allow(deprecated, reason = "clients of the revisions before 2026-07-28 still send it")]
    async fn set_level(
        &self,
        _: model::SetLevelRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        Ok(())
    }
}

fn to_tool(spec: &ToolSpec) -> Tool {
    // Clients reject the whole list over one schema that lacks its type.
    let mut schema = spec.input_schema.as_object().cloned().unwrap_or_default();
    schema.entry("type").or_insert_with(|| json!("object"));
    Tool::new(spec.name.clone(), spec.description.clone(), Arc::new(schema))
        .with_annotations(ToolAnnotations::new().read_only(spec.read_only))
}

fn to_result(output: ToolOutput) -> CallToolResult {
    let mut content = Vec::new();
    if !output.content.is_empty() || output.media.is_empty() {
        content.push(ContentBlock::text(output.content));
    }
    content
        .extend(output.media.into_iter().enumerate().map(|(index, media)| to_block(index, media)));
    if output.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}

fn to_block(index: usize, Media { media_type, source }: Media) -> ContentBlock {
    let name = format!("attachment-{}", index + 1);
    let data = match source {
        MediaSource::Data(bytes) => BASE64_STANDARD.encode(bytes),
        MediaSource::Url(url) => {
            return ContentBlock::resource_link(
                Resource::new(url, name).with_mime_type(media_type),
            );
        }
    };
    if media_type.starts_with("image/") {
        ContentBlock::image(data, media_type)
    } else if media_type.starts_with("audio/") {
        ContentBlock::audio(data, media_type)
    } else {
        let file = ResourceContents::blob(data, format!("pooka:{name}"));
        ContentBlock::resource(file.with_mime_type(media_type))
    }
}

fn to_error(problem: Problem) -> ErrorData {
    let (message, data) = (problem.to_string(), Some(json!({"code": problem.code})));
    match problem.status {
        400 | 404 => ErrorData::invalid_params(message, data),
        500.. => ErrorData::internal_error(message, data),
        _ => ErrorData::invalid_request(message, data),
    }
}
