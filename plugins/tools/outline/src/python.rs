//! Outlines Python, where indentation gives the nesting and a docstring follows its declaration.

use crate::node::{Kind, Node, before, keyword, position, render, split_commas, text, word};
use crate::{Docs, Outline};

/// A listed declaration whose block is still open.
struct Block {
    indent: usize,
    declaration: usize,
    is_function: bool,
}

pub fn read(nodes: &[Node<'_>], outline: &mut Outline) {
    let lines: Vec<_> = nodes.chunk_by(|_, next| next.indent.is_none()).collect();
    let mut blocks: Vec<Block> = Vec::new();
    for (index, line) in lines.iter().copied().enumerate() {
        let indent = line[0].indent.unwrap_or(0);
        blocks.retain(|block| block.indent < indent);
        for block in &blocks {
            outline.declarations[block.declaration].end_line = line[line.len() - 1].end_line;
        }
        for statement in line.split(|node| node.text == ";") {
            imports(statement, outline);
        }
        if blocks.last().is_some_and(|block| block.is_function) {
            continue;
        }

        let next_line = lines.get(index + 1).copied().unwrap_or_default();
        let start = usize::from(text(line, 0) == "async");
        if let Some(kind) = keyword(line, start, &["def", "class"])
            && let Some(name) = word(line, start + 1)
        {
            let inline = &line[position(line, ":").map_or(line.len(), |colon| colon + 1)..];
            let docs = Docs::of(is_docstring(if inline.is_empty() { next_line } else { inline }));
            outline.declare(kind, name, line, blocks.len(), docs);
            let declaration = outline.declarations.len() - 1;
            blocks.push(Block { indent, declaration, is_function: kind == "def" });
        } else if let Some(name) = word(line, 0).filter(|name| is_constant_name(name))
            && matches!(text(line, 1), "=" | ":")
        {
            outline.declare("const", name, line, blocks.len(), Docs::of(is_docstring(next_line)));
        }
    }
}

fn imports(statement: &[Node<'_>], outline: &mut Outline) {
    match text(statement, 0) {
        "from" => outline.import(&render(before(&statement[1..], &["import"])), statement[0].line),
        "import" => {
            for module in split_commas(&statement[1..]) {
                outline.import(&render(before(module, &["as"])), statement[0].line);
            }
        }
        _ => {}
    }
}

/// Formatted and byte strings do not count, nor does a string that starts a longer expression.
fn is_docstring(statement: &[Node<'_>]) -> bool {
    let start = usize::from(matches!(text(statement, 0), "r" | "R" | "u" | "U"));
    let strings = before(&statement[start..], &[";"]);
    !strings.is_empty() && strings.iter().all(|node| node.kind == Kind::Literal)
}

fn is_constant_name(name: &str) -> bool {
    name.contains(|c: char| c.is_ascii_uppercase()) && !name.contains(char::is_lowercase)
}
