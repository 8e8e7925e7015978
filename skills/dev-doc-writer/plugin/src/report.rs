//! Writes an outline for the model to read.

use pooka_outline::{Declaration, Docs, Language, Outline};

/// More would crowd the model's context.
const MAX_LISTED: usize = 400;

pub fn write(outline: &Outline, language: Language) -> String {
    let (declarations, language) = (&outline.declarations, language.name());
    if declarations.is_empty() {
        return format!("No {language} declarations were found.");
    }
    let count = |docs: Docs| declarations.iter().filter(|item| item.docs == docs).count();
    let (present, missing) = (count(Docs::Present), count(Docs::Missing));

    let mut lines = vec![format!("{language}: {present} documented, {missing} undocumented.")];
    lines.extend(declarations.iter().take(MAX_LISTED).map(entry));
    if let Some(next) = declarations.get(MAX_LISTED) {
        let left = declarations.len() - MAX_LISTED;
        lines.push(format!("Not listed: {left} more, from line {}.", next.line));
    }
    lines.join("\n")
}

fn entry(declaration: &Declaration) -> String {
    let Declaration { kind, name, line, end_line, depth, docs } = declaration;
    let lines =
        if line == end_line { format!("line {line}") } else { format!("lines {line}-{end_line}") };
    let docs = match docs {
        Docs::Present => "documented",
        Docs::Missing => "undocumented",
        Docs::NotNeeded => "needs no comment here",
    };
    format!("{}{kind} {name} ({lines}): {docs}", "  ".repeat(*depth))
}
