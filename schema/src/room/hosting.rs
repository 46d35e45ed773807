//! What the routes for hosting rooms and for inviting people take and give.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{RoomKind, RoomPhase, RoomState};
use crate::{
    Person, RoomId, SeatId, Text, Timestamp,
    search::{Hit, Hits, TimeBound},
};

#[derive(Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct RoomQuery {
    /// Only rooms that were opened with exactly this `ref`.
    pub r#ref: Option<Text>,
    pub kind: Option<RoomKind>,
    pub phase: Option<RoomPhase>,
    /// Words, all of which must occur in the room. At most 256 characters and 16 words.
    pub q: Option<Text>,
    /// Only those begun at or after this: RFC 3339, a date, `today`, `yesterday`, or an age such as `2h`.
    #[param(value_type = Option<String>)]
    pub since: Option<TimeBound>,
    /// Only those begun before this. A date includes its whole day, in UTC.
    #[param(value_type = Option<String>)]
    pub until: Option<TimeBound>,
    /// The `next` of the page before.
    pub after: Option<RoomId>,
    /// 50 by default, and at most 500.
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ListedRoom {
    pub id: RoomId,
    pub kind: RoomKind,
    /// A chat room's title.
    pub goal: Text,
    pub phase: RoomPhase,
    pub r#ref: Option<Text>,
    /// Who opened it.
    pub person: Person,
    /// Null for a chat room that stays open.
    pub closes: Option<Timestamp>,
    pub opened_at: Timestamp,
}

/// Rooms, newest first.
#[derive(Debug, Serialize, ToSchema)]
pub struct RoomPage {
    pub rooms: Vec<ListedRoom>,
    pub next: Option<RoomId>,
    /// With `q`: where its words are in each room, by that room's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, Vec<Hit>>>)]
    pub hits: Option<Hits>,
    /// With `q`: whether the latest events were not yet indexed, and so may be missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_behind: Option<bool>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct RoomAt {
    /// The room as it stood after this event.
    pub at: Option<u32>,
    /// As this seat saw it, less its vault. For the operator only.
    pub r#as: Option<SeatId>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct HostedLogQuery {
    /// Only events after this `seq`.
    pub after: Option<u32>,
    /// 200 by default, and at most 1000.
    pub limit: Option<u32>,
    /// As this seat may read it. For the operator only.
    pub r#as: Option<SeatId>,
}

/// A room, for whoever opened it.
#[derive(Debug, Serialize, ToSchema)]
pub struct HostedRoom {
    pub id: RoomId,
    pub r#ref: Option<Text>,
    /// Who opened it.
    pub person: Person,
    /// The event after which `state` holds.
    pub seq: u32,
    pub last_seq: u32,
    /// The seat whose `state` it is, or null for a watcher's.
    pub r#as: Option<SeatId>,
    /// The seats that had been given a `ref` by then.
    pub seat_refs: Vec<SeatRef>,
    pub state: RoomState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SeatRef {
    pub seat: SeatId,
    pub r#ref: Option<Text>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DeletedRoom {
    pub id: RoomId,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSeat {
    pub name: Text,
    /// The opener's own name for this person. Notices carry it, and members do not see it.
    pub r#ref: Option<Text>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLink {
    /// Lets the new link's bearer read the seat's vault. For the operator only.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub keep_vault: bool,
    /// The room's opener takes its first seat in person. Otherwise the new link's bearer is a guest.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub as_me: bool,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInvitation {
    /// First revokes every invite and watcher's token of the room. For its owner or its opener only.
    #[serde(default, deserialize_with = "crate::or_default")]
    pub rotate: bool,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveSeat {
    pub seat: SeatId,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Invitation {
    /// Lets its bearer take an open seat.
    pub invite: String,
    pub invite_url: String,
    pub watch_token: String,
    pub watch_url: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewRoom {
    pub invite: String,
}

/// What an invite shows before its bearer joins.
#[derive(Debug, Serialize, ToSchema)]
pub struct RoomPreview {
    pub kind: RoomKind,
    /// A chat room's title.
    pub goal: Text,
    /// Null for a chat room that stays open.
    pub closes: Option<Timestamp>,
    /// How many more people can join.
    pub open_seats: usize,
    /// Of the people in the room, in the order in which they sat down.
    pub names: Vec<Text>,
    pub phase: RoomPhase,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FeedTicket {
    pub ticket: String,
    /// The feed, with the ticket in its query.
    pub url: String,
    /// No feed opens with it from then on. One that is open stays so.
    pub expires_at: Timestamp,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct FeedQuery {
    /// From `POST /v1/feed/tickets`, in place of `Authorization`.
    pub ticket: Option<String>,
}
