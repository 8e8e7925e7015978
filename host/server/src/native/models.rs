//! Models' definitions: the server's for an admin, and each user's own. Keys are only shown masked.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use pooka_catalog::View;
use pooka_catalog::models::{ModelEntry, ModelSource, ModelSpec};
use pooka_core::{Problem, Result, shorten};
use pooka_models::ProbeReport;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::{IntoParams, ToSchema};

use super::{Scope, Scoped};
use crate::App;
use crate::access::Caller;
use crate::error::ApiResult;
use crate::extract::{Paging, Path, Query, User, UserJson, from_value};

#[derive(Serialize, ToSchema)]
pub struct ModelConfig {
    name: String,
    #[schema(read_only)]
    scope: Scope,
    #[schema(read_only)]
    source: ModelSource,
    /// Why it cannot be used.
    #[schema(read_only)]
    error: Option<String>,
    #[serde(flatten)]
    spec: ModelSpec,
}

#[derive(Serialize, ToSchema)]
pub struct ModelConfigList {
    models: Vec<ModelConfig>,
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TestQuery {
    /// Keep the exchanges, to rehearse later versions of the adapter on.
    record: Option<bool>,
}

type Fields = Map<String, Value>;

/// List the caller's models, and for an admin the server's too
#[utoipa::path(get, path = "/v1/model-configs", tag = "models", params(Paging), responses((status = 200, body = ModelConfigList)))]
pub async fn list_model_configs(
    State(app): State<App>,
    Query(paging): Query<Paging>,
    caller: Caller,
    User(user): User,
) -> ApiResult<Json<ModelConfigList>> {
    let view = app.catalog.view(&user).await?;
    let shared = view.server.models.entries.iter().filter(|_| caller.is_admin());
    let (models, next) =
        paging.of(view.own.models.entries.iter().chain(shared).map(ModelConfig::new))?;
    Ok(Json(ModelConfigList { models, next }))
}

/// Add a model
#[utoipa::path(post, path = "/v1/model-configs", tag = "models", params(Scoped), request_body = ModelConfig, responses((status = 201, body = ModelConfig)))]
pub async fn create_model(
    State(app): State<App>,
    Query(Scoped { scope }): Query<Scoped>,
    caller: Caller,
    UserJson(user, fields): UserJson<Fields>,
) -> ApiResult<(StatusCode, Json<ModelConfig>)> {
    let owner = scope.unwrap_or(Scope::User).owner(&caller, user)?;
    let name = fields.get("name").and_then(Value::as_str).map(str::to_owned);
    let name = name
        .ok_or_else(|| Problem::invalid("`name` is missing; send the name that runs will use"))?;
    let create = |before: Option<ModelSpec>| match before {
        Some(_) => Err(Problem::new(
            409,
            "name_clash",
            format!("model `{name}` exists; change it with PUT or PATCH"),
        )),
        None => spec(Fields::new(), fields),
    };
    let entry = app.catalog.save_model(&caller.actor(), &owner, &name, create).await?;
    Ok((StatusCode::CREATED, Json(ModelConfig::new(&entry))))
}

/// Read a model's definition
#[utoipa::path(get, path = "/v1/model-configs/{name}", tag = "models", params(("name" = String, Path), Scoped), responses((status = 200, body = ModelConfig)))]
pub async fn get_model_config(
    State(app): State<App>,
    Path(name): Path<String>,
    Query(scoped): Query<Scoped>,
    caller: Caller,
    User(user): User,
) -> ApiResult<Json<ModelConfig>> {
    Ok(Json(ModelConfig::new(&find(&app.catalog.view(&user).await?, &caller, &name, &scoped)?)))
}

/// Add a model, or replace its whole definition
///
/// Sending the masked key back keeps the stored one.
#[utoipa::path(put, path = "/v1/model-configs/{name}", tag = "models", params(("name" = String, Path), Scoped), request_body = ModelSpec, responses((status = 200, body = ModelConfig)))]
pub async fn replace_model(
    State(app): State<App>,
    Path(name): Path<String>,
    Query(scoped): Query<Scoped>,
    caller: Caller,
    UserJson(user, fields): UserJson<Fields>,
) -> ApiResult<Json<ModelConfig>> {
    let owner = match find(&app.catalog.view(&user).await?, &caller, &name, &scoped) {
        Ok(entry) => entry.owner.clone(),
        Err(_) => scoped.scope.unwrap_or(Scope::User).owner(&caller, user)?,
    };
    let entry = app
        .catalog
        .save_model(&caller.actor(), &owner, &name, |_| spec(Fields::new(), fields))
        .await?;
    Ok(Json(ModelConfig::new(&entry)))
}

/// Change some of a model's fields, such as `enabled`
#[utoipa::path(patch, path = "/v1/model-configs/{name}", tag = "models", params(("name" = String, Path), Scoped), request_body = ModelSpec, responses((status = 200, body = ModelConfig)))]
pub async fn change_model(
    State(app): State<App>,
    Path(name): Path<String>,
    Query(scoped): Query<Scoped>,
    caller: Caller,
    UserJson(user, fields): UserJson<Fields>,
) -> ApiResult<Json<ModelConfig>> {
    let entry = find(&app.catalog.view(&user).await?, &caller, &name, &scoped)?;
    let change = |before: Option<ModelSpec>| {
        let detail = "this model is built in or comes from an environment variable; replace it with PUT, or change the variable";
        let before = before.ok_or_else(|| Problem::new(409, "defined_by_environment", detail))?;
        spec(from_value(json!(before))?, fields)
    };
    let entry = app.catalog.save_model(&caller.actor(), &entry.owner, &entry.name, change).await?;
    Ok(Json(ModelConfig::new(&entry)))
}

/// Delete a model
#[utoipa::path(delete, path = "/v1/model-configs/{name}", tag = "models", params(("name" = String, Path), Scoped), responses((status = 204)))]
pub async fn delete_model(
    State(app): State<App>,
    Path(name): Path<String>,
    Query(scoped): Query<Scoped>,
    caller: Caller,
    User(user): User,
) -> ApiResult<StatusCode> {
    let entry = find(&app.catalog.view(&user).await?, &caller, &name, &scoped)?;
    app.catalog.delete_model(&caller.actor(), &entry.owner, &entry.name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Try a model with fixed probes, and explain a failure
#[utoipa::path(post, path = "/v1/model-configs/{name}/test", tag = "models", params(("name" = String, Path), Scoped, TestQuery), responses((status = 200, body = ProbeReport)))]
pub async fn test_model(
    State(app): State<App>,
    Path(name): Path<String>,
    Query(scoped): Query<Scoped>,
    Query(TestQuery { record }): Query<TestQuery>,
    caller: Caller,
    User(user): User,
) -> ApiResult<Json<ProbeReport>> {
    let view = app.catalog.view(&user).await?;
    let entry = find(&view, &caller, &name, &scoped)?;
    Ok(Json(app.models.probe(&view, &entry, record.unwrap_or(false)).await?))
}

/// A model that the caller manages. Without a scope, the user's own comes before the server's.
fn find(
    view: &View,
    caller: &Caller,
    name: &str,
    Scoped { scope }: &Scoped,
) -> Result<Arc<ModelEntry>> {
    let own = view.own.models.find(name).filter(|_| *scope != Some(Scope::Server));
    let shared =
        view.server.models.find(name).filter(|_| caller.is_admin() && *scope != Some(Scope::User));
    own.or(shared).cloned().ok_or_else(|| {
        let detail = format!(
            "you manage no model `{}`; `GET /v1/model-configs` lists them",
            shorten(name, 80)
        );
        Problem::new(404, "model_not_found", detail)
    })
}

/// `fields` over `base`, less what a client only sends back because it was shown it.
fn spec(mut base: Fields, fields: Fields) -> Result<ModelSpec> {
    base.extend(fields);
    base.retain(|key, value| {
        !value.is_null() && !["name", "scope", "source", "error"].contains(&key.as_str())
    });
    from_value(base.into())
}

impl ModelConfig {
    fn new(entry: &Arc<ModelEntry>) -> Self {
        let ModelEntry { name, owner, source, spec, error, .. } = ModelEntry::clone(entry);
        Self { name, scope: Scope::of(&owner), source, error, spec }
    }
}
