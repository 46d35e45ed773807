//! A room's state, the queries over it, and how each event changes it. Nothing here emits an event.

mod activity;
pub(crate) mod asks;
pub(crate) mod bots;
pub(crate) mod calls;
pub(crate) mod chat;
pub(crate) mod devices;
pub(crate) mod event_ids;
mod fold;
mod meter;
pub(crate) mod names;
mod notices;
mod outside_seats;
mod pack;
pub(crate) mod quotas;
pub(crate) mod room;
mod searches;
mod sets;
pub(crate) mod signer;
mod snapshot_formats;
mod timers;
pub(crate) mod vault;
pub(crate) mod viewer;
pub(crate) mod window;
pub(crate) mod work_state;
