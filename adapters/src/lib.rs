//! The outside world: model providers, MCP servers, ACP agents, forges, the rooms' services and the receiver of notices.
//!
//! This crate knows nothing of routes, commands or the configuration file. Each adapter defines its own settings, which
//! the binary checks and hands over, at boot and at each reload.
//!
//! Imports run down this list, and never up:
//!
//! - `engines` claims turns, and gives each to `model` or `acp`.
//! - `model` and `acp` run one turn, which `turn` holds.
//! - `workspace` has the file and git tools of a model in a unit's run.
//! - `services`, `forge`, `notify` and `traces` call out for rooms, units, notices and OpenTelemetry spans.
//! - `providers` and `mcp` are the clients of model servers and tool servers.
//! - `process`, `net`, `keys`, `secrets`, `standard_webhooks` and `timeout` serve all of the above.

pub mod acp;
pub mod engines;
pub mod forge;
pub mod keys;
pub mod mcp;
pub mod model;
pub mod net;
pub mod notify;
pub mod process;
pub mod providers;
pub mod secrets;
pub mod services;
pub mod standard_webhooks;
pub mod timeout;
pub mod traces;
pub mod turn;
pub mod workspace;
