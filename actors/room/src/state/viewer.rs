//! Who looks at a room, and which of its events they may read.

use wardroom_schema::{
    RoomId, SeatId,
    room::{Audience, Sender, Statement},
    token::Grant,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Viewer {
    Seat(SeatId),
    /// All watchers see the same state, so together they are one viewer.
    Watchers,
}

impl Viewer {
    /// The room that a token's grant may view, and as which viewer.
    pub fn from_grant(grant: &Grant) -> Option<(RoomId, Self)> {
        match *grant {
            Grant::Seat { room_id, seat } => Some((room_id, Self::Seat(seat))),
            Grant::Watcher { room_id } => Some((room_id, Self::Watchers)),
            Grant::Invite { .. }
            | Grant::Device { .. }
            | Grant::Operator { .. }
            | Grant::Person { .. }
            | Grant::Worker { .. }
            | Grant::Issuer { .. }
            | Grant::Runtime { .. } => None,
        }
    }

    pub fn seat(self) -> Option<SeatId> {
        match self {
            Self::Seat(seat) => Some(seat),
            Self::Watchers => None,
        }
    }

    pub fn may_read(self, statement: &Statement) -> bool {
        match statement.audience {
            Audience::Room => true,
            Audience::Sender => self.seat().map(Sender::Seat) == Some(statement.sender),
            Audience::Host => false,
        }
    }
}
