//! The ACP engine, against an agent that follows a script.

pub mod agent;
mod endings;
mod failures;
mod lifetime;
mod messages;
mod modes;
mod permissions;
mod retries;
mod sessions;
mod turns;
