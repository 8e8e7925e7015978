//! Lists the declarations and imports of a source file.
//!
//! It reads tokens and brackets, not a full grammar, so any text gives an outline and the crate
//! stays small enough for a plugin. Comments and strings are never taken for code. What is
//! declared inside a function or a macro call is left out.

mod go;
mod java;
mod javascript;
mod language;
mod lexer;
mod literal;
mod node;
mod python;
mod rust;
#[cfg(test)]
mod tests;

pub use language::Language;

use node::Node;

/// Both lists are in source order.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Outline {
    pub declarations: Vec<Declaration>,
    pub imports: Vec<Import>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Declaration {
    /// The language's own keyword where it has one, such as `fn` or `class`; otherwise `method`,
    /// `constructor`, `field`, `variant`, `const` or `object`.
    pub kind: &'static str,
    pub name: String,
    /// Counted from 1, after any attributes or decorators.
    pub line: usize,
    pub end_line: usize,
    /// How many declarations enclose it.
    pub depth: usize,
    pub docs: Docs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Docs {
    Present,
    Missing,
    /// It has none, and by custom they are elsewhere, as for a method that implements a trait.
    NotNeeded,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Import {
    /// As the source names it, without quotes.
    pub path: String,
    pub line: usize,
}

impl Outline {
    pub fn of(source: &str, language: Language) -> Self {
        let nodes = lexer::read(source.trim_start_matches('\u{feff}'), language);
        let mut outline = Self::default();
        match language {
            Language::Go => go::read(&nodes, &mut outline),
            Language::Java => java::read(&nodes, &mut outline),
            Language::JavaScript | Language::TypeScript => javascript::read(&nodes, &mut outline),
            Language::Python => python::read(&nodes, &mut outline),
            Language::Rust => rust::read(&nodes, &mut outline),
        }
        outline
    }

    /// Records the declaration that `nodes` spell out.
    fn declare(
        &mut self,
        kind: &'static str,
        name: &str,
        nodes: &[Node<'_>],
        depth: usize,
        docs: Docs,
    ) {
        if let (Some(first), Some(last)) = (nodes.first(), nodes.last()) {
            let (line, end_line) = (first.line, last.end_line);
            let name = name.to_owned();
            self.declarations.push(Declaration { kind, name, line, end_line, depth, docs });
        }
    }

    fn import(&mut self, path: &str, line: usize) {
        self.imports.push(Import { path: path.trim_matches(['"', '\'', '`']).into(), line });
    }
}

impl Docs {
    fn of(is_present: bool) -> Self {
        if is_present { Self::Present } else { Self::Missing }
    }

    fn optional(self) -> Self {
        if self == Self::Missing { Self::NotNeeded } else { self }
    }
}
