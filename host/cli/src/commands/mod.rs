pub mod chat;
pub mod keys;
pub mod login;
pub mod models;
pub mod serve;
