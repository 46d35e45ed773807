//! The actors that run Wardroom's rules, and one service for each domain. This crate knows nothing of HTTP or of any
//! vendor. Start at `Services`.

pub mod access;
mod actions;
pub mod admin;
mod context;
pub mod feed;
pub mod files;
mod listing;
pub mod long_poll;
mod long_texts;
pub mod metrics;
mod migration;
mod notices;
mod notifier;
mod outbox;
mod paging;
mod partial_replies;
mod read_threads;
pub mod rooms;
mod routines;
mod search;
mod services;
pub mod shell;
mod signals;
mod spend_reservations;
mod spending;
mod storage_limits;
mod supervisor;
mod supervisor_actions;
mod system;
#[cfg(test)]
mod tests;
mod tools;
pub mod traces;
pub mod trees;
pub mod turns;
pub mod units;
pub mod verify;

pub use context::RuntimeContext;
pub use long_texts::{AnswerChunks, LongTexts};
pub use notices::Notices;
pub use partial_replies::ReplyWriter;
pub use routines::Routines;
pub use search::Indexer;
pub use services::Services;
pub use signals::Signals;
pub use spend_reservations::SpendReservation;
pub use system::system_world;
pub use tools::{Tools, arguments_schema, usual_tools};
