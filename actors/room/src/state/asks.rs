//! What people are asked to decide, and the ids by which they answer.

use serde::{Deserialize, Serialize};
use wardroom_schema::{EventId, NeedId, PlanId, RoomId, Text, Timestamp, chain::Digest, room::AskKind};

/// An event that people are asked to decide on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AskEvent {
    pub event: EventId,
    pub terms: Digest,
    pub revision: u32,
    /// When the ask was made, shifted later by any downtime since.
    pub waiting_since: Timestamp,
}

/// Something that one person is asked to decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AskSubject {
    Charter,
    Plan(PlanId),
    /// The second vote on the proposal with this revision.
    Tension(u32),
    Commitment(NeedId),
}

/// The subject that an ask's kind and id refer to. A task is decided with its commitment.
pub fn parse_ask_subject(kind: AskKind, id: &str) -> Option<AskSubject> {
    let number = |prefix| id.strip_prefix(prefix)?.parse().ok();
    match kind {
        AskKind::Charter => Some(AskSubject::Charter),
        AskKind::Plan => id.parse().ok().map(AskSubject::Plan),
        AskKind::Tension => number("ts_").map(AskSubject::Tension),
        AskKind::Commitment => number("cm_").map(NeedId).map(AskSubject::Commitment),
        AskKind::Task => id.parse().ok().map(AskSubject::Commitment),
    }
}

pub fn ask_id(subject: AskSubject, room: RoomId) -> Text {
    match subject {
        AskSubject::Charter => room.to_string(),
        AskSubject::Plan(plan) => plan.to_string(),
        AskSubject::Tension(revision) => format!("ts_{revision}"),
        AskSubject::Commitment(need) => format!("cm_{}", need.0),
    }
    .into()
}

impl AskSubject {
    pub fn kind(self) -> AskKind {
        match self {
            Self::Charter => AskKind::Charter,
            Self::Plan(_) => AskKind::Plan,
            Self::Tension(_) => AskKind::Tension,
            Self::Commitment(_) => AskKind::Commitment,
        }
    }
}
