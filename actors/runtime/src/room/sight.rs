//! Who sees what: which events of the log, and which vault.

use std::sync::Arc;

use wardroom_schema::{
    RoomId, SeatId,
    room::{Audience, Sender, Statement},
    token::Grant,
};

use super::{Moment, Scene, vault::Vault};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Viewer {
    Seat(SeatId),
    /// All watchers see the same state, so together they are one viewer.
    Watchers,
}

impl Viewer {
    /// The room that a token's grant may view, and as which viewer.
    pub fn of(grant: &Grant) -> Option<(RoomId, Self)> {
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
pub struct Sight {
    pub(crate) viewer: Viewer,
    pub(crate) scene: Arc<Scene>,
    pub(crate) vault: Option<Arc<Vault>>,
}

impl Sight {
    /// A viewer's state with no vault, as in a replay.
    pub fn without_vault(scene: Arc<Scene>, viewer: Viewer) -> Self {
        Self { viewer, scene, vault: None }
    }
}

impl Moment {
    pub fn sight(&self, viewer: Viewer) -> Sight {
        let vault = viewer.seat().and_then(|seat| self.vaults.get(seat)).cloned();
        Sight { viewer, scene: self.scene.clone(), vault }
    }
}
