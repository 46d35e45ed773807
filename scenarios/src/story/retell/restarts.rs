//! Writes the step for each boot, and tells a boot from the lapse of a lease that one renewed.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_core::policy::Limits;
use wardroom_schema::{
    Timestamp,
    chain::Logged,
    runtime::{Change, CutCause, Event, Reconciled, Witness},
};
use wardroom_tree::Tree;

use super::{
    StoryBuilder, label,
    turns::{MIN_LEASE, is_workers_call},
    writer::field,
};

/// What a restart did to an event's assignment, if the event says so.
fn restart_action(logged: &Logged<Event>) -> Option<Reconciled> {
    match logged.event.change {
        Change::RestartReconciled { cause: CutCause::Restart, action, .. } => Some(action),
        _ => None,
    }
}

/// Pairs each event that kept a turn with the one that cut it when its worker did not come back.
///
/// Such a cut is logged as a boot's is. A boot also has an event for all other live work, and where there is none the two
/// come to the same.
pub fn find_lapses_after_boot(events: &[Logged<Event>]) -> BTreeMap<u32, u32> {
    let boots = events.iter().filter(|logged| {
        restart_action(logged) == Some(Reconciled::Kept) || matches!(logged.event.change, Change::Held { .. })
    });
    let boot_times: BTreeSet<_> = boots.map(|logged| logged.at).collect();
    let possible_leases = MIN_LEASE..Limits::default().turn_stall.0;
    let mut unheard = BTreeMap::new();
    let mut lapses = BTreeMap::new();
    for logged in events {
        let id = logged.event.assignment_id;
        match restart_action(logged) {
            Some(Reconciled::Kept) => drop(unheard.insert(id, logged)),
            Some(_) => {
                if let Some(kept) = unheard.remove(&id)
                    && possible_leases.contains(&logged.at.since(kept.at))
                    && !boot_times.contains(&logged.at)
                {
                    lapses.insert(kept.seq, logged.seq);
                }
            }
            None if is_workers_call(&logged.event.change) => drop(unheard.remove(&id)),
            None => {}
        }
    }
    lapses
}

impl StoryBuilder<'_> {
    /// Whether a boot wrote this event. The hold, and the cards and steps that a boot closes, are logged ahead of it.
    pub(super) fn is_part_of_boot(&self, seq: u32) -> bool {
        let comes_first = |change: &Change| match change {
            Change::StepEnded { ending, .. } => ending.interrupted,
            Change::CardClosed { .. } | Change::EffectSettled { by: Witness::Runtime, .. } | Change::Held { .. } => {
                true
            }
            _ => false,
        };
        let rest = &self.events[seq as usize - 1..];
        rest.iter().find(|logged| !comes_first(&logged.event.change)).is_some_and(|next| {
            next.at == rest[0].at
                && restart_action(next).is_some()
                && !self.lapses_after_boot.values().any(|&lapse| lapse == next.seq)
        })
    }

    /// Writes the restart at its first event. The log does not say when the server went down, so all the time since its
    /// last event counts as downtime.
    pub(super) fn restart(&mut self, tree: &Tree, seq: u32, at: Timestamp) {
        if seq <= self.booted_until {
            return;
        }
        let mut reconciled = BTreeSet::new();
        let mut survivors = Vec::new();
        let mut was_orderly = false;
        for logged in self.events[seq as usize - 1..].iter().take_while(|logged| logged.at == at) {
            let id = logged.event.assignment_id;
            let Change::RestartReconciled { cause: CutCause::Restart, action, orderly, .. } = logged.event.change
            else {
                continue;
            };
            if !reconciled.insert(id) {
                break;
            }
            self.booted_until = logged.seq;
            was_orderly |= orderly;
            if action == Reconciled::Kept && tree.find(id).is_ok_and(|node| node.turn().is_some()) {
                survivors.push(label(id));
                if self.lapses_after_boot.contains_key(&logged.seq) {
                    self.writer.step(format!("turn = {}, goes = \"silent\"", label(id)));
                }
            }
        }
        let was_restored = matches!(self.events[seq as usize - 1].event.change, Change::Held { .. });
        let mut rest =
            field("orderly", &was_orderly.then_some(true)) + &field("restored", &was_restored.then_some(true));
        if !survivors.is_empty() {
            rest += &format!(", survivors = [{}]", survivors.join(", "));
        }
        self.writer.restart(at, &rest);
    }
}
