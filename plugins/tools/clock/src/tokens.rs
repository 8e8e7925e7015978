//! Cuts a typed time into tokens, with Chinese words and numerals put into one common form.

/// Longer phrases come before those they contain.
const REWRITES: &[(&str, &str)] = &[
    ("a.m.", " am "),
    ("p.m.", " pm "),
    ("o'clock", "点"),
    ("tonight", " today evening "),
    ("现在", " now "),
    ("今天", " today "),
    ("今晚", " today evening "),
    ("明天", " tomorrow "),
    ("明早", " tomorrow morning "),
    ("明晚", " tomorrow evening "),
    ("后天", " overmorrow "),
    ("昨天", " yesterday "),
    ("凌晨", " dawn "),
    ("早上", " morning "),
    ("早晨", " morning "),
    ("上午", " morning "),
    ("中午", " noon "),
    ("下午", " afternoon "),
    ("傍晚", " evening "),
    ("晚上", " evening "),
    ("星期", "周"),
    ("周一", " monday "),
    ("周二", " tuesday "),
    ("周三", " wednesday "),
    ("周四", " thursday "),
    ("周五", " friday "),
    ("周六", " saturday "),
    ("周日", " sunday "),
    ("周天", " sunday "),
    ("点钟", "点"),
    ("时", "点"),
    ("號", "日"),
    ("号", "日"),
    ("點", "点"),
    ("一刻", "15分"),
    ("三刻", "45分"),
    ("半", "30分"),
    ("两", "二"),
    ("〇", "零"),
];

/// Words that add nothing, such as the `T` of ISO 8601 and the `th` of `8th`.
const FILLERS: &[&str] = &["t", "at", "on", "of", "in", "the", "st", "nd", "rd", "th"];

#[derive(Debug, Clone, Copy)]
pub enum Token<'a> {
    Number(&'a str),
    Word(&'a str),
    Mark(char),
}

/// The lower-case ASCII character that a full-width or typographic one stands for.
pub fn plain_form(typed: char) -> char {
    let plain = match typed {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(typed) - 0xfee0).unwrap_or(typed),
        '−' | '–' => '-',
        _ if typed.is_whitespace() => ' ',
        _ => typed,
    };
    plain.to_ascii_lowercase()
}

/// Prepares text for [`split`].
pub fn normalise(typed: &str) -> String {
    let text: String = typed.chars().map(plain_form).collect();
    let text = REWRITES.iter().fold(text, |text, (from, to)| text.replace(from, to));
    with_arabic_numerals(&text)
}

/// Handles digit by digit (二零二六) and counting below a hundred (二十三).
fn with_arabic_numerals(text: &str) -> String {
    let digit = |c: char| {
        let mut pairs = "零一二三四五六七八九".chars().zip('0'..='9');
        pairs.find(|(numeral, _)| *numeral == c).map(|(_, arabic)| arabic)
    };
    let mut written = String::new();
    let mut after_digit = false;
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        if c == '十' {
            if !after_digit {
                written.push('1');
            }
            if characters.peek().copied().and_then(digit).is_none() {
                written.push('0');
            }
        } else {
            written.push(digit(c).unwrap_or(c));
        }
        after_digit = digit(c).is_some();
    }
    written
}

pub fn split(text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let run = |belongs: fn(&char) -> bool| rest.chars().take_while(belongs).count();
        let (length, token) = if first.is_ascii_digit() {
            let length = run(char::is_ascii_digit);
            (length, Some(Token::Number(&rest[..length])))
        } else if first.is_ascii_alphabetic() {
            let word = &rest[..run(char::is_ascii_alphabetic)];
            (word.len(), (!FILLERS.contains(&word)).then_some(Token::Word(word)))
        } else {
            (first.len_utf8(), (!" ,()整的".contains(first)).then_some(Token::Mark(first)))
        };
        tokens.extend(token);
        rest = &rest[length..];
    }
    tokens
}

/// The tokens as text, without spaces.
pub fn join(tokens: &[Token<'_>]) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            Token::Number(piece) | Token::Word(piece) => text.push_str(piece),
            Token::Mark(mark) => text.push(*mark),
        }
    }
    text
}
