//! Drives the real binary, with its database and components, over real sockets. Only the model
//! provider and other outside services are stand-ins.

mod access;
mod capabilities;
mod cli;
mod conversations;
mod gateway;
mod models;
mod provider_faults;
mod reload;
mod restarts;
mod rollouts;
mod runs;
mod sandbox;
mod secrets;
mod store;
mod support;
