//! The languages that can be outlined, and how to tell which is meant.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Go,
    Java,
    JavaScript,
    Python,
    Rust,
    TypeScript,
}

impl Language {
    /// Takes a language's name, an extension or a file's path, in any letter case.
    pub fn detect(name: &str) -> Option<Self> {
        Some(match name.trim().rsplit('.').next()?.to_ascii_lowercase().as_str() {
            "go" | "golang" => Self::Go,
            "java" => Self::Java,
            "javascript" | "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "python" | "python3" | "py" | "pyi" => Self::Python,
            "rust" | "rs" => Self::Rust,
            "typescript" | "ts" | "tsx" | "mts" | "cts" => Self::TypeScript,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Go => "Go",
            Self::Java => "Java",
            Self::JavaScript => "JavaScript",
            Self::Python => "Python",
            Self::Rust => "Rust",
            Self::TypeScript => "TypeScript",
        }
    }

    pub(crate) fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript)
    }
}
