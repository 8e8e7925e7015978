//! Writes a request's tools straight into its body.
//!
//! They are most of a short request. As a tree they would take many times their size, which the
//! instance would then hold for as long as the reply streams.

use pooka_plugin_sdk::provider::ToolDefinition;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;

use crate::Object;
use crate::wire::{Json, input_schema, parse_object};

pub const KEY: &str = "tools";

/// A body in which [`KEY`], if it is there, stands for the tools.
pub struct WithTools<'a>(pub Object, pub &'a [ToolDefinition]);

struct Tools<'a>(&'a [ToolDefinition]);
struct Tool<'a>(&'a ToolDefinition);
struct Function<'a>(&'a ToolDefinition);

impl Serialize for WithTools<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut body = serializer.serialize_map(None)?;
        for (key, value) in &self.0 {
            match key.as_str() {
                KEY => body.serialize_entry(key, &Tools(self.1))?,
                _ => body.serialize_entry(key, value)?,
            }
        }
        body.end()
    }
}

impl Serialize for Tools<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(Tool))
    }
}

impl Serialize for Tool<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut tool = serializer.serialize_map(None)?;
        tool.serialize_entry("type", "function")?;
        tool.serialize_entry("function", &Function(self.0))?;
        tool.end()
    }
}

impl Serialize for Function<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut function = serializer.serialize_map(None)?;
        function.serialize_entry("name", &self.0.name)?;
        function.serialize_entry("description", &self.0.description)?;
        match complete_schema(self.0) {
            Some(schema) => function.serialize_entry("parameters", schema)?,
            None => function.serialize_entry("parameters", &input_schema(self.0))?,
        }
        for (key, value) in parse_object(&self.0.extra) {
            if !matches!(key.as_str(), "name" | "description" | "parameters") {
                function.serialize_entry(&key, &value)?;
            }
        }
        function.end()
    }
}

/// The schema as it is written, if [`input_schema`] would add nothing to it.
fn complete_schema(tool: &ToolDefinition) -> Option<&RawValue> {
    let schema = serde_json::from_str(&tool.input_schema).ok()?;
    let [kind, properties] = Json::new(schema).fields(["type", "properties"]);
    (!kind.is_absent() && !properties.is_absent()).then_some(schema)
}
