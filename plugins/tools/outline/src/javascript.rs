//! Outlines JavaScript and TypeScript, with or without semicolons.

use crate::node::{
    Kind, Node, after_annotation, before, body, keyword, position, render, split_commas, text, word,
};
use crate::{Docs, Outline};

const DECLARATIONS: &[&str] = &[
    "function",
    "class",
    "interface",
    "enum",
    "namespace",
    "module",
    "type",
    "const",
    "let",
    "var",
];

const MODIFIERS: &[&str] = &[
    "export",
    "default",
    "declare",
    "abstract",
    "async",
    "static",
    "public",
    "protected",
    "private",
    "readonly",
    "override",
    "accessor",
    "get",
    "set",
    "*",
];

pub fn read(nodes: &[Node<'_>], outline: &mut Outline) {
    declarations(nodes, 0, outline);
    imports(nodes, outline);
}

fn imports(nodes: &[Node<'_>], outline: &mut Outline) {
    for (index, node) in nodes.iter().enumerate() {
        let path = match (node.text, nodes.get(index + 1)) {
            ("require" | "import", Some(next)) if next.text == "(" => next.children.first(),
            ("from" | "import", next) => next,
            _ => None,
        };
        if let Some(path) = path.filter(|path| path.text.starts_with(['"', '\''])) {
            outline.import(path.text, path.line);
        }
        imports(&node.children, outline);
    }
}

fn declarations(nodes: &[Node<'_>], depth: usize, outline: &mut Outline) {
    for whole in statements(nodes) {
        let (statement, docs) = without_prefix(whole);
        let is_default = text(whole, 0) == "export" && text(whole, 1) == "default";
        let name = word(statement, if text(statement, 1) == "*" { 2 } else { 1 });
        let name = name.filter(|name| *name != "extends").or(is_default.then_some("default"));
        match (keyword(statement, 0, DECLARATIONS), name) {
            (Some("const"), Some("enum")) => {
                named("enum", text(statement, 2), statement, depth, docs, outline);
            }
            (Some(kind @ ("const" | "let" | "var")), _) => {
                for variable in split_commas(&statement[1..]) {
                    if let Some(name) = word(variable, 0) {
                        let value = after(variable, "=");
                        bound(Some(kind), name, variable, value, depth, docs, outline);
                    }
                }
            }
            (Some(kind), Some(name)) => named(kind, name, statement, depth, docs, outline),
            _ if is_default => bound(None, "default", statement, statement, depth, docs, outline),
            // Older code wraps the whole file in a function that it calls at once.
            _ if text(statement, 0) == "(" && is_function(&statement[0].children) => {
                declarations(body(&statement[0].children), depth, outline);
            }
            _ => {
                let target = before(statement, &["="]);
                if target.iter().all(|node| node.kind == Kind::Word || node.text == ".") {
                    let value = after(statement, "=");
                    bound(None, &render(target), statement, value, depth, docs, outline);
                }
            }
        }
    }
}

fn named(
    kind: &'static str,
    name: &str,
    statement: &[Node<'_>],
    depth: usize,
    docs: Docs,
    outline: &mut Outline,
) {
    outline.declare(kind, name, statement, depth, docs);
    match kind {
        "namespace" | "module" => declarations(body(statement), depth + 1, outline),
        "class" | "interface" => members(body(statement), Some("field"), depth + 1, outline),
        "enum" => members(body(statement), Some("variant"), depth + 1, outline),
        _ => {}
    }
}

/// Lists a name by what its value is. A plain value is listed only when it has a `plain_kind`.
fn bound(
    plain_kind: Option<&'static str>,
    name: &str,
    statement: &[Node<'_>],
    value: &[Node<'_>],
    depth: usize,
    docs: Docs,
    outline: &mut Outline,
) {
    if text(value, 0) == "class" {
        named("class", name, statement, depth, docs, outline);
    } else if is_function(value) {
        outline.declare("function", name, statement, depth, docs);
    } else if text(value, 0) == "{" {
        outline.declare(plain_kind.unwrap_or("object"), name, statement, depth, docs);
        members(&value[0].children, None, depth + 1, outline);
    } else if let Some(kind) = plain_kind
        && text(value, 0) != "require"
    {
        outline.declare(kind, name, statement, depth, docs);
    }
}

/// Lists methods, and other members when they have a `plain_kind`.
fn members(
    nodes: &[Node<'_>],
    plain_kind: Option<&'static str>,
    depth: usize,
    outline: &mut Outline,
) {
    for whole in statements(nodes).into_iter().flat_map(split_commas) {
        let (member, docs) = without_prefix(whole);
        if !member.first().is_some_and(is_member_name) || text(member, 1) == "{" {
            continue;
        }
        let next = text(member, if text(member, 1) == "?" { 2 } else { 1 });
        let value = after(member, if position(member, "=").is_some() { "=" } else { ":" });
        let kind = if member[0].text == "constructor" {
            Some("constructor")
        } else if matches!(next, "(" | "<") || is_function(value) {
            Some("method")
        } else {
            plain_kind
        };
        if let Some(kind) = kind {
            outline.declare(kind, &render(&member[..1]), member, depth, docs);
        }
    }
}

fn is_member_name(node: &Node<'_>) -> bool {
    matches!(node.kind, Kind::Word | Kind::Literal) || node.text == "["
}

fn is_function(value: &[Node<'_>]) -> bool {
    text(value, usize::from(text(value, 0) == "async")) == "function"
        || position(value, "=>").is_some()
}

fn after<'n, 'a>(nodes: &'n [Node<'a>], mark: &str) -> &'n [Node<'a>] {
    &nodes[position(nodes, mark).map_or(nodes.len(), |index| index + 1)..]
}

/// Steps over decorators and modifiers. A modifier with no name after it is itself the name.
fn without_prefix<'n, 'a>(nodes: &'n [Node<'a>]) -> (&'n [Node<'a>], Docs) {
    let mut start = 0;
    loop {
        let first = text(nodes, start);
        let name_follows =
            nodes.get(start + 1).is_some_and(|next| is_member_name(next) || next.text == "*");
        let follows_export = start > 0 && text(nodes, start - 1) == "export";
        if first == "@" {
            start = after_annotation(nodes, start);
        } else if MODIFIERS.contains(&first) && (name_follows || follows_export) {
            start += 1;
        } else {
            let has_doc = nodes.iter().take(start + 1).any(|node| node.follows_doc);
            return (&nodes[start..], Docs::of(has_doc));
        }
    }
}

/// A decorator stays with what it decorates.
fn statements<'n, 'a>(nodes: &'n [Node<'a>]) -> Vec<&'n [Node<'a>]> {
    let mut statements = Vec::new();
    let (mut start, mut index) = (0, 0);
    while index < nodes.len() {
        if nodes[index].text == "@" {
            index = after_annotation(nodes, index);
            continue;
        }
        index += 1;
        if nodes.get(index).is_none_or(|next| ends_between(&nodes[index - 1], next)) {
            statements.push(&nodes[start..index]);
            start = index;
        }
    }
    statements
}

fn ends_between(last: &Node<'_>, next: &Node<'_>) -> bool {
    if last.text == ";" {
        return true;
    }
    if next.indent.is_none() {
        return last.text == "{"
            && next.kind == Kind::Word
            && !matches!(next.text, "as" | "extends");
    }
    let is_heritage = |node: &Node<'_>| matches!(node.text, "extends" | "implements");
    let last_runs_on = last.kind == Kind::Mark && !matches!(last.text, ">" | "!");
    let next_runs_on =
        next.text == "{" || (next.kind == Kind::Mark && !matches!(next.text, "@" | "*"));
    !(last_runs_on || next_runs_on || is_heritage(last) || is_heritage(next))
}
