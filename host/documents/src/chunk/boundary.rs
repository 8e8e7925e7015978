//! Where a sentence or a word ends, in Chinese and English. `at` is a character boundary.

const CLOSERS: [char; 8] = ['"', '\'', ')', '”', '’', '）', '」', '』'];

pub(super) fn ends_sentence(text: &str, at: usize) -> bool {
    let (before, after) = text.split_at(at);
    let before = before.strip_suffix(CLOSERS).unwrap_or(before);
    if before.ends_with(['。', '！', '？', '；']) {
        return !after.starts_with(CLOSERS);
    }
    // A small letter after the stop marks an abbreviation, as in "e.g. this".
    let mut next = after.chars();
    before.ends_with(['.', '!', '?'])
        && next.next().is_none_or(char::is_whitespace)
        && !next.next().is_some_and(char::is_lowercase)
}

pub(super) fn ends_word(text: &str, at: usize) -> bool {
    let (before, after) = text.split_at(at);
    after.starts_with(char::is_whitespace) || before.ends_with(['，', '、', '：', '；', '。'])
}
