//! Notices: what a backend must learn. They hold ids, states and its own `ref`s, and never anyone's words.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    AssignmentId, BotId, CardId, EffectId, EventId, Person, RoomId, RootId, Text, Timestamp, UnitId,
    room::{Dissolution, SeatRef},
    runtime::{CardKind, Outcome, Status},
    unit::{UnitEnding, Upkeep},
    words,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    RootEnded {
        root_id: RootId,
        bot: BotId,
        status: Status,
        outcome: Outcome,
    },
    CardRaised {
        root_id: RootId,
        assignment_id: AssignmentId,
        card_id: CardId,
        card_kind: CardKind,
        /// The bot whose approvers it is for, in place of the person.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        approvers_of: Option<BotId>,
    },
    Reminder {
        root_id: RootId,
        assignment_id: AssignmentId,
        /// The bot whose approvers it is for, in place of the person.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        approvers_of: Option<BotId>,
    },
    EffectUncertain {
        root_id: RootId,
        assignment_id: AssignmentId,
        effect_id: EffectId,
    },
    RoomAsked {
        room_id: RoomId,
        r#ref: Option<Text>,
        event_id: EventId,
        ask: NoticedAsk,
        seats: Vec<SeatRef>,
    },
    RoomResult {
        room_id: RoomId,
        r#ref: Option<Text>,
        result_id: EventId,
        by: SeatRef,
    },
    RoomEnded {
        room_id: RoomId,
        r#ref: Option<Text>,
        why: Dissolution,
    },
    UnitEnded {
        unit_id: UnitId,
        ending: UnitEnding,
        event: u32,
    },
    UnitIdle {
        unit_id: UnitId,
        wait: u32,
    },
    UnitMaintained {
        unit_id: UnitId,
        outcome: Upkeep,
        event: u32,
    },
    UnitEffectUncertain {
        unit_id: UnitId,
        effect_id: EffectId,
    },
}

impl Subject {
    /// The stream whose event caused this notice.
    pub fn stream(&self) -> String {
        match self {
            Self::RootEnded { root_id, .. }
            | Self::CardRaised { root_id, .. }
            | Self::Reminder { root_id, .. }
            | Self::EffectUncertain { root_id, .. } => root_id.to_string(),
            Self::RoomAsked { room_id, .. } | Self::RoomResult { room_id, .. } | Self::RoomEnded { room_id, .. } => {
                room_id.to_string()
            }
            Self::UnitEnded { unit_id, .. }
            | Self::UnitIdle { unit_id, .. }
            | Self::UnitMaintained { unit_id, .. }
            | Self::UnitEffectUncertain { unit_id, .. } => unit_id.shipment().to_string(),
        }
    }
}

words! {
    /// A brief's questions, or a kind of entry in `mine.asks`.
    pub enum NoticedAsk { Charter, Brief, Plan, Tension, Commitment }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NewNotice {
    pub at: Timestamp,
    /// Whose work it concerns. They and the operator may read it, unless it is for approvers.
    pub person: Person,
    #[serde(flatten)]
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NumberedNotice {
    /// Its place among all notices, from 1, in the order of their commits.
    pub seq: u64,
    #[serde(flatten)]
    pub notice: NewNotice,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct NoticeQuery {
    /// The `next` of the page before. 0 by default.
    pub after: Option<u64>,
    /// Seconds to wait while there is none, up to 300. 0 by default.
    pub wait: Option<f64>,
    /// 100 by default, and at most 1,000.
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct NoticePage {
    pub notices: Vec<NumberedNotice>,
    /// The `after` of the next request, even when this page is empty.
    pub next: u64,
}
