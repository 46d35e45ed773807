//! What the room routes take and give.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{AskKind, Invitation, PublicKey, QuestionStatus, RoomEvent, RoomKind};
use crate::{EventId, NeedId, RoomId, SeatId, Text, Timestamp, chain::Digest, time::Period, words};

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRoom {
    /// `plan` by default.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub kind: RoomKind,
    /// A plan room needs one. A chat room takes it in place of `title`.
    pub goal: Option<Text>,
    /// For a chat room only. At most 200 characters.
    pub title: Option<Text>,
    /// The owner's name in the room.
    pub name: Text,
    /// 1 to 32, with the owner's. A plan room needs it, and a chat room has 32 by default.
    pub seats: Option<u32>,
    /// By default a plan room closes a week from now, or at the end of the last day that its goal names if that is later.
    /// A chat room stays open.
    pub closes: Option<Timestamp>,
    /// An IANA name. UTC by default.
    pub timezone: Option<Text>,
    /// Ten minutes by default.
    pub brief_wait: Option<Period>,
    /// An id from `GET /v1/packs`.
    pub pack: Option<Text>,
    /// The opener's own name for the room. Members do not see it.
    pub r#ref: Option<Text>,
    /// The first seat is the caller's in person, and speaks to bots at the caller's level. Otherwise it is a guest's.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub as_me: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OpenedRoom {
    #[serde(flatten)]
    pub owner: Seated,
    #[serde(flatten)]
    pub invitation: Invitation,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct JoinRoom {
    pub invite: String,
    pub name: Text,
    /// An Ed25519 key in hexadecimal, for an agent that signs this seat's events itself.
    pub public_key: Option<PublicKey>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Seated {
    pub room_id: RoomId,
    pub seat: SeatId,
    pub token: String,
    /// Opens this seat in a browser. It holds the token, after the `#`.
    pub url: String,
    /// Where `token` follows the room, under the server's `public_url`.
    pub feed_url: String,
}

/// The answer to an entry of `mine.asks`.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Decide {
    pub kind: AskKind,
    pub id: Text,
    pub revision: u32,
    pub consent: bool,
    /// The plan that a yes on a `tension` votes for.
    pub choice: Option<Text>,
}

#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct Consented {
    pub event_id: EventId,
    pub consent: bool,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BeginRoom {
    /// Whether open seats get helpers.
    #[serde(default)]
    pub helpers: bool,
}

/// It has no `Debug`, since its value is private.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerBrief {
    pub question_id: Text,
    /// An option's id for `choice`, a list of slot ids for `slots`, a number for `amount` and a string for `text`.
    pub value: Option<Value>,
    #[serde(default, deserialize_with = "crate::or_default")]
    pub skip: bool,
}

#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct BriefAnswered {
    pub question_id: Text,
    pub status: QuestionStatus,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkDone {
    pub task_id: Text,
}

/// The event that records a request. A repeat names the first one's.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct InLog {
    pub event_id: EventId,
}

words! {
    pub enum SayRoute { Private, Room, Talk, Change }
}

/// It has no `Debug`, since its text may be private.
#[derive(Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Say {
    /// Up to 500 characters, or 8,000 in a chat room.
    pub text: Text,
    /// Without it a line goes to everyone in a chat room. In a plan room it is then private, unless it is plainly
    /// addressed to the room or announces a change.
    pub to: Option<SayRoute>,
    /// With `to: change`, the needs that it touches. Without them they are read from the text.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub needs: Vec<NeedId>,
    /// A repeat of a line under the same id gets the first answer. That of a reading marks the line as spoken or photographed.
    pub input_id: Option<Text>,
}

#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct Routed {
    pub route: SayRoute,
    /// Tells the person where the line went.
    pub reply: &'static str,
    pub event_id: EventId,
    /// Why the Steward stopped the line, if it did.
    pub stopped: Option<Text>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EventTaken {
    pub event_id: EventId,
    /// Why the Steward stopped it, if it did. The log then has the stop under that id.
    pub stopped: Option<Text>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct RoomLogQuery {
    /// Only events after this `seq`.
    pub after: Option<u32>,
    /// 200 by default, and at most 1000.
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RoomLogEntry {
    pub seq: u32,
    pub at: Timestamp,
    pub digest: Digest,
    /// Left out for a viewer who may not read it.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub event: Option<RoomEvent>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RoomLogPage {
    pub events: Vec<RoomLogEntry>,
    /// The `after` of the next page, or null at the end.
    pub next: Option<u32>,
    /// The chain's hash after the last event of this page.
    pub hash: Option<Digest>,
}

/// The part of AG-UI's `RunAgentInput` that a feed uses. The rest is ignored, since a client sends back all its state.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FeedRun {
    /// The room's id by default.
    pub thread_id: Option<String>,
    pub run_id: Option<String>,
}
