//! The one gate that every tool call passes, whether a model or a client makes it.

use std::sync::Arc;

use pooka_catalog::View;
use pooka_core::tool::{Progress, Tool, ToolOutput, ToolSpec};
use pooka_core::{Problem, Result, shorten};
use serde_json::{Map, Value};

/// The tools of one user's view.
#[derive(Clone)]
pub struct Toolbox {
    view: View,
}

impl Toolbox {
    pub fn new(view: View) -> Self {
        Self { view }
    }

    /// What the model is offered.
    pub fn specs(&self) -> Vec<Arc<ToolSpec>> {
        self.view.tools().map(|tool| tool.spec().clone()).collect()
    }

    pub fn find(&self, name: &str) -> Result<Box<dyn Tool>> {
        let found = self.view.tool(name).map(|tool| Box::new(tool) as Box<dyn Tool>);
        found.ok_or_else(|| {
            let known: Vec<_> =
                self.specs().iter().take(40).map(|spec| spec.name.clone()).collect();
            let detail = format!(
                "there is no tool `{}`; choose one of: {}",
                shorten(name, 80),
                known.join(", ")
            );
            Problem::new(404, "tool_not_found", detail)
        })
    }

    /// Checks the arguments, then calls the tool under its grants and limits.
    pub async fn call(
        &self,
        tool: &dyn Tool,
        arguments: Map<String, Value>,
        progress: Progress,
    ) -> ToolOutput {
        let arguments = Value::Object(arguments);
        match tool.check(&arguments) {
            Ok(()) => tool.call(&self.view.user, &arguments, progress).await,
            Err(fault) => ToolOutput::error(format!(
                "invalid arguments for `{}`: {fault}; correct them and call it again",
                tool.spec().name
            )),
        }
    }
}
