//! The one gate that every tool call passes, whether a model or a client makes it.

use std::collections::BTreeSet;
use std::sync::Arc;

use pooka_catalog::{PluginTool, View};
use pooka_core::tool::{Progress, Tool, ToolOutput, ToolSpec};
use pooka_core::{Problem, Result, shorten};
use serde_json::{Map, Value};

use crate::skills::{self, SkillTool};

/// The tools of one user's view.
#[derive(Clone)]
pub struct Toolbox {
    pub(crate) view: View,
    /// The skills whose tools a model may use. A client may use any.
    pub(crate) loaded: Option<BTreeSet<String>>,
}

impl Toolbox {
    pub fn new(view: View) -> Self {
        Self { view, loaded: None }
    }

    /// Each tool on offer, with its plugin's name unless it is the host's own.
    pub fn offered(&self) -> Vec<(Arc<ToolSpec>, Option<String>)> {
        let skills = self.view.skills().count();
        let has_files = self.view.skills().any(|(plugin, _, skill)| {
            self.is_loaded(&plugin.install.name) && skills::has_more(skill)
        });
        let own = [
            (skills::READ_SKILL, skills > 0),
            (skills::SEARCH, skills > self.view.config().runs.skills_in_prompt as usize),
            (skills::READ_FILE, has_files),
        ];
        let own = own
            .into_iter()
            .filter(|(_, needed)| *needed)
            .filter_map(|(name, _)| SkillTool::find(&self.view, name));
        let (of_skills, plain): (Vec<_>, Vec<_>) =
            self.view.tools().filter(|tool| self.is_open(tool)).partition(PluginTool::is_of_skill);
        let named =
            |tool: PluginTool| (tool.spec().clone(), Some(tool.plugin.install.name.clone()));
        // What loading a skill adds comes last, so the start of the prompt stays the same.
        let own = own.map(|tool| (tool.spec().clone(), None));
        plain.into_iter().map(named).chain(own).chain(of_skills.into_iter().map(named)).collect()
    }

    pub fn find(&self, name: &str) -> Result<Box<dyn Tool>> {
        let detail = match (self.view.tool(name), SkillTool::find(&self.view, name)) {
            (_, Some(own)) => return Ok(Box::new(own)),
            (Some(tool), _) if self.is_open(&tool) => return Ok(Box::new(tool)),
            (Some(tool), _) => format!(
                "`{name}` belongs to the skill `{}`; load that with read_skill first",
                tool.plugin.install.name
            ),
            (None, None) => {
                let known: Vec<_> =
                    self.offered().iter().take(40).map(|(spec, _)| spec.name.clone()).collect();
                format!(
                    "there is no tool `{}`; choose one of: {}",
                    shorten(name, 80),
                    known.join(", ")
                )
            }
        };
        Err(Problem::new(404, "tool_not_found", detail))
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

    fn is_loaded(&self, skill: &str) -> bool {
        self.loaded.as_ref().is_none_or(|loaded| loaded.contains(skill))
    }

    fn is_open(&self, tool: &PluginTool) -> bool {
        !tool.is_of_skill() || self.is_loaded(&tool.plugin.install.name)
    }
}
