//! One viewer's state, and the delta that takes it from one commit to a later one.

use std::{mem::take, sync::Arc};

use bytes::Bytes;
use wardroom_room::{BUSY_TIMEOUT, PublicState, view::ViewerState};
use wardroom_schema::{SeatId, Timestamp};

use super::{frames, patch::Patch};

const CHAT_LINES: &str = "/room/chat/lines";

/// One viewer's JSON state. Holds only the inputs to that state, which are shared with the room, and no copy of it.
pub struct ViewerDocument {
    viewer_state: ViewerState,
    now: Timestamp,
}

impl ViewerDocument {
    pub fn new(viewer_state: ViewerState, now: Timestamp) -> Self {
        Self { viewer_state, now }
    }

    /// `present` is for a chat room. No delta from `advance` touches it.
    pub fn snapshot(&self, present: Option<&[SeatId]>) -> Bytes {
        let mut state = self.viewer_state.state(self.now);
        if let Some((chat, present)) = state.room.chat.as_mut().zip(present) {
            chat.present = present.into();
        }
        frames::snapshot(self.viewer_state.public.seq, &state)
    }

    pub fn seq(&self) -> u32 {
        self.viewer_state.public.seq
    }

    pub fn has_ended(&self) -> bool {
        self.viewer_state.public.work.ended.is_some()
    }

    /// When each running call stops showing as `busy`.
    pub fn busy_deadlines(&self) -> impl Iterator<Item = Timestamp> {
        self.viewer_state.public.work.calls.running.values().map(|call| call.at + BUSY_TIMEOUT)
    }

    /// Returns the delta frame, or `None` if this viewer sees no change. A commit older than the document is already in
    /// it.
    pub fn advance(&mut self, viewer_state: Option<ViewerState>, now: Timestamp) -> Option<Bytes> {
        let viewer_state = viewer_state
            .filter(|viewer_state| viewer_state.public.seq > self.viewer_state.public.seq)
            .unwrap_or_else(|| self.viewer_state.clone());
        let before = std::mem::replace(self, Self { viewer_state, now });
        let (old, new) = (&before.viewer_state, &self.viewer_state);
        let frame = |patch: Patch| (!patch.0.is_empty()).then(|| frames::delta(new.public.seq, &patch.0));
        if !self.differs_only_in_lines(&before) {
            return frame(self.full_patch(&before));
        }
        if new.public.seq > old.public.seq
            && old.slides_like_a_watcher()
            && old.vault.as_ref().map(Arc::as_ptr) == new.vault.as_ref().map(Arc::as_ptr)
        {
            let (since, shared) =
                new.public.activity_frame.get_or_init(|| (old.public.seq, frame(self.new_lines_patch(&before))));
            if *since == old.public.seq {
                return shared.clone();
            }
        }
        frame(self.new_lines_patch(&before))
    }

    fn differs_only_in_lines(&self, before: &Self) -> bool {
        let (old, new) = (&before.viewer_state, &self.viewer_state);
        let papers = |viewer_state: &ViewerState| viewer_state.vault.as_ref().map(|vault| Arc::as_ptr(&vault.papers));
        Arc::ptr_eq(&old.public.work, &new.public.work)
            && Arc::ptr_eq(&old.public.stops, &new.public.stops)
            && papers(old) == papers(new)
            // While a call runs, time alone can end its `busy`.
            && new.public.work.calls.running.is_empty()
    }

    /// The patch for new chat lines alone. Chat is most of a room's traffic, so this avoids building the whole state.
    fn new_lines_patch(&self, before: &Self) -> Patch {
        let (old, new) = (&before.viewer_state.public, &self.viewer_state.public);
        let mut patch = Patch::default();
        // Every field is named, so that a new one makes the compiler ask whether a line changes it.
        let PublicState {
            activity,
            checked,
            chat_lines: _,
            room: _,
            seq: _,
            at: _,
            work: _,
            stops: _,
            activity_frame: _,
        } = &**new;
        let said = activity.range(activity.partition_point(|line| line.seq <= old.seq)..);
        let dropped = old.activity.len() + said.len() - activity.len();
        patch.slide("/room/activity", dropped, said.map(|line| line.json()));
        if new.work.is_chat() {
            let (old, new) = (before.viewer_state.chat_lines(), self.viewer_state.chat_lines());
            patch.diff_window(CHAT_LINES, old, new, |line| line.seq);
        }
        if old.checked != *checked {
            patch.replace("/room/checked", *checked);
        }
        if let (Some(old), Some(new)) = (&before.viewer_state.vault, &self.viewer_state.vault)
            && !Arc::ptr_eq(old, new)
        {
            let [old, new] = [old, new].map(|vault| Vec::from_iter(vault.lines.iter().cloned()));
            patch.diff_window("/room/mine/feed", old, new, Arc::as_ptr);
        }
        patch
    }

    fn full_patch(&self, before: &Self) -> Patch {
        let state = |of: &Self| of.viewer_state.state_with_results_after(before.viewer_state.public.seq, of.now);
        let (mut old, mut new) = (state(before), state(self));
        let mut patch = Patch::default();
        let (a, b) = (&mut old.room, &mut new.room);
        patch.diff_window("/room/activity", take(&mut a.activity), take(&mut b.activity), |line| line.id);
        if let Some((a, b)) = a.chat.as_mut().zip(b.chat.as_mut()) {
            patch.diff_window(CHAT_LINES, take(&mut a.lines), take(&mut b.lines), |line| line.seq);
        }
        patch.diff_window("/room/tools", take(&mut a.tools), take(&mut b.tools), |call| call.id);
        patch.diff_window("/room/stops", take(&mut a.stops), take(&mut b.stops), |stop| stop.id);
        patch.diff_list("/room/results", take(&mut a.results), take(&mut b.results), |result| result.id);
        patch.diff_window("/room/talk/thread", take(&mut a.talk.thread), take(&mut b.talk.thread), |line| line.id);
        patch.diff_window("/room/mine/feed", take(&mut a.mine.feed), take(&mut b.mine.feed), Arc::as_ptr);
        patch.diff_window("/room/search", take(&mut a.search), take(&mut b.search), |search| search.id);
        for (n, (a, b)) in a.devices.iter_mut().zip(&mut b.devices).enumerate() {
            patch.diff_window(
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
