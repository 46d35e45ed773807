//! The part of a committed room that one viewer's feed holds.

use std::sync::Arc;

use crate::state::{
    room::{CommittedRoom, PublicState},
    vault::Vault,
    viewer::Viewer,
};

/// Everything from which one viewer's `RoomState` is built. It holds no vault but the viewer's own.
#[derive(Clone)]
pub struct ViewerState {
    pub(crate) viewer: Viewer,
    pub public: Arc<PublicState>,
    pub vault: Option<Arc<Vault>>,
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
