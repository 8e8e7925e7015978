//! One owner's plugins and models at one moment. A shelf never changes; a change makes a new one.

use std::collections::BTreeMap;
use std::sync::Arc;

use pooka_core::grants::Grants;
use pooka_core::plugin::Description;
use pooka_core::{Owner, Result};
use pooka_store::documents::Stored;
use pooka_store::installs::Install;

use crate::agents::Agents;
use crate::mcp::{McpServers, StoredMcp};
use crate::models::{Models, StoredModel};
use crate::{Build, Catalog, Config};

#[derive(Clone)]
pub struct Shelf {
    pub owner: Owner,
    pub config: Arc<Config>,
    pub plugins: BTreeMap<String, Arc<Plugin>>,
    pub models: Models,
    pub(crate) stored_models: Vec<Stored<StoredModel>>,
    pub(crate) mcp: McpServers,
    pub(crate) stored_mcp: Vec<Stored<StoredMcp>>,
    /// Only the server has any.
    pub(crate) agents: Agents,
    /// Each tool's plugin, and its place in that plugin's list.
    pub(crate) tools: BTreeMap<String, (Arc<Plugin>, usize)>,
}

#[derive(Clone)]
pub struct Plugin {
    pub install: Install,
    pub build: Option<Arc<Build>>,
    /// The previous build, while the newest is on trial.
    pub standby: Option<Arc<Build>>,
    /// What is in force, from the API, `pooka.toml` and the defaults together.
    pub grants: Arc<Grants>,
}

impl Plugin {
    /// Its build, unless it is disabled or has none.
    pub fn serving(&self) -> Option<&Arc<Build>> {
        self.build.as_ref().filter(|_| !self.install.state.is_off())
    }

    /// What another build asks for that this one does not.
    pub fn asked_beyond(&self, other: &Build) -> Vec<String> {
        let wishes = |Build { description, .. }: &Build| {
            self.grants.wishes(&description.manifest.requests, description.provider.as_ref())
        };
        let had = self.build.as_deref().map(wishes).unwrap_or_default();
        wishes(other).into_iter().filter(|wish| !had.contains(wish)).collect()
    }

    pub(crate) fn tool_names(&self) -> impl Iterator<Item = &String> {
        self.build.iter().flat_map(|build| &build.description.tools).map(|tool| &tool.name)
    }
}

impl Shelf {
    pub(crate) fn empty(owner: Owner, config: Arc<Config>) -> Self {
        let (plugins, models, stored_models, mcp, stored_mcp, agents, tools) = Default::default();
        Self { owner, config, plugins, models, stored_models, mcp, stored_mcp, agents, tools }
    }

    pub(crate) fn put(&mut self, plugin: Plugin) {
        self.remove(&plugin.install.name);
        let plugin = Arc::new(plugin);
        for (index, name) in plugin.tool_names().enumerate() {
            self.tools.insert(name.clone(), (plugin.clone(), index));
        }
        self.plugins.insert(plugin.install.name.clone(), plugin);
    }

    pub(crate) fn remove(&mut self, name: &str) {
        if let Some(plugin) = self.plugins.remove(name) {
            for tool in plugin.tool_names() {
                self.tools.remove(tool);
            }
        }
    }

    /// What of this shelf stands in the way of a plugin with this name and these tools.
    pub fn clash(&self, owner: &Owner, name: &str, build: &Build) -> Option<String> {
        let whose = if self.owner.is_server() { "the server's" } else { "your" };
        if self.owner != *owner && self.plugins.contains_key(name) {
            return Some(format!("`{name}` is already the name of one of {whose} plugins"));
        }
        build.description.tools.iter().find_map(|tool| {
            let holder = &self.tools.get(&tool.name)?.0.install.name;
            (holder != name).then(|| {
                format!("the tool `{}` already belongs to {whose} plugin `{holder}`", tool.name)
            })
        })
    }
}

impl Catalog {
    pub(crate) async fn read_shelf(&self, owner: &Owner) -> Result<Shelf> {
        self.filled(Shelf::empty(owner.clone(), self.config()), self.store.installs(owner).await?)
            .await
    }

    pub(crate) async fn filled(
        &self,
        mut shelf: Shelf,
        installs: Vec<(Install, Option<Description>)>,
    ) -> Result<Shelf> {
        let owner = &shelf.owner.clone();
        for (install, description) in installs {
            let build =
                install.digest.clone().zip(description).map(|(it, about)| Build::new(it, about));
            shelf.put(self.plugin(install, build, &shelf.config).await?);
        }
        shelf.stored_models = self.store.documents(owner).await?;
        shelf.models = Models::of(&shelf, &self.environment);
        shelf.stored_mcp = self.store.documents(owner).await?;
        shelf.refresh_mcp();
        if owner.is_server() {
            shelf.agents = self.read_agents().await?;
        }
        Ok(shelf)
    }

    pub(crate) async fn plugin(
        &self,
        install: Install,
        build: Option<Arc<Build>>,
        config: &Config,
    ) -> Result<Plugin> {
        let standby =
            match install.state.previous.as_ref().filter(|_| install.state.trial.is_some()) {
                Some(previous) => self.stored_build(previous).await?,
                None => None,
            };
        let grants = Arc::new(self.grants_in_force(&install, build.as_deref(), config));
        Ok(Plugin { install, build, standby, grants })
    }

    /// The server's shelf as it would be under another `pooka.toml`.
    pub(crate) fn reconfigured(&self, config: Arc<Config>) -> Shelf {
        let current = self.server.load();
        let mut shelf = Shelf { config, ..Shelf::clone(&current) };
        for plugin in current.plugins.values() {
            let grants =
                self.grants_in_force(&plugin.install, plugin.build.as_deref(), &shelf.config);
            shelf.put(Plugin { grants: Arc::new(grants), ..Plugin::clone(plugin) });
        }
        shelf.models = Models::of(&shelf, &self.environment);
        shelf.refresh_mcp();
        shelf
    }
}
