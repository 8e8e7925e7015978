//! Agents: their files, their modes, and the bundled ones at work.

mod bundled;
mod files;
mod modes;
