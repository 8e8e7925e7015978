//! Puts a message together. It tidies what has one clear meaning, and refuses the rest.

use crate::footer::{BREAKING, Footer};
use crate::review::Review;
use crate::{check, header};

/// What models put in `breaking_change` when nothing breaks.
const DENIALS: &[&str] = &["", "no", "none", "false", "null", "n/a", "无", "否", "没有"];

/// A part that is left out is empty.
#[derive(Default)]
pub struct Parts<'a> {
    pub kind: &'a str,
    pub scope: &'a str,
    pub subject: &'a str,
    pub body: &'a str,
    pub breaking_change: &'a str,
    pub footers: &'a [String],
}

/// Gives a valid message, with any advice on it.
pub fn message(parts: &Parts<'_>) -> Result<(String, Review), String> {
    let footers = footers(parts)?;
    let is_breaking = footers.iter().any(|footer| footer.starts_with(BREAKING));
    let mut paragraphs = vec![
        first_line(parts, is_breaking)?,
        check::lines(parts.body).join("\n"),
        footers.join("\n"),
    ];
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    let message = paragraphs.join("\n\n");

    let review = check::message(&message);
    if !review.is_valid() {
        return Err(format!(
            "these parts make an invalid message:\n{message}\n\n{}",
            review.list()
        ));
    }
    Ok((message, review))
}

fn first_line(parts: &Parts<'_>, is_breaking: bool) -> Result<String, String> {
    let kind = parts.kind.trim().to_ascii_lowercase();
    if !header::is_word(&kind) {
        return Err("`type` must be one English word, such as feat or fix".into());
    }
    let scope = one_line(parts.scope.trim_matches(['(', ')', '（', '）', ' ']));
    let scope = if scope.is_empty() { scope } else { format!("({scope})") };
    let mark = if is_breaking { "!" } else { "" };

    let subject = one_line(parts.subject);
    // Models often repeat the prefix in the subject.
    let subject = match header::split(&subject) {
        Some((prefix, _, rest)) if prefix == kind || prefix == format!("{kind}{scope}") => rest,
        _ => subject.as_str(),
    };
    Ok(format!("{kind}{scope}{mark}: {}", header::without_full_stop(subject).trim()))
}

fn footers(parts: &Parts<'_>) -> Result<Vec<String>, String> {
    let mut footers = Vec::new();
    let breaking = one_line(parts.breaking_change);
    let answer = header::without_full_stop(&breaking).to_lowercase();
    if matches!(answer.as_str(), "true" | "yes" | "是" | "有") {
        return Err("`breaking_change` must say what users have to change".into());
    }
    if !DENIALS.contains(&answer.as_str()) {
        footers.push(match Footer::parse(&breaking) {
            Some(footer) if footer.is_breaking() => footer.corrected(),
            _ => format!("{BREAKING}: {breaking}"),
        });
    }
    for line in parts.footers.iter().map(|line| one_line(line)).filter(|line| !line.is_empty()) {
        let footer = Footer::parse(&line).filter(|footer| !footer.value.trim().is_empty());
        let footer = footer.ok_or_else(|| {
            format!("`{line}` is not a footer; give an English name and a value, as in `Refs: #12`")
        })?;
        footers.push(footer.corrected());
    }
    Ok(footers)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
