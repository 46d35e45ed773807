//! The hold on a tree that was restored from a backup. A held tree starts no turn, its timeouts do not expire, and the
//! trees that it begins are held too.

use serde::{Deserialize, Serialize};
use wardroom_schema::{Timestamp, runtime::Change};

use super::{Tree, TreeTransaction};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct RestoreHold {
    pub since: Timestamp,
    /// When the backup was taken.
    pub taken_at: Timestamp,
}

impl Tree {
    pub fn is_unfinished(&self) -> bool {
        !self.live.is_empty() || self.open_waits().next().is_some()
    }
}

impl TreeTransaction<'_, '_> {
    pub fn hold(&mut self, taken_at: Timestamp) {
        if self.hold.is_none() && self.is_unfinished() {
            self.emit(0, Change::Held { taken_at });
        }
    }

    pub fn release(&mut self) {
        if self.hold.is_some() && self.is_unfinished() {
            self.emit(0, Change::Released);
        }
    }
}
