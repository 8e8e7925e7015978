//! Finds the lines that match a regular expression, and owns up to any text it did not search.

use std::time::{Duration, Instant};

use pooka_toolkit::{Entry, Kind, TextError, WorkspacePath, clip, counted, read_text};
use regex::{Regex, RegexBuilder};

use crate::how_to_see_more;
use crate::walk::Walk;

/// A larger file is almost surely data or generated.
const MAX_FILE_BYTES: u64 = 2 << 20;

/// By default the host stops a call after 30 s, or 5 s of CPU, and what was found would be lost.
const MAX_TIME: Duration = Duration::from_secs(20);
const MAX_MATCHING_TIME: Duration = Duration::from_secs(3);

/// A line of minified code can be a whole file.
const MAX_LINE_CHARS: usize = 200;

/// What a long line keeps before its match.
const LEAD_BYTES: usize = 60;

/// Enough to show what sort of file was passed over.
const MAX_SKIPPED_NAMES: usize = 5;

pub fn compile(pattern: &str, is_case_sensitive: bool) -> Result<Regex, String> {
    if pattern.is_empty() {
        return Err("give a regular expression as `pattern`".into());
    }
    RegexBuilder::new(pattern).case_insensitive(!is_case_sensitive).build().map_err(|error| {
        // The lines before the last only repeat the pattern.
        let error = error.to_string();
        let cause = error.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
        format!(
            "`pattern` is not a valid regular expression: {cause}; to match a character such \
             as ( or [ itself, put \\ before it"
        )
    })
}

pub fn matching_lines(
    start: &WorkspacePath,
    regex: &Regex,
    limit: usize,
) -> Result<String, String> {
    let began = Instant::now();
    let is_folder = start.metadata()?.is_dir();
    let walk = if is_folder {
        Walk::of(start)?
    } else {
        Walk { entries: vec![Entry { path: start.clone(), kind: Kind::File }], caveat: None }
    };

    let (mut lines, mut notes, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    let (mut searched, mut matching_time) = (0, Duration::ZERO);
    for file in walk.files() {
        if began.elapsed() > MAX_TIME || matching_time > MAX_MATCHING_TIME {
            notes.push(format!(
                "[Time ran out before `{file}`. Give a narrower `directory_path` or a simpler \
                 pattern.]"
            ));
            break;
        }
        match read_text(file, MAX_FILE_BYTES) {
            Ok(text) => {
                let matching_began = Instant::now();
                lines.extend(matches_in(file, &text, regex, limit + 1 - lines.len()));
                matching_time += matching_began.elapsed();
                searched += 1;
            }
            Err(error) if !is_folder => return Err(error.explain(file)),
            Err(error) => skipped.extend(skip_reason(&error).map(|why| format!("{file} ({why})"))),
        }
        if lines.len() > limit {
            lines.truncate(limit);
            notes.push(format!("[More lines match. {}]", how_to_see_more(limit)));
            break;
        }
    }

    if lines.is_empty() {
        lines.push(format!(
            "No line matches in `{start}` ({} searched; ignored and binary files are not).",
            counted(searched, "file")
        ));
    }
    lines.extend(notes.into_iter().chain(skipped_note(&skipped)).chain(walk.caveat));
    Ok(lines.join("\n"))
}

fn matches_in(file: &WorkspacePath, text: &str, regex: &Regex, limit: usize) -> Vec<String> {
    let found = text.lines().enumerate().filter_map(|(index, line)| {
        let at = regex.find(line)?.start();
        Some(format!("{file}:{}: {}", index + 1, around(line, at)))
    });
    found.take(limit).collect()
}

/// The line, or if it is long, the part near the byte `at`.
fn around(line: &str, at: usize) -> String {
    if at <= LEAD_BYTES || line.trim().chars().nth(MAX_LINE_CHARS).is_none() {
        return clip(line.trim(), MAX_LINE_CHARS);
    }
    format!("…{}", clip(&line[line.floor_char_boundary(at - LEAD_BYTES)..], MAX_LINE_CHARS))
}

/// `None` for a binary file, which nobody expects to be searched.
fn skip_reason(error: &TextError) -> Option<&'static str> {
    match error {
        TextError::Binary => None,
        TextError::Utf16 | TextError::NotUtf8 { .. } => Some("not UTF-8"),
        TextError::TooLarge { .. } => Some("too large"),
        TextError::Unreadable(_) => Some("unreadable"),
    }
}

fn skipped_note(skipped: &[String]) -> Option<String> {
    let (named, others) = skipped.split_at(skipped.len().min(MAX_SKIPPED_NAMES));
    let others =
        if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    (!named.is_empty()).then(|| format!("[Not searched: {}{others}.]", named.join(", ")))
}
