//! Turns source text into nested tokens. Comments are dropped, and documentation leaves a flag
//! on the token it describes. Unbalanced brackets are closed or ignored, never an error.

use crate::node::{Kind, Node, closer};
use crate::{Language, literal};

/// Bounds every recursion over the tokens. Deeper brackets are read as if they were not there.
const MAX_DEPTH: usize = 100;

/// Opens the code inside a JavaScript template.
const SUBSTITUTION: &str = "${";

/// A comment with one of these describes the file, not what follows it.
const FILE_TAGS: &[&str] = &["@file", "@license", "@module", "@packageDocumentation"];

pub fn read(source: &str, language: Language) -> Vec<Node<'_>> {
    let mut lexer = Lexer {
        language,
        rest: source,
        line: 1,
        indent: Some(0),
        follows_space: false,
        doc_end_line: None,
        top_level: Vec::new(),
        open_groups: Vec::new(),
        ignored_groups: 0,
    };
    while let Some(first) = lexer.rest.chars().next() {
        lexer.step(first);
    }
    lexer.close_down_to(0);
    lexer.top_level
}

struct Lexer<'a> {
    language: Language,
    rest: &'a str,
    line: usize,
    /// Set until the line's first token.
    indent: Option<usize>,
    follows_space: bool,
    /// Where the documentation that awaits its token ended.
    doc_end_line: Option<usize>,
    top_level: Vec<Node<'a>>,
    open_groups: Vec<Node<'a>>,
    ignored_groups: usize,
}

impl<'a> Lexer<'a> {
    fn step(&mut self, first: char) {
        let (rest, language) = (self.rest, self.language);
        let in_template = self.open_groups.last().is_some_and(|group| group.text == SUBSTITUTION);
        if first.is_whitespace() {
            self.indent = if first == '\n' { Some(0) } else { self.indent.map(|width| width + 1) };
            self.follows_space = true;
            self.advance(first.len_utf8());
        } else if rest.starts_with("\\\n") || rest.starts_with("\\\r\n") {
            self.advance(line_length(rest) + 1);
        } else if let Some(length) = comment_length(rest, language) {
            self.comment(length);
        } else if language.is_script() && first == '`' {
            self.template_piece();
        } else if in_template && first == '}' {
            self.close_down_to(self.open_groups.len() - 1);
            self.template_piece();
        } else if let Some(length) = self.literal_length() {
            self.push(Kind::Literal, length);
        } else if matches!(first, '(' | '[' | '{') {
            let group = self.token(Kind::Group, 1);
            self.open(group);
        } else if matches!(first, ')' | ']' | '}') {
            self.close(first);
        } else if let Some(length) = word_length(rest, language) {
            self.push(Kind::Word, length);
        } else {
            let is_pair = ["=>", "->", "::"].into_iter().any(|pair| rest.starts_with(pair));
            self.push(Kind::Mark, if is_pair { 2 } else { first.len_utf8() });
        }
    }

    fn literal_length(&mut self) -> Option<usize> {
        let (rest, language) = (self.rest, self.language);
        // The apostrophe in JSX text such as `don't` opens no string.
        let may_be_apostrophe = language.is_script() && !self.follows_space;
        let previous = self.siblings().last();
        if may_be_apostrophe
            && rest.starts_with('\'')
            && previous.is_some_and(|node| node.kind == Kind::Word)
        {
            return None;
        }
        literal::length(rest, language, previous)
    }

    fn template_piece(&mut self) {
        let (length, substitutes) = literal::template_piece(self.rest);
        if substitutes {
            let group = Node { text: SUBSTITUTION, ..self.token(Kind::Group, length) };
            self.open(group);
        } else {
            self.push(Kind::Literal, length);
        }
    }

    fn comment(&mut self, length: usize) {
        let continues_doc = self.doc_reaches_here();
        let comment = self.advance(length);
        self.follows_space = true;
        let is_doc_block = comment.starts_with("/**") && !comment[3..].starts_with(['*', '/']);
        let is_doc_line = comment.starts_with("///") && !comment.starts_with("////");
        let is_doc = match self.language {
            Language::Rust if comment.starts_with("//!") || comment.starts_with("/*!") => {
                if let Some(group) = self.open_groups.last_mut() {
                    group.holds_doc = true;
                }
                false
            }
            Language::Go if self.indent.is_none() => {
                if let Some(node) = self.siblings().last_mut() {
                    node.holds_doc = true;
                }
                false
            }
            Language::Go => {
                continues_doc || !(comment.starts_with("//go:") || comment.starts_with("//nolint"))
            }
            Language::Rust | Language::Java => is_doc_block || is_doc_line,
            Language::JavaScript | Language::TypeScript => {
                is_doc_block && !FILE_TAGS.iter().any(|tag| comment.contains(tag))
            }
            Language::Python => false,
        };
        if is_doc {
            self.doc_end_line = Some(self.line);
        }
    }

    /// In Go, a blank line parts a comment from what follows.
    fn doc_reaches_here(&self) -> bool {
        self.doc_end_line.is_some_and(|end| self.language != Language::Go || self.line - end <= 1)
    }

    fn open(&mut self, group: Node<'a>) {
        if self.open_groups.len() < MAX_DEPTH {
            self.open_groups.push(group);
        } else {
            self.ignored_groups += 1;
        }
    }

    fn close(&mut self, bracket: char) {
        self.token(Kind::Mark, 1);
        if self.ignored_groups > 0 {
            self.ignored_groups -= 1;
        } else if let Some(depth) =
            self.open_groups.iter().rposition(|group| closer(group.text) == bracket)
        {
            self.close_down_to(depth);
        }
    }

    fn close_down_to(&mut self, depth: usize) {
        while self.open_groups.len() > depth
            && let Some(mut group) = self.open_groups.pop()
        {
            group.end_line = self.line;
            self.siblings().push(group);
        }
    }

    fn siblings(&mut self) -> &mut Vec<Node<'a>> {
        match self.open_groups.last_mut() {
            Some(group) => &mut group.children,
            None => &mut self.top_level,
        }
    }

    fn push(&mut self, kind: Kind, length: usize) {
        let node = self.token(kind, length);
        self.siblings().push(node);
    }

    fn token(&mut self, kind: Kind, length: usize) -> Node<'a> {
        let (line, follows_doc) = (self.line, self.doc_reaches_here());
        self.doc_end_line = None;
        let text = self.advance(length);
        Node {
            kind,
            text,
            line,
            end_line: self.line,
            indent: self.indent.take(),
            follows_space: std::mem::take(&mut self.follows_space),
            follows_doc,
            holds_doc: false,
            children: Vec::new(),
        }
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        self.line += taken.matches('\n').count();
        taken
    }
}

fn line_length(text: &str) -> usize {
    text.find('\n').unwrap_or(text.len())
}

fn comment_length(text: &str, language: Language) -> Option<usize> {
    if language == Language::Python {
        return text.starts_with('#').then(|| line_length(text));
    }
    if text.starts_with("//") || text.starts_with("#!/") {
        return Some(line_length(text));
    }
    if !text.starts_with("/*") {
        return None;
    }
    let (mut index, mut depth) = (2, 1);
    while depth > 0 && index < text.len() {
        let (length, change) = match &text.as_bytes()[index..] {
            [b'*', b'/', ..] => (2, -1),
            [b'/', b'*', ..] if language == Language::Rust => (2, 1),
            _ => (1, 0),
        };
        index += length;
        depth += change;
    }
    Some(index)
}

fn word_length(text: &str, language: Language) -> Option<usize> {
    let start = if language == Language::Rust && text.starts_with("r#") { 2 } else { 0 };
    let belongs = |c: char| {
        c.is_alphanumeric() || matches!(c, '_' | '$') || (c == '#' && language.is_script())
    };
    let length = text.len() - text[start..].trim_start_matches(belongs).len();
    (length > 0).then_some(length)
}
