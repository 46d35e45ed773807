//! Checks what the running turns of all trees hold: threads, slots and resources.

use std::collections::BTreeMap;

use wardroom_core::policy::Policy;
use wardroom_schema::{
    AssignmentId, BotId, Text,
    runtime::{Assignee, Change},
};
use wardroom_tree::{Node, Tree};

#[derive(Default)]
pub struct Occupancy {
    running: BTreeMap<AssignmentId, TurnHoldings>,
    /// The slots of each policy under which a start that is committed now may have been admitted, oldest first.
    slots: Vec<BTreeMap<BotId, u32>>,
    /// How many entries of `slots` had been superseded when the server was last idle.
    outdated: usize,
    /// Whether the faults have stopped, so that a turn which starts reaches a worker that will end it.
    pub calm: bool,
}

struct TurnHoldings {
    assignee: Assignee,
    resource: Option<Text>,
    slot: SlotUse,
    in_calm: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum SlotUse {
    Held,
    FreedByCard,
    /// The slot is held again, though a start that was admitted while it was free may yet be committed.
    Retaken,
}

impl Occupancy {
    pub(super) fn record_policy(&mut self, policy: &Policy) {
        self.slots.push(policy.bots.iter().map(|(id, bot)| (id.clone(), bot.slots)).collect());
    }

    pub(super) fn record_idle(&mut self) {
        self.slots.drain(..self.outdated);
        self.outdated = self.slots.len() - 1;
        for seat in self.running.values_mut().filter(|seat| seat.slot == SlotUse::Retaken) {
            seat.slot = SlotUse::Held;
        }
    }

    pub(super) fn observe(&mut self, tree: &Tree, node: &Node, change: &Change) -> Result<(), &'static str> {
        if let Change::Started { turn_id, .. } = change {
            let assignee = node.work.assignee.clone();
            let resource = tree.turn(turn_id.n).resource.clone();
            let seat = TurnHoldings { assignee, resource, slot: SlotUse::Held, in_calm: self.calm };
            let admissible = self.check_admissible(&seat);
            self.running.insert(node.id, seat);
            return admissible;
        }
        let Some(seat) = self.running.get_mut(&node.id) else { return Ok(()) };
        let abandoned = seat.in_calm && matches!(change, Change::RestartReconciled { .. });
        seat.slot = match (node.open_cards.is_empty(), seat.slot) {
            (false, _) => SlotUse::FreedByCard,
            (true, SlotUse::FreedByCard) => SlotUse::Retaken,
            (true, slot) => slot,
        };
        if node.turn().is_none() {
            self.running.remove(&node.id);
        }
        if abandoned { Err("was left to its lease after the faults had stopped") } else { Ok(()) }
    }

    fn check_admissible(&self, TurnHoldings { assignee, resource, .. }: &TurnHoldings) -> Result<(), &'static str> {
        let others = || self.running.values();
        let holders =
            others().filter(|other| other.assignee.bot == assignee.bot && other.slot == SlotUse::Held).count();
        let slots = self.slots.iter().filter_map(|slots| slots.get(&assignee.bot)).max();
        if others().any(|other| other.assignee.thread_id == assignee.thread_id) {
            Err("started in a thread that was in a turn")
        } else if resource.is_some() && others().any(|other| other.resource == *resource) {
            Err("started with a resource that another turn held")
        } else if slots.is_none_or(|&slots| holders >= slots as usize) {
            Err("started without a free slot")
        } else {
            Ok(())
        }
    }
}
