//! What a tool is, and what it may return.

use std::fmt::Display;

use serde::Serialize;
use serde_json::Value;

use crate::{Media, MediaSource};

pub use crate::glue::tools_export::Content;

/// Any error. Make one from text with `"...".into()`; the model reads it.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a call gives the host.
pub type Outcome = Result<Vec<Content>, String>;

/// Implemented by [`#[tool]`](macro@crate::tool), on a type named after the function.
pub trait Tool {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    const READ_ONLY: bool;

    fn input_schema() -> Value;

    /// Calls the function with arguments in JSON, as the host does.
    fn call(arguments: &str) -> Outcome;
}

/// Returns a serialisable value as JSON.
#[derive(Debug, Clone, PartialEq)]
pub struct Json<T>(pub T);

#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "return text, a number, `Json(value)`, `Media`, `Vec<Content>`, or a `Result` of one"
)]
pub trait IntoOutcome {
    fn into_outcome(self) -> Outcome;
}

macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl IntoOutcome for $type {
            fn into_outcome(self) -> Outcome {
                Ok(vec![Content::Text(self.to_string())])
            }
        }
    )*};
}
as_text!(&str, bool, i32, i64, u32, u64, usize, f32, f64);

impl IntoOutcome for String {
    fn into_outcome(self) -> Outcome {
        Ok(vec![Content::Text(self)])
    }
}

impl<T: Serialize> IntoOutcome for Json<T> {
    fn into_outcome(self) -> Outcome {
        let json = serde_json::to_string(&self.0).map_err(|error| error.to_string())?;
        Ok(vec![Content::Json(json)])
    }
}

impl IntoOutcome for Value {
    fn into_outcome(self) -> Outcome {
        Json(self).into_outcome()
    }
}

impl IntoOutcome for Media {
    fn into_outcome(self) -> Outcome {
        Ok(vec![Content::Media(self)])
    }
}

impl IntoOutcome for Vec<Content> {
    fn into_outcome(self) -> Outcome {
        Ok(self)
    }
}

impl<T: IntoOutcome, E: Display> IntoOutcome for Result<T, E> {
    fn into_outcome(self) -> Outcome {
        self.map_err(|error| format!("{error:#}"))?.into_outcome()
    }
}

impl Media {
    /// An image or other file, such as `Media::new("image/png", bytes)`.
    pub fn new(media_type: &str, data: Vec<u8>) -> Self {
        Self { media_type: media_type.into(), source: MediaSource::Data(data) }
    }
}
