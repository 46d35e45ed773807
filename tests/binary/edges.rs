//! The server's edges: what it refuses and how, what it repeats, and what it lists.

mod batches;
mod browsers;
mod history;
mod idempotency;
mod listings;
mod openapi;
mod requests;
mod starting;
mod tokens;
mod turns;
