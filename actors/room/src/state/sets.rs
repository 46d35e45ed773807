//! How the events of a private set's comparison change the `WorkState`.

use wardroom_schema::{
    EventId, Text,
    room::{PrivateSet, SetState, SetView, SharedValues},
};

use super::work_state::WorkState;

impl WorkState {
    pub(crate) fn begin_set_comparison(&mut self, id: &Text) {
        let declared = self.pack().and_then(|pack| pack.compare.iter().find(|set| set.id == *id));
        let PrivateSet { id, label, mode, .. } = declared.expect("a set is its pack's").clone();
        for seat in self.seats.values_mut() {
            seat.answered_sets.retain(|set| *set != id);
        }
        let asking =
            SetView { id, label, mode, state: SetState::Asking, values: None, count: None, compared: 0, event: None };
        match self.sets.iter_mut().find(|set| set.id == asking.id) {
            Some(set) => *set = asking,
            None => self.sets.push(asking),
        }
    }

    /// The set whose comparison is under way.
    pub(crate) fn active_set_mut(&mut self) -> Option<&mut SetView> {
        self.sets.iter_mut().find(|set| set.state != SetState::Done)
    }

    pub(crate) fn publish_set(&mut self, content: &str, event: EventId) {
        let SharedValues { values, count, .. } = serde_json::from_str(content).expect("a set's content is its values");
        let set = self.active_set_mut().expect("a set is published once it is matched");
        (set.values, set.count, set.event) = (values, Some(count), Some(event));
    }
}
