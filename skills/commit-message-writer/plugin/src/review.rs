//! What a check found, and how it is reported.

use std::fmt;

#[derive(Debug, Default)]
pub struct Review {
    pub problems: Vec<Problem>,
    pub is_breaking: bool,
}

#[derive(Debug)]
pub struct Problem {
    pub line: usize,
    /// An error breaks the specification. Anything else only goes against custom.
    pub is_error: bool,
    pub text: String,
}

impl Review {
    pub fn error(&mut self, line: usize, text: &str) {
        self.problems.push(Problem { line, is_error: true, text: text.into() });
    }

    pub fn advise(&mut self, line: usize, text: &str) {
        self.problems.push(Problem { line, is_error: false, text: text.into() });
    }

    pub fn is_valid(&self) -> bool {
        !self.problems.iter().any(|problem| problem.is_error)
    }

    pub fn list(&self) -> String {
        let lines = self.problems.iter().map(|Problem { line, is_error, text }| {
            format!("- {}, line {line}: {text}", if *is_error { "Error" } else { "Advice" })
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for Review {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match (self.is_valid(), self.is_breaking) {
            (false, _) => "Not a valid Conventional Commits message.",
            (true, false) => "Valid.",
            (true, true) => "Valid. It declares a breaking change.",
        })?;
        if !self.problems.is_empty() {
            write!(formatter, "\n{}", self.list())?;
        }
        Ok(())
    }
}
