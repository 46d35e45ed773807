//! Black-box tests: each starts the real binary on a folder and a loopback port of its own.

mod commands;
mod contract;
mod edges;
mod fuzz;
mod layers;
mod mcp_client;
mod messages;
mod model_engine;
mod operations;
mod people;
mod protocols;
mod recovery;
mod replay_steps;
mod rooms;
mod search;
mod security;
mod setup;
mod sizes;
mod streaming;
mod support;
mod terminal;
mod text_files;
mod tool_arguments;
mod triggers;
mod unicode;

// These need Python, so `tests/interop/run` runs them and a plain `cargo test` does not.
#[cfg(feature = "interop")]
#[path = "../interop/scripted/acp_engine/mod.rs"]
mod acp_engine;
#[cfg(feature = "interop")]
#[path = "../interop/scripted/example.rs"]
mod example;
#[cfg(feature = "interop")]
#[path = "../interop/scripted/team.rs"]
mod team;
