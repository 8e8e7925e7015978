//! Checks a message's first line, `type(scope)!: subject`, and reads on past each mistake.

use crate::review::Review;

const USUAL_TYPES: &[&str] =
    &["feat", "fix", "docs", "refactor", "perf", "test", "build", "ci", "style", "chore", "revert"];

/// Git tools cut or wrap a longer line.
const MAX_COLUMNS: usize = 72;

pub fn check(line: &str, review: &mut Review) {
    let Some((prefix, colon, subject)) = split(line) else {
        review.error(1, "start with a type, a colon and a space, as in `fix: close the file`");
        return;
    };
    if colon == '：' || prefix.contains(['（', '）', '！']) {
        review.error(1, "before the subject, use the ASCII `: ( ) !` and not their wide forms");
    }
    check_prefix(&prefix.replace('（', "(").replace('）', ")").replace('！', "!"), review);

    if subject.trim().is_empty() {
        review.error(1, "add a subject after the colon");
    } else if !subject.starts_with(' ') {
        review.error(1, "put a space after the colon");
    } else if subject.starts_with("  ") {
        review.advise(1, "put only one space after the colon");
    }
    if without_full_stop(subject) != subject {
        review.advise(1, "leave out the full stop at the end");
    }
    let width = columns(line);
    if width > MAX_COLUMNS {
        review.advise(1, &format!("the line is {width} columns wide; keep it to {MAX_COLUMNS}"));
    }
}

/// Cuts at the colon that ends the prefix. A scope, as in `fix(std::io)`, may hold others.
pub fn split(line: &str) -> Option<(&str, char, &str)> {
    let first = line.find([':', '：'])?;
    let after_scope = match (line.find(['(', '（']), line.find([')', '）'])) {
        (Some(open), Some(close)) if open < first && first < close => {
            line[close..].find([':', '：']).map(|index| close + index)
        }
        _ => None,
    };
    let (prefix, rest) = line.split_at(after_scope.unwrap_or(first));
    let mut characters = rest.chars();
    let colon = characters.next()?;
    Some((prefix, colon, characters.as_str()))
}

fn check_prefix(prefix: &str, review: &mut Review) {
    let (kind, rest) = prefix.split_at(prefix.find(['(', '!']).unwrap_or(prefix.len()));
    if kind.trim() != kind || rest.trim_end() != rest {
        review.error(1, "remove the spaces around the type and scope");
    }
    check_type(kind.trim(), review);

    let mut scope = rest.trim_end();
    if let Some(before) = scope.strip_suffix('!') {
        review.is_breaking = true;
        scope = before;
    } else if let Some(after) = scope.strip_prefix('!') {
        review.error(1, "put `!` just before the colon");
        scope = after;
    }
    match scope.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')) {
        Some(name) if name.trim().is_empty() => review.error(1, "name a scope, or drop the `()`"),
        Some(name) if !name.contains(['(', ')']) => {}
        None if scope.is_empty() => {}
        _ => review.error(1, "put the scope in one pair of brackets, as in `fix(parser): ...`"),
    }
}

fn check_type(kind: &str, review: &mut Review) {
    let lower = kind.to_ascii_lowercase();
    if !is_word(kind) {
        review.error(1, "the type must be one English word, such as `feat` or `fix`");
    } else if !USUAL_TYPES.contains(&lower.as_str()) {
        let usual = USUAL_TYPES.join(", ");
        review.advise(1, &format!("`{kind}` is an unusual type; the usual ones are {usual}"));
    } else if lower != kind {
        review.advise(1, "write the type in lower case");
    }
}

/// The form of a type, and of a footer's name.
pub fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// An ellipsis stays.
pub fn without_full_stop(subject: &str) -> &str {
    if subject.ends_with("..") {
        return subject;
    }
    subject.strip_suffix(['.', '。']).unwrap_or(subject)
}

/// Chinese, Japanese and Korean characters and emoji take two columns in a terminal.
fn columns(text: &str) -> usize {
    let is_wide = |c: &char| {
        matches!(
            u32::from(*c),
            0x2e80..=0xa4cf | 0xac00..=0xd7a3 | 0xf900..=0xfaff | 0xff01..=0xff60 | 0x1f300..=0x3ffff
        )
    };
    text.chars().count() + text.chars().filter(is_wide).count()
}
