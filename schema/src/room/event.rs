//! A room's events. A signature is checked against the event as these types write it, so a field that is added later
//! must be left out when it has no value.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Act;
use crate::{BadId, EventId, RoomId, SeatId, as_string, hex_bytes, words};

hex_bytes!(PublicKey, 32);
hex_bytes!(Signature, 64);
hex_bytes!(
    /// Keeps a reader who has only an event's digest from guessing the event.
    Salt, 16
);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sender {
    Host,
    Seat(SeatId),
}

impl Sender {
    pub fn seat(self) -> Option<SeatId> {
        match self {
            Self::Seat(seat) => Some(seat),
            Self::Host => None,
        }
    }
}

impl From<SeatId> for Sender {
    fn from(seat: SeatId) -> Self {
        Self::Seat(seat)
    }
}

impl fmt::Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Seat(seat) => seat.fmt(f),
        }
    }
}

impl FromStr for Sender {
    type Err = BadId;
    fn from_str(text: &str) -> Result<Self, BadId> {
        if text == "host" { Ok(Self::Host) } else { text.parse().map(Self::Seat) }
    }
}
as_string!(Sender);

words! {
    /// Who may read an event.
    pub enum Audience {
        Room,
        #[serde(rename = "self")]
        #[strum(serialize = "self")]
        Sender,
        Host,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RoomEvent {
    #[serde(flatten)]
    pub statement: Statement,
    /// The sender's Ed25519 signature of the other fields, as RFC 8785 canonical JSON.
    pub signature: Signature,
}

/// All that a sender signs. The host adds `seq` and `at`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Statement {
    pub room: RoomId,
    pub id: EventId,
    pub sender: Sender,
    pub audience: Audience,
    #[serde(flatten)]
    pub act: Act,
    /// The event that this one answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub causation_id: Option<EventId>,
    pub salt: Salt,
}
