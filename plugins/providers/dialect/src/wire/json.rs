//! Reads JSON in place, without building a tree and without trusting its types.
//!
//! A missing key, a null and a value of the wrong type all read as nothing, so one odd key never
//! costs the rest of a chunk.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// The text of one valid JSON value. It is empty for null and for a missing key.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    /// The value that `text` starts with, and the text after it.
    pub fn first(text: &'a str) -> Result<(Self, &'a str), serde_json::Error> {
        let text = text.trim_start();
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let raw: &'a RawValue = Deserialize::deserialize(&mut deserializer)?;
        Ok((Self::new(raw), text.get(raw.get().len()..).unwrap_or_default()))
    }

    pub fn new(raw: &'a RawValue) -> Self {
        match raw.get() {
            "null" => Self(""),
            text => Self(text),
        }
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_absent(self) -> bool {
        self.0.is_empty()
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_list(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_text(self) -> bool {
        self.0.starts_with('"')
    }

    /// Any of the ways that servers say "nothing": null, `false`, `0`, `""`, `[]` or `{}`.
    pub fn is_blank(self) -> bool {
        match self.0.strip_prefix(['{', '[']) {
            Some(inside) => matches!(inside.trim_start(), "}" | "]"),
            None => matches!(self.0, "" | "false" | "0" | "\"\""),
        }
    }

    /// The values of these keys, found in one pass.
    pub fn fields<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        let mut values = [Self::default(); N];
        self.for_each_entry(&mut |key, value| {
            if let Some(position) = keys.iter().position(|wanted| *wanted == key) {
                values[position] = value;
            }
        });
        values
    }

    pub fn get(self, key: &str) -> Self {
        let [value] = self.fields([key]);
        value
    }

    pub fn for_each_entry(self, visit: &mut dyn FnMut(&str, Json<'a>)) {
        if self.is_object() {
            let mut deserializer = serde_json::Deserializer::from_str(self.0);
            // The text was validated when this value was made.
            let _ = Deserializer::deserialize_map(&mut deserializer, Entries(visit));
        }
    }

    /// The items of a list. Any other value counts as a list of one.
    pub fn items(self) -> Vec<Self> {
        if self.is_list() {
            let items: Vec<&'a RawValue> = serde_json::from_str(self.0).unwrap_or_default();
            items.into_iter().map(Self::new).collect()
        } else if self.is_absent() {
            Vec::new()
        } else {
            vec![self]
        }
    }

    /// Empty unless this is a string.
    pub fn text(self) -> Cow<'a, str> {
        let escaped = self.escaped();
        if escaped.contains('\\') {
            Cow::Owned(String::from_utf16_lossy(&unescape(escaped)))
        } else {
            Cow::Borrowed(escaped)
        }
    }

    /// A string, or a number as it was written.
    pub fn scalar(self) -> Cow<'a, str> {
        if self.0.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            Cow::Borrowed(self.0)
        } else {
            self.text()
        }
    }

    /// A whole number, also when written as `"12"` or `12.0`.
    pub fn count(self) -> Option<u64> {
        self.scalar().split('.').next()?.parse().ok()
    }

    pub fn to_value(self) -> Value {
        serde_json::from_str(self.0).unwrap_or_default()
    }

    fn escaped(self) -> &'a str {
        self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }
}

/// Reads the successive pieces of one streamed string. A server that counts in UTF-16 may end a
/// piece between the two halves of an emoji.
#[derive(Debug, Default)]
pub struct TextStream {
    first_half: Option<u16>,
}

impl TextStream {
    pub fn next_piece(&mut self, piece: Json) -> String {
        let escaped = piece.escaped();
        if self.first_half.is_none() && !escaped.contains('\\') {
            return escaped.into();
        }
        let mut units: Vec<u16> = self.first_half.into_iter().chain(unescape(escaped)).collect();
        self.first_half = units.pop_if(|unit| (0xd800..0xdc00).contains(&*unit));
        String::from_utf16_lossy(&units)
    }
}

/// serde_json refuses a string that holds half a surrogate pair, so escapes are undone here.
fn unescape(escaped: &str) -> Vec<u16> {
    let mut units = Vec::with_capacity(escaped.len());
    let mut characters = escaped.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
            continue;
        }
        units.push(match characters.next().unwrap_or('\\') {
            'b' => 0x08,
            't' => 0x09,
            'n' => 0x0a,
            'f' => 0x0c,
            'r' => 0x0d,
            'u' => {
                let digits = characters.by_ref().take(4).filter_map(|digit| digit.to_digit(16));
                digits.fold(0_u16, |unit, digit| unit * 16 + digit as u16)
            }
            itself => itself as u16,
        });
    }
    units
}

struct Entries<'a, 'v>(&'v mut dyn FnMut(&str, Json<'a>));

impl<'a> Visitor<'a> for Entries<'a, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        let Self(visit) = self;
        while let Some((key, value)) = map.next_entry::<&'a RawValue, &'a RawValue>()? {
            visit(&Json::new(key).text(), Json::new(value));
        }
        Ok(())
    }
}
