//! Recognises footers, even badly written ones, and writes them correctly.

use crate::header::is_word;

pub const BREAKING: &str = "BREAKING CHANGE";

/// With more words before its colon, a line is a sentence.
const MAX_NAME_WORDS: usize = 3;

pub struct Footer<'a> {
    name: &'a str,
    separator: &'a str,
    pub value: &'a str,
}

impl<'a> Footer<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        // Of those that start first, the earliest in this list wins.
        let found = [": ", ":", "：", " #"].into_iter().filter_map(|separator| {
            let (name, value) = line.split_once(separator)?;
            Some(Self { name, separator, value })
        });
        let footer = found.min_by_key(|footer| footer.name.len())?;
        let is_url = footer.separator == ":" && footer.value.starts_with("//");
        let is_name = footer.name.split(' ').count() <= MAX_NAME_WORDS
            && footer.name.trim_end().split([' ', '_']).all(is_word);
        // Prose such as "as in #12" is no footer.
        let is_prose = footer.separator == " #" && footer.name.contains(' ');
        (is_name && !is_url && !is_prose).then_some(footer)
    }

    pub fn is_breaking(&self) -> bool {
        let name = self.name.trim_end().to_ascii_uppercase().replace(['-', '_'], " ");
        name.trim_end_matches('S') == BREAKING
    }

    pub fn is_well_formed(&self) -> bool {
        if self.is_breaking() {
            matches!(self.name, BREAKING | "BREAKING-CHANGE") && self.separator == ": "
        } else {
            is_word(self.name) && matches!(self.separator, ": " | " #")
        }
    }

    pub fn corrected(&self) -> String {
        let value = self.value.trim();
        if self.is_breaking() {
            return format!("{BREAKING}: {value}");
        }
        let separator = if self.separator == " #" { " #" } else { ": " };
        format!("{}{separator}{value}", self.name.trim_end().replace([' ', '_'], "-"))
    }
}
