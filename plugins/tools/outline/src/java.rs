//! Outlines Java.

use crate::node::{
    Node, after_annotation, before, body, keyword, position, render, split_commas, text, word,
};
use crate::{Docs, Outline};

const MODIFIERS: &[&str] = &[
    "public",
    "protected",
    "private",
    "static",
    "final",
    "abstract",
    "default",
    "sealed",
    "native",
    "strictfp",
    "synchronized",
    "transient",
    "volatile",
];

pub fn read(nodes: &[Node<'_>], outline: &mut Outline) {
    members(nodes, "", 0, outline);
}

fn members(nodes: &[Node<'_>], owner: &str, depth: usize, outline: &mut Outline) {
    for whole in nodes.split_inclusive(|node| matches!(node.text, ";" | "{")) {
        let (member, docs) = without_prefix(whole);
        if text(member, 0) == "import" {
            let start = if text(member, 1) == "static" { 2 } else { 1 };
            outline.import(&render(before(&member[start..], &[";"])), member[0].line);
        } else if let Some(kind) = keyword(member, 0, &["class", "interface", "enum", "record"])
            && let Some(name) = word(member, 1)
        {
            outline.declare(kind, name, member, depth, docs);
            let mut inner = body(member);
            if kind == "enum" {
                let constants = before(inner, &[";"]);
                variants(constants, depth + 1, outline);
                inner = &inner[constants.len()..];
            }
            members(inner, name, depth + 1, outline);
        } else if text(member, 0) == "<" || word(member, 0).is_some_and(|first| first != "package")
        {
            method_or_field(member, owner, depth, docs, outline);
        }
    }
}

fn variants(constants: &[Node<'_>], depth: usize, outline: &mut Outline) {
    for whole in split_commas(constants) {
        let (constant, docs) = without_prefix(whole);
        if let Some(name) = word(constant, 0) {
            outline.declare("variant", name, constant, depth, docs);
        }
    }
}

fn method_or_field(
    member: &[Node<'_>],
    owner: &str,
    depth: usize,
    docs: Docs,
    outline: &mut Outline,
) {
    let head = before(member, &["=", ";", "{"]);
    if let Some(parameters) = position(head, "(") {
        if let Some(name) = parameters.checked_sub(1).and_then(|index| word(head, index)) {
            let kind = if name == owner { "constructor" } else { "method" };
            outline.declare(kind, name, member, depth, docs);
        }
    } else if text(member, head.len()) != "{" {
        for declarator in split_commas(before(member, &[";"])) {
            let declared = before(declarator, &["="]);
            if let Some(name) = (0..declared.len()).rev().find_map(|index| word(declared, index)) {
                outline.declare("field", name, member, depth, docs);
            }
        }
    }
}

/// Steps over annotations and modifiers. An override inherits its documentation.
fn without_prefix<'n, 'a>(member: &'n [Node<'a>]) -> (&'n [Node<'a>], Docs) {
    let mut docs = Docs::of(member.first().is_some_and(|node| node.follows_doc));
    let mut start = 0;
    loop {
        start = match (text(member, start), text(member, start + 1)) {
            ("@", "interface") => start + 1,
            ("@", annotation) => {
                if annotation == "Override" {
                    docs = docs.optional();
                }
                after_annotation(member, start)
            }
            ("non", "-") => start + 2,
            (modifier, _) if MODIFIERS.contains(&modifier) => start + 1,
            _ => return (&member[start..], docs),
        };
    }
}
