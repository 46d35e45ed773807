//! A unit's state and rules. Each unit takes one task to a reviewed pull request, without making any write twice.
//!
//! A shipment is the stream of one request: a lone unit, or a plan and its units. Nothing here awaits, reads a forge or
//! touches the journal. The runtime's driver does what a unit's stage asks for, and passes the rules what it found.

pub mod admission;
mod briefs;
mod checks;
mod clocks;
mod coding;
mod effects;
mod evidence;
mod fold;
mod handover;
mod hold;
mod index;
pub mod invariants;
mod lifetime;
mod maintenance;
mod narration;
mod outside;
pub mod plan;
mod pull_text;
mod requests;
mod reviews;
mod sequencer;
mod state;
mod transaction;
mod watches;

pub use checks::MAX_FAILED_CHECKS;
pub use effects::marker;
pub use evidence::CallEvidence;
pub use fold::ShipmentSummary;
pub use index::ClaimTarget;
pub use narration::narrate;
pub use outside::{
    ChangeRequests, ChecksVerdict, CollectedWork, HeadChecks, MergeBlock, MergeRules, OutsideError, OutsideResult,
    Pull, PullSnapshot, PullState, RebaseOutcome, RefusedMerge, WriteOutcome,
};
pub use state::{Shipment, Unit, WorkspaceState};
pub use transaction::UnitTransaction;

/// A commit's abbreviated id.
fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
