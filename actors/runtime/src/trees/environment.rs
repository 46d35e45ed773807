//! What a tree's rules need to know from outside their tree: from the supervisor, the store and the clock.

use std::time::Duration;

use wardroom_core::Result;
use wardroom_schema::{
    AssignmentId, EffectId, Person, Refusal, RootId, ThreadId, Timestamp,
    runtime::{Coordinate, EffectState, ThreadChoice},
};
use wardroom_tree::{ActiveAssignment, HandOff, TreeEnvironment, TreeTransaction};

use super::TreeActors;

impl TreeEnvironment for TreeActors {
    fn new_root_id(&self) -> RootId {
        TreeActors::new_root_id(self)
    }

    fn new_salt(&self) -> u128 {
        self.context().world().random().first_chunk().copied().map_or(0, u128::from_be_bytes)
    }

    fn active_in_thread(&self, thread: ThreadId) -> Vec<ActiveAssignment> {
        self.context().supervisor().active_in_thread(thread)
    }

    fn waits_on(&self, waiter: ThreadId, on: ThreadId) -> bool {
        self.context().supervisor().waits_on(waiter, on)
    }

    fn effect_state(&self, effect: EffectId) -> EffectState {
        self.context().store().trees().effect_state(effect).ok().flatten().unwrap_or(EffectState::Uncertain)
    }

    fn retried_by(&self, failed: AssignmentId) -> Option<AssignmentId> {
        self.context().store().trees().retried_by(failed).ok().flatten()
    }

    fn over_budget(&self, person: &Person, uncharged: f64) -> Result<Option<Refusal>> {
        self.context().over_budget(person, uncharged)
    }

    fn downtime_between(&self, from: Timestamp, until: Timestamp) -> Duration {
        self.context().world().downtime_between(from, until)
    }
}

impl TreeActors {
    /// Logs what keeps assignment `n` from starting, if the supervisor knows of anything.
    pub(crate) fn note_hold_up(&self, tx: &mut TreeTransaction, n: u32) {
        let reason = self.context().supervisor().wait_reason(tx.node(n).id, tx.policy);
        if let Some((on, id)) = reason {
            tx.record_hold_up(n, on, id);
        }
    }

    /// Checks a hand-off's arguments, and looks up the thread that they name.
    pub(crate) fn hand_off(&self, args: Coordinate) -> Result<HandOff> {
        let mut hand_off = HandOff::new(args)?;
        if let Some(ThreadChoice::Id(id)) = hand_off.thread {
            hand_off.named_thread = self.context().store().threads().facts(id)?;
        }
        Ok(hand_off)
    }
}
