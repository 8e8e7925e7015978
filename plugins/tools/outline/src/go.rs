//! Outlines Go.

use crate::node::{Kind, Node, before, body, keyword, split_commas, text, word};
use crate::{Docs, Outline};

pub fn read(nodes: &[Node<'_>], outline: &mut Outline) {
    for statement in statements(nodes) {
        let docs = Docs::of(statement[0].follows_doc);
        match keyword(statement, 0, &["package", "func", "import", "type", "const", "var"]) {
            // One comment serves the package, and it may be in another file.
            Some("package") => {
                outline.declare("package", text(statement, 1), statement, 0, docs.optional());
            }
            Some("func") => function(statement, docs, outline),
            Some(kind) if text(statement, 1) == "(" => {
                // A comment on the group covers all of it.
                for entry in statements(&statement[1].children) {
                    let docs = Docs::of(statement[0].follows_doc || has_comment(entry));
                    specification(kind, entry, docs, outline);
                }
            }
            Some(kind) => specification(kind, &statement[1..], docs, outline),
            None => {}
        }
    }
}

/// A line that ends in an operator or a comma runs on. No statement is empty.
fn statements<'n, 'a>(nodes: &'n [Node<'a>]) -> Vec<&'n [Node<'a>]> {
    let runs_on = |last: &Node<'a>, next: &Node<'a>| {
        last.text != ";" && (next.indent.is_none() || last.kind == Kind::Mark)
    };
    nodes.chunk_by(runs_on).collect()
}

fn function(statement: &[Node<'_>], docs: Docs, outline: &mut Outline) {
    if let Some(name) = word(statement, 1) {
        outline.declare("func", name, statement, 0, docs);
    } else if let Some(name) = word(statement, 2) {
        let receiver = statement[1].children.iter().rfind(|node| node.kind == Kind::Word);
        let receiver = receiver.map_or("", |node| node.text);
        outline.declare("method", &format!("{receiver}.{name}"), statement, 0, docs);
    }
}

fn specification(kind: &'static str, entry: &[Node<'_>], docs: Docs, outline: &mut Outline) {
    if kind == "import" {
        if let Some(path) = entry.iter().find(|node| node.kind == Kind::Literal) {
            outline.import(path.text, path.line);
        }
        return;
    }
    for name in names(entry) {
        outline.declare(kind, name, entry, 0, docs);
    }
    if kind != "type" {
        return;
    }
    let is_interface = entry.iter().any(|node| node.text == "interface");
    for member in statements(body(entry)) {
        // An embedded type has no name of its own.
        let is_embedded = matches!(text(member, 1), "" | "." | ";")
            || member.get(1).is_some_and(|node| node.kind == Kind::Literal);
        if is_embedded || (is_interface && text(member, 1) != "(") {
            continue;
        }
        let kind = if is_interface { "method" } else { "field" };
        for name in names(member) {
            outline.declare(kind, name, member, 1, Docs::of(has_comment(member)));
        }
    }
}

/// The `a` and `b` of `a, b int = 1, 2`.
fn names<'a>(entry: &[Node<'a>]) -> Vec<&'a str> {
    let pieces = split_commas(before(entry, &["="])).into_iter();
    pieces.filter_map(|piece| word(piece, 0)).filter(|name| *name != "_").collect()
}

fn has_comment(entry: &[Node<'_>]) -> bool {
    entry.first().is_some_and(|node| node.follows_doc)
        || entry.last().is_some_and(|node| node.holds_doc)
}
