//! The server's edges: what it refuses and how, what it repeats, and what it lists.

mod batches;
mod browsers;
mod idempotency;
mod listings;
mod openapi;
mod past;
mod requests;
mod starting;
mod tokens;
mod turns;
