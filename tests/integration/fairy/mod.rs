//! Fairy's API, as its clients use it.

mod chat;
mod client;
mod files;
mod isolation;
mod model_configs;
mod skills;
