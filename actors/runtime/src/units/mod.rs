//! Units: each takes one task to a reviewed pull request, without making any write twice.
//!
//! A shipment is the stream of one request: a lone unit, or a plan and its units. The rules neither await nor read a clock.
//! A unit's driver does what its stage asks of the `Outside`, and hands the rules what it found.

mod admission;
mod briefs;
mod clocks;
mod coding;
mod driver;
mod effects;
mod fold;
mod handover;
mod hold;
mod index;
pub mod invariants;
mod judging;
mod lifetime;
mod narration;
mod outside;
pub mod plan;
mod reads;
mod requests;
mod sequencer;
mod service;
mod state;
mod survey;
mod upkeep;

pub use narration::narrate;
pub use outside::{
    ChangeRequests, CollectedWork, MergeBlock, Outside, OutsideError, OutsideResult, Pull, PullState, RebaseOutcome,
    WriteOutcome,
};
pub(crate) use service::UnitRegistry;
pub use service::UnitService;
pub use state::Shipment;

/// A commit's abbreviated id.
fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
