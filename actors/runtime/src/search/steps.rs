//! Who may find a step's content. That follows from how the step began, which the event that ends it does not repeat.

use std::collections::HashMap;

use wardroom_core::{Log, Result, decode, search::Readership};
use wardroom_schema::{
    AssignmentId, RootId,
    runtime::{Change, Event, StepKind},
};
use wardroom_store::Store;
use wardroom_tree::Tree;

/// How many events are read at a time, going back from a step's end to its beginning.
const EVENTS_PER_READ: u32 = 16;

/// The kind of each of one tree's steps that has been seen to begin, by its number. `None` for a room's step.
#[derive(Default)]
pub(super) struct StepKinds(HashMap<u32, Option<StepKind>>);

impl StepKinds {
    /// The readership of the content of the step that event `seq` begins or ends. `None` if no one may find it.
    pub fn readership(&mut self, store: &Store, seq: u32, event: &Event) -> Result<Option<Readership>> {
        let Event { assignment_id: id @ AssignmentId { root, .. }, change } = event;
        self.note(change);
        let Some(step) = change.step_number() else { return Ok(None) };
        let mut unread = seq.saturating_sub(1);
        while unread > 0 && !self.0.contains_key(&step) {
            let after = unread.saturating_sub(EVENTS_PER_READ);
            self.note_stored(store, *root, after, unread - after)?;
            unread = after;
        }
        let Some(&Some(kind)) = self.0.get(&step) else { return Ok(None) };
        Ok(store.trees().bot_of(*id)?.map(|bot| Readership::Steps { bot, kind }))
    }

    fn note_stored(&mut self, store: &Store, root: RootId, after: u32, count: u32) -> Result<()> {
        for link in store.streams().checked_links(Log::Assignments, &root.to_string(), after, count)? {
            self.note(&decode::<Tree>(root, &link)?.event.change);
        }
        Ok(())
    }

    fn note(&mut self, change: &Change) {
        let kind = match (change.step_opening(), change) {
            // A room's content is erased with the room, and the tree's index would outlast it.
            (Some(opening), _) => opening.room_id.is_none().then_some(opening.step_kind),
            (None, Change::EffectBegun { .. }) => Some(StepKind::Tool),
            (None, _) => return,
        };
        self.0.extend(change.step_number().map(|step| (step, kind)));
    }
}
