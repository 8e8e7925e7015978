//! Drives the real binary, with its database and components, over real sockets. Only the model
//! provider and other outside services are stand-ins.

mod access;
mod authoring;
mod backup;
mod capabilities;
mod cli;
mod commands;
mod conversations;
mod file_tools;
mod foreign;
mod gateway;
mod hub;
mod models;
mod provider_faults;
mod reload;
mod restarts;
mod rollouts;
mod runs;
mod sandbox;
mod secrets;
mod skills;
mod store;
mod support;
mod web_tools;
mod workspace;
