//! Finds where a string, a character or a regular expression ends. Lengths are in bytes.

use crate::Language;
use crate::node::{Kind, Node};

/// A `/` with no partner this near is not a regular expression. It also keeps the scan linear.
const MAX_REGEX_BYTES: usize = 1000;

/// The length of the literal that `text` starts with, if it does.
pub fn length(text: &str, language: Language, previous: Option<&Node<'_>>) -> Option<usize> {
    match (language, *text.as_bytes().first()?) {
        (Language::Rust, b'r' | b'b' | b'c') => rust_raw_string(text),
        (Language::Rust, b'"') => Some(quoted(text, "\"", true)),
        (Language::Rust, b'\'') => {
            // Anything else is a lifetime or a label.
            let is_character = text[1..].starts_with('\\') || text.chars().nth(2) == Some('\'');
            is_character.then(|| quoted(text, "'", false))
        }
        (Language::Go, b'`') => Some(text[1..].find('`').map_or(text.len(), |end| end + 2)),
        (Language::Python | Language::Java, _) if text.starts_with("\"\"\"") => {
            Some(quoted(text, "\"\"\"", true))
        }
        (Language::Python, _) if text.starts_with("'''") => Some(quoted(text, "'''", true)),
        (_, b'"' | b'\'') => Some(quoted(text, &text[..1], false)),
        (_, b'/') if language.is_script() && expects_operand(previous) => regex(text),
        _ => None,
    }
}

/// An unclosed string ends with its line, or with the file if it may span lines.
fn quoted(text: &str, quote: &str, spans_lines: bool) -> usize {
    let bytes = text.as_bytes();
    let mut index = quote.len();
    while index < bytes.len() {
        match &bytes[index..] {
            [b'\\', b'\r', b'\n', ..] => index += 3,
            [b'\\', ..] => index += 2,
            [b'\n', ..] if !spans_lines => return index,
            rest if rest.starts_with(quote.as_bytes()) => return index + quote.len(),
            _ => index += 1,
        }
    }
    text.len()
}

fn rust_raw_string(text: &str) -> Option<usize> {
    let fenced = text.strip_prefix(['b', 'c']).unwrap_or(text).strip_prefix('r')?;
    let unfenced = fenced.trim_start_matches('#');
    let content = unfenced.strip_prefix('"')?;
    let closer = format!("\"{}", &fenced[..fenced.len() - unfenced.len()]);
    let start = text.len() - content.len();
    Some(content.find(&closer).map_or(text.len(), |end| start + end + closer.len()))
}

/// Reads a template from its backtick, or from the `}` of a substitution. Also says whether it
/// stopped at the `${` of another.
pub fn template_piece(text: &str) -> (usize, bool) {
    let bytes = text.as_bytes();
    let mut index = 1;
    while index < bytes.len() {
        match &bytes[index..] {
            [b'\\', ..] => index += 2,
            [b'`', ..] => return (index + 1, false),
            [b'$', b'{', ..] => return (index + 2, true),
            _ => index += 1,
        }
    }
    (text.len(), false)
}

/// After an operand a `/` divides, and after `<` it closes a JSX tag.
fn expects_operand(previous: Option<&Node<'_>>) -> bool {
    previous.is_none_or(|node| match node.kind {
        Kind::Mark => node.text != "<",
        Kind::Word => matches!(node.text, "return" | "case" | "typeof" | "yield" | "default"),
        Kind::Literal | Kind::Group => false,
    })
}

fn regex(text: &str) -> Option<usize> {
    let mut in_class = false;
    let mut bytes = text.bytes().enumerate().take(MAX_REGEX_BYTES).skip(1);
    while let Some((index, byte)) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next();
            }
            b'[' => in_class = true,
            b']' => in_class = false,
            b'/' if !in_class => return Some(index + 1),
            b'\n' => break,
            _ => {}
        }
    }
    None
}
