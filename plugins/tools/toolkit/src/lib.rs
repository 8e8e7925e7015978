//! What the bundled file and web tools share. Every error is text for the model: it names the
//! cause and the next step.

mod folder;
mod path;
mod service;
#[cfg(test)]
mod tests;
mod text;
mod wording;

pub use folder::{Entry, Kind, Listing};
pub use path::WorkspacePath;
pub use service::Service;
pub use text::{TextError, read_lossy, read_text};
pub use wording::{clip, counted, size};
