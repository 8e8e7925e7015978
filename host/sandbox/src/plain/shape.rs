//! The WIT types that JSON can carry.
//!
//! A few lines of WIT can define a type that is enormous once written out. A [`Shape`] is read
//! within a budget, so whatever walks one needs no limit of its own.

use std::fmt;

use wasmtime::component::types::Type;

/// No type's schema is shorter than this.
const BYTES_PER_TYPE: usize = 16;
/// A component over this could not fit the limit on a plugin's description.
const MAX_BYTES: usize = 256 << 10;
/// A level of WIT is up to four of JSON Schema, and serde_json reads no more than 128.
const MAX_DEPTH: usize = 24;

pub enum Shape {
    Bool,
    Integer(Integer),
    Float32,
    Float64,
    Char,
    String,
    List(Box<Shape>),
    Record(Vec<Field>),
    Tuple(Vec<Shape>),
    Variant(Vec<Case>),
    Enum(Vec<String>),
    Option(Box<Shape>),
    Result { ok: Option<Box<Shape>>, err: Option<Box<Shape>> },
    Flags(Vec<String>),
}

#[derive(Clone, Copy)]
pub struct Integer {
    pub signed: bool,
    pub bits: u32,
}

pub struct Field {
    pub name: String,
    pub shape: Shape,
}

pub struct Case {
    pub name: String,
    pub payload: Option<Shape>,
}

impl Shape {
    pub fn may_be_left_out(&self) -> bool {
        matches!(self, Self::Option(_))
    }
}

impl Integer {
    /// The least and the greatest value.
    pub fn bounds(self) -> (i128, i128) {
        let count = 1_i128 << self.bits;
        if self.signed { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }
}

pub enum Unfit {
    /// A resource, a stream or the like.
    NoJsonForm,
    TooLarge,
}

/// Reads all the types of one component against one budget.
#[derive(Default)]
pub struct ShapeReader {
    spent: usize,
}

impl ShapeReader {
    pub fn fields<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a str, Type)>,
        depth: usize,
    ) -> Result<Vec<Field>, Unfit> {
        fields
            .map(|(name, ty)| Ok(Field { name: self.name(name)?, shape: self.read(ty, depth)? }))
            .collect()
    }

    pub fn optional(&mut self, ty: Option<Type>, depth: usize) -> Result<Option<Shape>, Unfit> {
        ty.map(|ty| self.read(ty, depth)).transpose()
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Unfit> {
        self.spent += bytes;
        if self.spent > MAX_BYTES { Err(Unfit::TooLarge) } else { Ok(()) }
    }

    fn read(&mut self, ty: Type, depth: usize) -> Result<Shape, Unfit> {
        self.spend(BYTES_PER_TYPE)?;
        if depth >= MAX_DEPTH {
            return Err(Unfit::TooLarge);
        }
        let depth = depth + 1;
        let integer = |signed, bits| Shape::Integer(Integer { signed, bits });
        Ok(match ty {
            Type::Bool => Shape::Bool,
            Type::S8 => integer(true, 8),
            Type::U8 => integer(false, 8),
            Type::S16 => integer(true, 16),
            Type::U16 => integer(false, 16),
            Type::S32 => integer(true, 32),
            Type::U32 => integer(false, 32),
            Type::S64 => integer(true, 64),
            Type::U64 => integer(false, 64),
            Type::Float32 => Shape::Float32,
            Type::Float64 => Shape::Float64,
            Type::Char => Shape::Char,
            Type::String => Shape::String,
            Type::List(list) => Shape::List(Box::new(self.read(list.ty(), depth)?)),
            Type::Record(record) => {
                Shape::Record(self.fields(record.fields().map(|it| (it.name, it.ty)), depth)?)
            }
            Type::Tuple(tuple) => {
                let items = tuple.types().map(|ty| self.read(ty, depth));
                Shape::Tuple(items.collect::<Result<_, Unfit>>()?)
            }
            Type::Variant(variant) => {
                let cases = variant.cases().map(|case| {
                    let name = self.name(case.name)?;
                    Ok(Case { name, payload: self.optional(case.ty, depth)? })
                });
                Shape::Variant(cases.collect::<Result<_, Unfit>>()?)
            }
            Type::Enum(cases) => Shape::Enum(self.names(cases.names())?),
            Type::Option(option) => Shape::Option(Box::new(self.read(option.ty(), depth)?)),
            Type::Result(result) => Shape::Result {
                ok: self.optional(result.ok(), depth)?.map(Box::new),
                err: self.optional(result.err(), depth)?.map(Box::new),
            },
            Type::Flags(flags) => Shape::Flags(self.names(flags.names())?),
            _ => return Err(Unfit::NoJsonForm),
        })
    }

    fn names<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Result<Vec<String>, Unfit> {
        names.map(|name| self.name(name)).collect()
    }

    fn name(&mut self, name: &str) -> Result<String, Unfit> {
        self.spend(name.len() + r#""","#.len())?;
        Ok(name.into())
    }
}

/// `name: type, name: type`
pub fn field_list(fields: &[Field]) -> String {
    comma_separated(fields.iter().map(|field| format!("{}: {}", field.name, field.shape)))
}

fn comma_separated(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => out.write_str("bool"),
            Self::Integer(Integer { signed: true, bits }) => write!(out, "s{bits}"),
            Self::Integer(Integer { signed: false, bits }) => write!(out, "u{bits}"),
            Self::Float32 => out.write_str("f32"),
            Self::Float64 => out.write_str("f64"),
            Self::Char => out.write_str("char"),
            Self::String => out.write_str("string"),
            Self::List(item) => write!(out, "list<{item}>"),
            Self::Record(fields) => write!(out, "record {{ {} }}", field_list(fields)),
            Self::Tuple(items) => {
                write!(out, "tuple<{}>", comma_separated(items.iter().map(Self::to_string)))
            }
            Self::Variant(cases) => {
                let cases = cases.iter().map(|case| match &case.payload {
                    Some(payload) => format!("{}({payload})", case.name),
                    None => case.name.clone(),
                });
                write!(out, "variant {{ {} }}", comma_separated(cases))
            }
            Self::Enum(names) => write!(out, "enum {{ {} }}", names.join(", ")),
            Self::Option(some) => write!(out, "option<{some}>"),
            Self::Result { ok: Some(ok), err: Some(err) } => write!(out, "result<{ok}, {err}>"),
            Self::Result { ok: Some(ok), err: None } => write!(out, "result<{ok}>"),
            Self::Result { ok: None, err: Some(err) } => write!(out, "result<_, {err}>"),
            Self::Result { ok: None, err: None } => out.write_str("result"),
            Self::Flags(names) => write!(out, "flags {{ {} }}", names.join(", ")),
        }
    }
}
