//! Drives `Connection` against the official Python SDK's server and against Pooka's own.

mod own_server;
mod python_server;
mod support;
