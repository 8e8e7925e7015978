//! Lists tools, and calls one with no model.

use axum::Json;
use axum::extract::{Request, State};
use pooka_agent::Toolbox;
use pooka_core::tool::{Tool, ToolOutput, ToolSpec};
use serde::Serialize;
use utoipa::ToSchema;

use crate::App;
use crate::access::Caller;
use crate::error::ApiResult;
use crate::extract::{Paging, Path, Query, User, json_object};

#[derive(Serialize, ToSchema)]
pub struct ToolList {
    tools: Vec<ToolInfo>,
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ToolInfo {
    #[serde(flatten)]
    spec: ToolSpec,
    /// The plugin or skill that it belongs to, unless it is the server's own.
    plugin: Option<String>,
}

/// List the tools that the caller can use
#[utoipa::path(get, path = "/v1/tools", tag = "tools", params(Paging), responses((status = 200, body = ToolList)))]
pub async fn list_tools(
    State(app): State<App>,
    Query(paging): Query<Paging>,
    User(user): User,
) -> ApiResult<Json<ToolList>> {
    let (tools, next) = paging.of(Toolbox::new(app.catalog.view(&user).await?).offered())?;
    let tools =
        tools.into_iter().map(|(spec, plugin)| ToolInfo { spec: ToolSpec::clone(&spec), plugin });
    Ok(Json(ToolList { tools: tools.collect(), next }))
}

/// Call a tool
///
/// The body is its arguments. A failure of the tool, or arguments that break its schema, give `is_error`.
#[utoipa::path(post, path = "/v1/tools/{name}/call", tag = "tools", params(("name" = String, Path)), request_body = Object, responses((status = 200, body = ToolOutput)))]
pub async fn call_tool(
    State(app): State<App>,
    Path(name): Path<String>,
    caller: Caller,
    request: Request,
) -> ApiResult<Json<ToolOutput>> {
    let mut arguments = json_object(request, &app).await?;
    let mut toolbox = Toolbox::new(app.catalog.view(&caller.acting_for(None)?).await?);
    // A tool's own `user_id` argument may have been written by a model, so it never changes who is acting.
    let is_argument =
        |tool: Box<dyn Tool>| tool.spec().input_schema["properties"].get("user_id").is_some();
    if arguments.contains_key("user_id") && !toolbox.find(&name).is_ok_and(is_argument) {
        let user = caller.acting_for(arguments.shift_remove("user_id").as_ref())?;
        toolbox = Toolbox::new(app.catalog.view(&user).await?);
    }
    let tool = toolbox.find(&name)?;
    Ok(Json(toolbox.call(&*tool, arguments, None).await))
}
