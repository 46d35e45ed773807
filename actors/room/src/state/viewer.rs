//! Who sees what: which events of the log, and which vault.

use std::sync::Arc;

use wardroom_schema::{
    RoomId, SeatId,
    room::{Audience, Sender, Statement},
    token::Grant,
};

use super::{CommittedRoom, PublicState, vault::Vault};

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

/// Everything from which one viewer's `RoomState` is built. It holds no vault but the viewer's own.
#[derive(Clone)]
pub struct ViewerState {
    pub(crate) viewer: Viewer,
    pub(crate) public: Arc<PublicState>,
    pub(crate) vault: Option<Arc<Vault>>,
}

impl ViewerState {
    /// A viewer's state with no vault, as in a replay.
    pub fn without_vault(public: Arc<PublicState>, viewer: Viewer) -> Self {
        Self { viewer, public, vault: None }
    }
}

impl CommittedRoom {
    pub fn viewer_state(&self, viewer: Viewer) -> ViewerState {
        let vault = viewer.seat().and_then(|seat| self.vaults.get(seat)).cloned();
        ViewerState { viewer, public: self.public.clone(), vault }
    }
}
