//! Files on their way in and out. None is held in memory.

pub mod body;
pub mod download;
pub mod form;
