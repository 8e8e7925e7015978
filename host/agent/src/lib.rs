//! The agent loop, and the runs that it serves.
//!
//! There is one loop, and its whole state is what the run has committed, so it can carry on from
//! any step. Nothing here names an HTTP, SQL or wasmtime type.

pub mod agents;
mod log;
mod permits;
mod prompt;
mod recovery;
mod runs;
mod shortlist;
mod skills;
mod toolbox;
mod turn;

pub use log::Follow;
pub use runs::{NewRun, Runs, Started};
pub use toolbox::Toolbox;
