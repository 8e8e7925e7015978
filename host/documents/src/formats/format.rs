//! Which reader a file's name asks for.

use std::path::Path;

use pooka_core::{Problem, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Pdf,
    Docx,
    Xlsx,
    Pptx,
    Doc,
    Xls,
    Ppt,
    Html,
    Csv,
    Markdown,
    Text,
}

const TEXT_EXTENSIONS: &str = "txt text log out rst adoc asciidoc org tex bib srt vtt diff patch \
    json jsonl ndjson yaml yml toml xml ini cfg conf properties sql graphql proto wit tf gradle \
    cmake mk rs py pyi js mjs cjs jsx ts tsx vue svelte css scss less java kt kts scala groovy go \
    c h cc cpp cxx hpp cs m mm swift dart rb php pl lua r jl hs ml ex exs erl clj zig sh bash zsh \
    fish ps1 bat cmd";

impl Format {
    /// By extension, in any letter case. A name without one is text.
    pub fn of(name: &str) -> Result<Format> {
        let extension = Path::new(name).extension().unwrap_or_default();
        Ok(match extension.to_string_lossy().to_lowercase().as_str() {
            "pdf" => Self::Pdf,
            "docx" => Self::Docx,
            "xlsx" => Self::Xlsx,
            "pptx" => Self::Pptx,
            "doc" => Self::Doc,
            "xls" => Self::Xls,
            "ppt" => Self::Ppt,
            "html" | "htm" | "xhtml" => Self::Html,
            "csv" | "tsv" => Self::Csv,
            "md" | "markdown" | "mdx" => Self::Markdown,
            "" => Self::Text,
            other if TEXT_EXTENSIONS.split(' ').any(|known| known == other) => Self::Text,
            other => {
                let detail = format!(
                    ".{other} files cannot be read; save it as one of pdf, docx, xlsx, pptx, doc, \
                     xls, ppt, html, csv, tsv or md, or name it .txt if it is plain text"
                );
                return Err(Problem::new(415, "unsupported_format", detail));
            }
        })
    }

    /// What to call it in a message, and its usual extension.
    pub(super) fn description(self) -> (&'static str, &'static str) {
        match self {
            Self::Pdf => ("a PDF", "pdf"),
            Self::Docx => ("a Word document", "docx"),
            Self::Xlsx => ("an Excel workbook", "xlsx"),
            Self::Pptx => ("a PowerPoint presentation", "pptx"),
            Self::Doc => ("a Word 97-2003 document", "doc"),
            Self::Xls => ("an Excel 97-2003 workbook", "xls"),
            Self::Ppt => ("a PowerPoint 97-2003 presentation", "ppt"),
            Self::Html => ("a web page", "html"),
            Self::Csv => ("a CSV table", "csv"),
            Self::Markdown => ("Markdown", "md"),
            Self::Text => ("plain text", "txt"),
        }
    }

    pub(super) fn is_text(self) -> bool {
        matches!(self, Self::Html | Self::Csv | Self::Markdown | Self::Text)
    }
}
