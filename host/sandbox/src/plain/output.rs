//! Turns what a function returned into a tool's output.

use pooka_core::tool::ToolOutput;
use serde::ser::{Error, Serialize, SerializeMap, Serializer};
use wasmtime::component::Val;

pub fn of(returned: Option<&Val>) -> serde_json::Result<ToolOutput> {
    Ok(match returned {
        None | Some(Val::Result(Ok(None))) => ToolOutput::text("ok"),
        Some(Val::Result(Ok(Some(value)))) => ToolOutput::text(text(value)?),
        Some(Val::Result(Err(None))) => ToolOutput::error("the tool failed and gave no reason"),
        Some(Val::Result(Err(Some(error)))) => ToolOutput::error(text(error)?),
        Some(value) => ToolOutput::text(text(value)?),
    })
}

/// JSON, except that a string on its own is not quoted.
fn text(value: &Val) -> serde_json::Result<String> {
    match value {
        Val::String(text) | Val::Enum(text) => Ok(text.clone()),
        Val::Char(character) => Ok(character.to_string()),
        Val::Option(Some(some)) => text(some),
        _ => serde_json::to_string(&Json(value)),
    }
}

/// Written straight to text, since a tree of JSON values takes dozens of bytes for each number.
struct Json<'a>(&'a Val);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Val::Bool(value) => value.serialize(out),
            Val::S8(number) => number.serialize(out),
            Val::U8(number) => number.serialize(out),
            Val::S16(number) => number.serialize(out),
            Val::U16(number) => number.serialize(out),
            Val::S32(number) => number.serialize(out),
            Val::U32(number) => number.serialize(out),
            Val::S64(number) => number.serialize(out),
            Val::U64(number) => number.serialize(out),
            Val::Float32(number) if number.is_finite() => number.serialize(out),
            Val::Float64(number) if number.is_finite() => number.serialize(out),
            // JSON has no number for these, and null would hide which one it was.
            Val::Float32(number) => out.collect_str(number),
            Val::Float64(number) => out.collect_str(number),
            Val::Char(character) => character.serialize(out),
            Val::String(text) | Val::Enum(text) => text.serialize(out),
            Val::List(items) | Val::Tuple(items) => out.collect_seq(items.iter().map(Json)),
            Val::Record(fields) => {
                out.collect_map(fields.iter().map(|(name, value)| (name, Json(value))))
            }
            Val::Variant(case, payload) => {
                let mut object = out.serialize_map(None)?;
                object.serialize_entry("tag", case)?;
                if let Some(payload) = payload {
                    object.serialize_entry("val", &Json(payload))?;
                }
                object.end()
            }
            Val::Option(some) => some.as_deref().map(Json).serialize(out),
            Val::Result(Ok(value)) => out.collect_map([("ok", value.as_deref().map(Json))]),
            Val::Result(Err(error)) => out.collect_map([("err", error.as_deref().map(Json))]),
            Val::Flags(names) => names.serialize(out),
            _ => Err(S::Error::custom("it returned a value that has no JSON form")),
        }
    }
}
