//! Tokens nested by their brackets, and the questions that every language asks of them.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a name or a number.
    Word,
    /// A string, a character or a regular expression. Its text keeps the quotes.
    Literal,
    Mark,
    /// A pair of brackets. Its text is the opening one.
    Group,
}

#[derive(Debug)]
pub struct Node<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: usize,
    pub end_line: usize,
    /// Set when the node is the first on its line.
    pub indent: Option<usize>,
    pub follows_space: bool,
    pub follows_doc: bool,
    /// A Rust `//!` comment is inside it, or a Go comment ends its line.
    pub holds_doc: bool,
    pub children: Vec<Node<'a>>,
}

/// The text of the node at `index`, which is empty past the end.
pub fn text<'a>(nodes: &[Node<'a>], index: usize) -> &'a str {
    nodes.get(index).map_or("", |node| node.text)
}

pub fn word<'a>(nodes: &[Node<'a>], index: usize) -> Option<&'a str> {
    nodes.get(index).filter(|node| node.kind == Kind::Word).map(|node| node.text)
}

pub fn position(nodes: &[Node<'_>], text: &str) -> Option<usize> {
    nodes.iter().position(|node| node.text == text)
}

/// The nodes before the first with one of these texts.
pub fn before<'n, 'a>(nodes: &'n [Node<'a>], ends: &[&str]) -> &'n [Node<'a>] {
    &nodes[..nodes.iter().position(|node| ends.contains(&node.text)).unwrap_or(nodes.len())]
}

/// What the last pair of braces holds.
pub fn body<'n, 'a>(nodes: &'n [Node<'a>]) -> &'n [Node<'a>] {
    let braces = nodes.iter().rfind(|node| node.text == "{");
    braces.map(|node| node.children.as_slice()).unwrap_or_default()
}

/// The keyword among `known` at `index`, as a declaration's kind.
pub fn keyword(nodes: &[Node<'_>], index: usize, known: &[&'static str]) -> Option<&'static str> {
    known.iter().copied().find(|keyword| *keyword == text(nodes, index))
}

/// Steps over `@name`, `@a.b` or `@name(...)` at `index`.
pub fn after_annotation(nodes: &[Node<'_>], index: usize) -> usize {
    let mut end = index + 2;
    while text(nodes, end) == "." {
        end += 2;
    }
    nodes.len().min(end + usize::from(text(nodes, end) == "("))
}

/// Cuts at commas, except those between the angle brackets of a generic type.
pub fn split_commas<'n, 'a>(nodes: &'n [Node<'a>]) -> Vec<&'n [Node<'a>]> {
    let mut pieces = Vec::new();
    let (mut start, mut open_angles) = (0, 0_usize);
    for (index, node) in nodes.iter().enumerate() {
        match node.text {
            // A comparison or a shift usually has a space after it, and a generic does not.
            "<" if nodes.get(index + 1).is_some_and(opens_generic) => open_angles += 1,
            ">" => open_angles = open_angles.saturating_sub(1),
            "," if open_angles == 0 => {
                pieces.push(&nodes[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    pieces.push(&nodes[start..]);
    pieces
}

fn opens_generic(next: &Node<'_>) -> bool {
    (!next.follows_space || next.indent.is_some())
        && !next.text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '<' | '='))
}

/// The nodes as one line of source, without comments.
pub fn render(nodes: &[Node<'_>]) -> String {
    let mut line = String::new();
    for node in nodes {
        if node.follows_space && !line.is_empty() {
            line.push(' ');
        }
        line.push_str(node.text);
        if node.kind == Kind::Group {
            line.push_str(render(&node.children).trim_end_matches(','));
            line.push(closer(node.text));
        }
    }
    line
}

pub fn closer(opener: &str) -> char {
    match opener {
        "(" => ')',
        "[" => ']',
        _ => '}',
    }
}
