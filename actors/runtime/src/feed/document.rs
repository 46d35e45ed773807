//! One viewer's state, and the delta that takes it from one commit to a later one.

use std::{mem::take, sync::Arc};

use bytes::Bytes;
use wardroom_schema::Timestamp;

use super::{frames, patch::Patch};
use crate::room::{LONGEST_BUSY, Sight};

/// One viewer's JSON state. Holds only the inputs to that state, which are shared with the room, and no copy of it.
pub struct Document {
    sight: Sight,
    now: Timestamp,
}

impl Document {
    pub fn new(sight: Sight, now: Timestamp) -> Self {
        Self { sight, now }
    }

    pub fn snapshot(&self) -> Bytes {
        frames::snapshot(self.sight.scene.seq, &self.sight.state(self.now))
    }

    pub fn seq(&self) -> u32 {
        self.sight.scene.seq
    }

    pub fn has_ended(&self) -> bool {
        self.sight.scene.table.ended.is_some()
    }

    /// When each running call stops showing as `busy`.
    pub fn busy_ends(&self) -> impl Iterator<Item = Timestamp> {
        self.sight.scene.table.calls.running.values().map(|call| call.at + LONGEST_BUSY)
    }

    /// Returns the delta frame, or `None` if this viewer sees no change. A commit older than the document is already in
    /// it.
    pub fn advance(&mut self, sight: Option<Sight>, now: Timestamp) -> Option<Bytes> {
        let sight = sight.filter(|sight| sight.scene.seq > self.sight.scene.seq).unwrap_or_else(|| self.sight.clone());
        let before = std::mem::replace(self, Self { sight, now });
        let (old, new) = (&before.sight, &self.sight);
        let frame = |patch: Patch| (!patch.0.is_empty()).then(|| frames::delta(new.scene.seq, &patch.0));
        if !self.differs_only_in_lines(&before) {
            return frame(self.changes(&before));
        }
        if new.scene.seq > old.scene.seq && old.vault.as_ref().map(Arc::as_ptr) == new.vault.as_ref().map(Arc::as_ptr) {
            let (since, shared) = new.scene.lines_since.get_or_init(|| (old.scene.seq, frame(self.new_lines(&before))));
            if *since == old.scene.seq {
                return shared.clone();
            }
        }
        frame(self.new_lines(&before))
    }

    fn differs_only_in_lines(&self, before: &Self) -> bool {
        let (old, new) = (&before.sight, &self.sight);
        let papers = |sight: &Sight| sight.vault.as_ref().map(|vault| Arc::as_ptr(&vault.papers));
        Arc::ptr_eq(&old.scene.table, &new.scene.table)
            && Arc::ptr_eq(&old.scene.stops, &new.scene.stops)
            && papers(old) == papers(new)
            // While a call runs, time alone can end its `busy`.
            && new.scene.table.calls.running.is_empty()
    }

    /// The patch for new chat lines alone. Chat is most of a room's traffic, so this avoids building the whole state.
    fn new_lines(&self, before: &Self) -> Patch {
        let (old, new, mut patch) = (&before.sight.scene, &self.sight.scene, Patch::default());
        let said = new.activity.range(new.activity.partition_point(|line| line.seq <= old.seq)..);
        let dropped = old.activity.len() + said.len() - new.activity.len();
        patch.slide("/room/activity", dropped, said.map(|line| line.json()));
        if old.checked != new.checked {
            patch.replace("/room/checked", new.checked);
        }
        if let (Some(old), Some(new)) = (&before.sight.vault, &self.sight.vault)
            && !Arc::ptr_eq(old, new)
        {
            let [old, new] = [old, new].map(|vault| Vec::from_iter(vault.lines.iter().cloned()));
            patch.window("/room/mine/feed", old, new, Arc::as_ptr);
        }
        patch
    }

    fn changes(&self, before: &Self) -> Patch {
        let state = |of: &Self| of.sight.state_drawn_after(before.sight.scene.seq, of.now);
        let (mut old, mut new, mut patch) = (state(before), state(self), Patch::default());
        let (a, b) = (&mut old.room, &mut new.room);
        patch.window("/room/activity", take(&mut a.activity), take(&mut b.activity), |line| line.id);
        patch.window("/room/tools", take(&mut a.tools), take(&mut b.tools), |call| call.id);
        patch.window("/room/stops", take(&mut a.stops), take(&mut b.stops), |stop| stop.id);
        patch.window("/room/results", take(&mut a.results), take(&mut b.results), |result| result.id);
        patch.window("/room/talk/thread", take(&mut a.talk.thread), take(&mut b.talk.thread), |line| line.id);
        patch.window("/room/mine/feed", take(&mut a.mine.feed), take(&mut b.mine.feed), Arc::as_ptr);
        patch.window("/room/search", take(&mut a.search), take(&mut b.search), |search| search.id);
        for (n, (a, b)) in a.devices.iter_mut().zip(&mut b.devices).enumerate() {
            patch.window(
                &format!("/room/devices/{n}/readings"),
                take(&mut a.readings),
                take(&mut b.readings),
                Arc::as_ptr,
            );
        }
        patch.diff("", &old, &new);
        patch
    }
}
