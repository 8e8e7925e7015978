//! Drives the real binary, with its database and components, over real sockets. Only the model
//! provider and other outside services are stand-ins.

mod access;
mod agents;
mod ai_chat;
mod approvals;
mod authoring;
mod backup;
mod capabilities;
mod cli;
mod commands;
mod conversations;
mod fairy;
mod file_tools;
mod files;
mod foreign;
mod game_master;
mod gateway;
mod hub;
mod knowledge;
mod listeners;
mod mcp;
mod memory;
mod models;
mod planner;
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
