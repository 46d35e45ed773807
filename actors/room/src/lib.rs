//! One room: its state, the rules that decide its events, and what each viewer sees of it.
//!
//! Only the methods of `Rooms`, `vault` and `audit::check_secrets` touch the journal. The rest neither awaits nor reads
//! a clock.

mod a2ui;
mod activity;
mod advance;
mod agent;
mod alarm;
mod arrive;
mod audit;
mod bots;
mod brief;
pub mod by_rules;
mod calls;
mod claim;
mod clerk;
mod clocks;
mod compare;
mod decide;
mod depart;
mod devices;
mod errands;
pub mod export;
mod finishing;
mod fold;
pub mod goal;
mod heard;
mod hosting;
mod inputs;
mod invites;
mod jobs;
mod meter;
mod mine;
pub mod model;
mod money;
mod names;
mod notices;
mod output;
mod outside;
mod packs;
mod pen;
mod pictures;
mod planner;
mod plans;
mod quotas;
mod replay;
mod routing;
#[cfg(test)]
mod samples;
mod say;
mod search;
mod service;
mod sets;
mod sight;
pub mod soundness;
mod state;
mod steward;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod times;
mod vault;
mod view;

pub use audit::{check_secrets, check_signatures};
pub(crate) use bots::not_lead_refusal;
pub(crate) use calls::BUSY_TIMEOUT;
pub use errands::{ServiceCost, ServiceRequest};
pub use inputs::{InputRequest, service_for};
pub use invites::JoinPermit;
pub use packs::check_pack;
pub use pictures::Picture;
pub use replay::{describe, has_seat, result_file, state_for};
pub use search::SearchResults;
pub use service::Rooms;
pub use sight::{Viewer, ViewerState};
pub(crate) use state::MAX_LINES_SHOWN;
pub use state::{CommittedRoom, PublicState, Room};
