//! Reads functions' WIT comments from a component's `package-docs` sections.
//!
//! Compilers drop these comments, and `wit-docs-inject` puts them back. A section that cannot be
//! read is passed over, as a tool works without it.

use std::collections::HashMap;

use serde_json::Value;
use wasmtime::wasmparser::{Parser, Payload};

/// Several times what a plugin's whole description may hold.
const MAX_BYTES: usize = 1 << 20;

/// Comments by interface, then by function. A world's own functions are under the empty name.
#[derive(Default)]
pub struct Docs(HashMap<String, HashMap<String, String>>);

impl Docs {
    pub fn read(wasm: &[u8]) -> Self {
        let mut docs = Self::default();
        let mut room = MAX_BYTES;
        for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
            if let Payload::CustomSection(section) = payload
                && section.name() == "package-docs"
                && let [_version, json @ ..] = section.data()
                && json.len() <= room
            {
                room -= json.len();
                docs.add_package(&serde_json::from_slice::<Value>(json).unwrap_or_default());
            }
        }
        docs
    }

    /// `interface` is its export name, such as `local:time/clock@0.1.0`.
    pub fn of(&self, interface: Option<&str>, function: &str) -> Option<&str> {
        let name = interface.unwrap_or_default();
        let name = name.split_once('@').map_or(name, |(unversioned, _)| unversioned);
        let name = name.rsplit_once('/').map_or(name, |(_, bare)| bare);
        self.0.get(name)?.get(function).map(String::as_str)
    }

    fn add_package(&mut self, package: &Value) {
        self.add_interfaces(&package["interfaces"]);
        for (_, world) in entries(&package["worlds"]) {
            // The first key of each pair may hold imports too, so the second overrides it.
            self.add_functions("", &world["funcs"]);
            self.add_functions("", &world["func_exports"]);
            self.add_interfaces(&world["interfaces"]);
            self.add_interfaces(&world["interface_exports"]);
        }
    }

    fn add_interfaces(&mut self, interfaces: &Value) {
        for (name, interface) in entries(interfaces) {
            self.add_functions(name, &interface["funcs"]);
        }
    }

    fn add_functions(&mut self, interface: &str, functions: &Value) {
        let comments = self.0.entry(interface.into()).or_default();
        for (name, function) in entries(functions) {
            // Version 0 has the comment itself, version 1 an object.
            let comment = function.get("docs").unwrap_or(function).as_str().unwrap_or_default();
            if !comment.trim().is_empty() {
                comments.insert(name.clone(), comment.trim().into());
            }
        }
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
