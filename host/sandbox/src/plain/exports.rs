//! Finds the exported functions that can be tools, and names them.

use pooka_core::shorten;
use pooka_core::tool::portable_name;
use wasmtime::Engine;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, ComponentExportIndex};

use super::shape::{Field, Shape, ShapeReader, Unfit, field_list};

pub struct Function {
    pub tool: String,
    pub interface: Option<String>,
    pub name: String,
    pub index: ComponentExportIndex,
    pub parameters: Vec<Field>,
    pub result: Option<Shape>,
}

impl Function {
    /// As WIT would write it, with named types spelled out.
    pub fn signature(&self) -> String {
        let result = self.result.as_ref().map(|shape| format!(" -> {shape}")).unwrap_or_default();
        format!("{}: func({}){result}", self.name, field_list(&self.parameters))
    }
}

pub fn functions(engine: &Engine, component: &Component) -> Result<Vec<Function>, String> {
    let mut finder = Finder { component, shapes: ShapeReader::default(), found: Vec::new() };
    let world = component.component_type();
    for (name, export) in world.exports(engine) {
        match export.ty {
            ComponentItem::ComponentFunc(function) => finder.add(None, name, &function)?,
            ComponentItem::ComponentInstance(interface) if !name.starts_with("wasi:") => {
                for (member, export) in interface.exports(engine) {
                    if let ComponentItem::ComponentFunc(function) = export.ty {
                        finder.add(Some(name), member, &function)?;
                    }
                }
            }
            _ => {}
        }
    }
    Ok(finder.found)
}

struct Finder<'a> {
    component: &'a Component,
    shapes: ShapeReader,
    found: Vec<Function>,
}

impl Finder<'_> {
    fn add(
        &mut self,
        interface: Option<&str>,
        name: &str,
        function: &ComponentFunc,
    ) -> Result<(), String> {
        let belongs_to_resource = name.starts_with('[');
        // componentize-py leaves behind the function with which it started the interpreter.
        let is_build_step = (interface, name) == (Some("exports"), "init");
        if belongs_to_resource || is_build_step || function.async_() {
            return Ok(());
        }
        match self.read(interface, name, function) {
            Ok(function) => self.found.push(function),
            Err(Unfit::NoJsonForm) => {}
            Err(Unfit::TooLarge) => {
                return Err(format!(
                    "the component's types, up to those of `{}`, are too large or too deeply \
                     nested to describe to a model; export fewer or simpler functions",
                    shorten(name, 80)
                ));
            }
        }
        Ok(())
    }

    fn read(
        &mut self,
        interface: Option<&str>,
        name: &str,
        function: &ComponentFunc,
    ) -> Result<Function, Unfit> {
        self.shapes.spend(interface.map_or(0, str::len) + name.len())?;
        let parent = interface.and_then(|it| self.component.get_export_index(None, it));
        let index = self.component.get_export_index(parent.as_ref(), name);
        Ok(Function {
            tool: tool_name(interface, name),
            interface: interface.map(Into::into),
            name: name.into(),
            index: index.ok_or(Unfit::NoJsonForm)?,
            parameters: self.shapes.fields(function.params(), 0)?,
            result: self.shapes.optional(function.results().next(), 0)?,
        })
    }
}

fn tool_name(interface: Option<&str>, function: &str) -> String {
    let joined = interface.map_or_else(|| function.to_owned(), |it| format!("{it}_{function}"));
    let is_foreign = |character: char| !character.is_ascii_alphanumeric() && character != '-';
    portable_name(&joined.to_ascii_lowercase().replace(is_foreign, "_"))
}
