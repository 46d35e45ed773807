//! Which records an event may have changed, so that a feed rebuilds no others.

use serde::{Deserialize, Serialize};
use wardroom_schema::runtime::Change;

use super::{MAX_NARROW_TREE_ASSIGNMENTS, Tree};

/// The last event that may have changed each record, and the last that may have changed them all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LastChanges {
    of_each: Vec<u32>,
    of_all: u32,
}

/// Whether an event moves the clocks of every live assignment, and not only of its own.
pub(crate) fn concerns_whole_tree(change: &Change) -> bool {
    matches!(change, Change::Downtime { .. } | Change::ClocksChanged { .. } | Change::Held { .. } | Change::Released)
}

impl Tree {
    /// Call after applying an event of the assignment `n`.
    pub(crate) fn note_change(&mut self, n: u32, change: &Change) {
        let parent = self.node(n).parent().unwrap_or(0);
        let changes = &mut self.last_changes;
        changes.of_each.resize(self.nodes.len(), 0);
        // The root's record shows the stall window, which any event may move.
        for changed in [n, parent, 0] {
            changes.of_each[changed as usize] = self.seq;
        }
        // So do all records of a narrow tree, and all change once more as it ceases to be one.
        let was_narrow =
            self.nodes.len() - usize::from(matches!(change, Change::Enqueued { .. })) <= MAX_NARROW_TREE_ASSIGNMENTS;
        if was_narrow || concerns_whole_tree(change) {
            changes.of_all = self.seq;
        }
    }

    /// The assignments whose records may have changed since the event `seq`, in order.
    pub fn changed_since(&self, seq: u32) -> impl Iterator<Item = u32> {
        let LastChanges { of_each, of_all } = &self.last_changes;
        of_each.iter().zip(0..).filter_map(move |(last, n)| (*last.max(of_all) > seq).then_some(n))
    }
}
