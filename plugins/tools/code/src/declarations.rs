//! Describes a source file by its imports and declarations.

use pooka_outline::{Declaration, Language, Outline};
use pooka_toolkit::{TextError, WorkspacePath, clip, counted, read_text, size};

/// A larger file is almost surely generated, and its tokens would strain a plugin's memory.
const MAX_FILE_BYTES: u64 = 512 << 10;

/// More would crowd the model's context.
const MAX_IMPORTS: usize = 100;
const MAX_DECLARATIONS: usize = 400;
const MAX_NAME_CHARS: usize = 200;

pub fn describe(file: &WorkspacePath) -> Result<String, String> {
    let source = read_text(file, MAX_FILE_BYTES).map_err(|error| match error {
        TextError::TooLarge { limit, .. } => format!(
            "`{file}` is over {}, too large to outline; use search_code or read_file",
            size(limit)
        ),
        other => other.explain(file),
    })?;
    let length = counted(source.lines().count(), "line");
    let extension = file.name().rsplit_once('.').map(|(_, extension)| extension);
    let Some(language) = extension.and_then(Language::detect) else {
        return Ok(format!(
            "`{file}`: {length}. Only Python, JavaScript, TypeScript, Rust, Java and Go can be \
             outlined; read it with read_file."
        ));
    };

    let Outline { mut declarations, imports } = Outline::of(&source, language);
    // They would bury the functions and types.
    declarations.retain(|declaration| !matches!(declaration.kind, "field" | "variant"));
    let imports = imports.iter().map(|import| {
        (import.line, format!("{} (line {})", clip(&import.path, MAX_NAME_CHARS), import.line))
    });
    let declarations =
        declarations.iter().map(|declaration| (declaration.line, entry(declaration)));

    let mut lines = vec![format!("`{file}`: {}, {length}.", language.name())];
    lines.extend(section("Imports", imports.collect(), MAX_IMPORTS));
    lines.extend(section("Declarations", declarations.collect(), MAX_DECLARATIONS));
    Ok(lines.join("\n"))
}

/// Each item is its line in the source and its text.
fn section(title: &str, items: Vec<(usize, String)>, limit: usize) -> Vec<String> {
    let mut lines = vec![format!("{title}:{}", if items.is_empty() { " none" } else { "" })];
    lines.extend(items.iter().take(limit).map(|(_, text)| format!("  {text}")));
    if let Some((line, _)) = items.get(limit) {
        let left = items.len() - limit;
        lines.push(format!("[{left} more; see them with read_file and start_line={line}.]"));
    }
    lines
}

fn entry(declaration: &Declaration) -> String {
    let Declaration { kind, name, line, end_line, depth, .. } = declaration;
    let lines =
        if line == end_line { format!("line {line}") } else { format!("lines {line}-{end_line}") };
    format!("{}{kind} {} ({lines})", "  ".repeat(*depth), clip(name, MAX_NAME_CHARS))
}
