//! Writes the JSON Schema of a function's parameters.
//!
//! A call is checked against the schema first, so it must accept all that `arguments` does.

use serde_json::{Map, Value, json};

use super::shape::{Case, Field, Integer, Shape};

pub fn of_fields(fields: &[Field]) -> Value {
    let properties: Map<String, Value> =
        fields.iter().map(|field| (field.name.clone(), of(&field.shape))).collect();
    let required: Vec<&String> =
        fields.iter().filter(|it| !it.shape.may_be_left_out()).map(|it| &it.name).collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

fn of(shape: &Shape) -> Value {
    match shape {
        Shape::Bool => json!({"type": "boolean"}),
        Shape::Integer(integer) => of_integer(*integer),
        Shape::Float32 | Shape::Float64 => json!({"type": "number"}),
        Shape::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
        Shape::String => json!({"type": "string"}),
        Shape::List(item) => json!({"type": "array", "items": of(item)}),
        Shape::Record(fields) => of_fields(fields),
        Shape::Tuple(items) => of_tuple(items),
        Shape::Variant(cases) => json!({"anyOf": cases.iter().map(of_case).collect::<Vec<_>>()}),
        Shape::Enum(names) => json!({"type": "string", "enum": names}),
        Shape::Option(some) => json!({"anyOf": [of(some), {"type": "null"}]}),
        Shape::Result { ok, err } => {
            json!({"anyOf": [of_outcome("ok", ok.as_deref()), of_outcome("err", err.as_deref())]})
        }
        Shape::Flags(names) => json!({"anyOf": [
            {"type": "array", "items": {"type": "string", "enum": names}},
            {"type": "object", "additionalProperties": {"type": "boolean"}},
        ]}),
    }
}

fn of_integer(integer: Integer) -> Value {
    let (least, greatest) = integer.bounds();
    // Clients read bounds as doubles, which cannot hold those of 64 bits.
    match (integer.bits, integer.signed) {
        (64, true) => json!({"type": "integer"}),
        (64, false) => json!({"type": "integer", "minimum": 0}),
        _ => json!({"type": "integer", "minimum": least as i64, "maximum": greatest as i64}),
    }
}

fn of_tuple(items: &[Shape]) -> Value {
    let count = items.len();
    let schemas: Vec<Value> = items.iter().map(of).collect();
    let keys: Vec<String> = (0..count).map(|index| format!("val{index}")).collect();
    json!({"anyOf": [
        // Some providers refuse an array without `items`.
        {"type": "array", "prefixItems": schemas, "items": {}, "minItems": count, "maxItems": count},
        // Repeating the items' schemas here would double the size at every level of nesting.
        {"type": "object", "required": keys},
    ]})
}

fn of_case(case: &Case) -> Value {
    let mut properties = json!({"tag": {"type": "string", "enum": [case.name]}});
    let mut required = vec!["tag"];
    if let Some(payload) = &case.payload {
        properties["val"] = of(payload);
        if !payload.may_be_left_out() {
            required.push("val");
        }
    }
    json!({"type": "object", "properties": properties, "required": required})
}

fn of_outcome(key: &str, payload: Option<&Shape>) -> Value {
    let payload = payload.map_or_else(|| json!({"type": "null"}), of);
    json!({"type": "object", "properties": {key: payload}, "required": [key]})
}
