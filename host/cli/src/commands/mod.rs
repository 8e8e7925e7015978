pub mod chat;
pub mod hub;
pub mod keys;
pub mod login;
pub mod models;
pub mod plugin;
pub mod serve;
