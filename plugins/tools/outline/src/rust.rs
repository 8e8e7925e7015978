//! Outlines Rust.

use crate::node::{Kind, Node, before, body, keyword, position, render, split_commas, text, word};
use crate::{Docs, Outline};

const ITEMS: &[&str] =
    &["fn", "struct", "enum", "union", "trait", "type", "const", "static", "mod"];

pub fn read(nodes: &[Node<'_>], outline: &mut Outline) {
    items(nodes, 0, false, outline);
}

fn items(nodes: &[Node<'_>], depth: usize, inherits_docs: bool, outline: &mut Outline) {
    for whole in nodes.split_inclusive(|node| matches!(node.text, ";" | "{")) {
        let (item, mut docs) = without_prefix(whole);
        if inherits_docs {
            docs = docs.optional();
        }
        match (text(item, 0), text(item, 1)) {
            ("use", _) => outline.import(&render(before(&item[1..], &[";", "as"])), item[0].line),
            ("extern", "crate") => outline.import(text(item, 2), item[0].line),
            ("extern", _) => items(body(item), depth, false, outline),
            ("macro_rules", "!") => outline.declare("macro", text(item, 2), item, depth, docs),
            ("impl", _) => {
                let target = before(without_generics(&item[1..]), &["where", "{"]);
                outline.declare("impl", &render(target), item, depth, docs.optional());
                items(body(item), depth + 1, position(target, "for").is_some(), outline);
            }
            _ => named_item(item, depth, docs, outline),
        }
    }
}

fn named_item(item: &[Node<'_>], depth: usize, docs: Docs, outline: &mut Outline) {
    let name = word(item, if text(item, 1) == "mut" { 2 } else { 1 }).filter(|name| *name != "_");
    let (Some(kind), Some(name)) = (keyword(item, 0, ITEMS), name) else { return };
    let docs = match (kind, item.last()) {
        ("mod", Some(last)) if last.holds_doc => Docs::Present,
        // The module's own file may document it.
        ("mod", Some(last)) if last.text == ";" => docs.optional(),
        _ => docs,
    };
    outline.declare(kind, name, item, depth, docs);
    let member_kind = match kind {
        "mod" | "trait" => return items(body(item), depth + 1, false, outline),
        "struct" | "union" => "field",
        "enum" => "variant",
        _ => return,
    };
    for whole in split_commas(body(item)) {
        let (member, docs) = without_prefix(whole);
        if let Some(name) = word(member, 0) {
            outline.declare(member_kind, name, member, depth + 1, docs);
        }
    }
}

/// Steps over attributes, visibility and qualifiers, and notes any documentation among them.
fn without_prefix<'n, 'a>(item: &'n [Node<'a>]) -> (&'n [Node<'a>], Docs) {
    let mut start = 0;
    let mut has_doc_attribute = false;
    loop {
        start += match (text(item, start), text(item, start + 1), text(item, start + 2)) {
            ("#", "!", "[") => 3,
            ("#", "[", _) => {
                let attribute = &item[start + 1].children;
                has_doc_attribute |= text(attribute, 0) == "doc" && text(attribute, 1) == "=";
                2
            }
            ("pub", "(", _) => 2,
            ("extern", _, "fn") if item[start + 1].kind == Kind::Literal => 2,
            ("pub" | "async" | "unsafe", _, _)
            | ("extern" | "safe", "fn", _)
            | ("const", "fn" | "async" | "unsafe" | "extern", _) => 1,
            _ => break,
        };
    }
    let has_doc_comment = item.iter().take(start + 1).any(|node| node.follows_doc);
    (&item[start..], Docs::of(has_doc_attribute || has_doc_comment))
}

fn without_generics<'n, 'a>(nodes: &'n [Node<'a>]) -> &'n [Node<'a>] {
    if text(nodes, 0) != "<" {
        return nodes;
    }
    let mut open_angles = 0;
    let end = nodes.iter().position(|node| {
        open_angles += i32::from(node.text == "<") - i32::from(node.text == ">");
        open_angles == 0
    });
    end.map_or(nodes, |end| &nodes[end + 1..])
}
