//! Checks what must arrive, and only once: answers and results at their askers, lines at some turn, and outward actions
//! in the world.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_schema::{
    AssignmentId, CardId, RootId, Text, ThreadId, TurnId, WaitId,
    runtime::{CardState, Change, Decision, Ending, Level, Outcome, Reconciled, Requester, Speaker, Turn},
};
use wardroom_tree::{Node, Tree};

type Answers = BTreeMap<CardId, Decision>;

#[derive(Default)]
pub struct Deliveries {
    assignments: BTreeMap<AssignmentId, PendingDeliveries>,
    /// What the log says that each turn must be handed.
    turns: BTreeMap<TurnId, (Level, Answers, u32)>,
    results: BTreeMap<TurnId, BTreeSet<AssignmentId>>,
    /// For a turn that continues, the cards that were decided while the cut turn ran.
    decided_in_cut_turn: BTreeMap<TurnId, Answers>,
    forwarded: Vec<(AssignmentId, ThreadId, Text)>,
    /// The root that each wait is said to have begun.
    woken: Vec<(WaitId, RootId)>,
    decided: BTreeSet<CardId>,
    performed: BTreeSet<Text>,
    /// The turns whose workers are waiting for `begin_effect` to return. It is not yet known whether they will act.
    pub about_to_act: BTreeSet<TurnId>,
    /// The trees in which a person has cancelled work, and the threads that one has stopped.
    pub cancelled: BTreeSet<RootId>,
    pub stopped: BTreeSet<ThreadId>,
}

#[derive(Default)]
struct PendingDeliveries {
    /// The answers that the assignment's next turn must be told.
    next: Answers,
    /// The answers that the running turn was told. These and `in_turn`, which it could read, are delivered again if
    /// that turn is lost.
    given: Answers,
    in_turn: Answers,
    /// The children's results that the assignment was given, and after which none of its turns has ended normally.
    results: BTreeSet<AssignmentId>,
    /// How many of the assignment's turns will never run again.
    finished: u32,
    /// Whether a turn was cut and is being continued, and so keeps all that it was given.
    is_continuing: bool,
}

impl Deliveries {
    /// The turn's position among its assignment's turns. A rerun has the number of the turn that it replaces.
    pub fn ordinal(&self, turn: TurnId) -> u32 {
        self.turns.get(&turn).map_or(0, |(.., ordinal)| *ordinal)
    }

    /// Records an outward action as done. Returns whether this was the first time.
    pub fn perform(&mut self, action: Text) -> bool {
        self.performed.insert(action)
    }

    pub fn was_performed(&self, action: &str) -> bool {
        self.performed.contains(action)
    }

    pub(super) fn observe(&mut self, tree: &Tree, node: &Node, change: &Change) -> Result<(), &'static str> {
        let owed = self.assignments.entry(node.id).or_default();
        if let Change::TurnEnded { .. }
        | Change::RestartReconciled { action: Reconciled::Rerun | Reconciled::AwaitChildren, .. } = change
        {
            owed.is_continuing = false;
        }
        match change {
            Change::CardDecided { card_id, decision, .. } if node.is_live() => {
                // An answer that the person replaces during a turn reaches it as a line.
                for told in [&mut owed.given, &mut owed.in_turn] {
                    told.remove(card_id);
                }
                let first = self.decided.insert(*card_id);
                if node.turn().is_none() && !owed.is_continuing {
                    owed.next.insert(*card_id, decision.clone());
                } else if first {
                    owed.in_turn.insert(*card_id, decision.clone());
                }
            }
            Change::RestartReconciled { action: Reconciled::Continues, .. } => owed.is_continuing = true,
            Change::Started { turn_id, continues: Some(_), .. } => {
                self.results.insert(*turn_id, owed.results.clone());
                self.decided_in_cut_turn.insert(*turn_id, owed.in_turn.clone());
                self.turns.insert(*turn_id, (node.work.level, owed.given.clone(), owed.finished));
            }
            Change::Returned { .. } if owed.is_continuing => {}
            Change::Started { turn_id, settled, .. } => {
                owed.results.extend(settled);
                self.results.insert(*turn_id, owed.results.clone());
                (owed.given, owed.in_turn) = (std::mem::take(&mut owed.next), Answers::new());
                self.turns.insert(*turn_id, (node.work.level, owed.given.clone(), owed.finished));
            }
            Change::Returned { .. } | Change::RestartReconciled { action: Reconciled::Rerun, .. } => {
                owed.next.append(&mut owed.given);
                owed.next.append(&mut owed.in_turn);
            }
            Change::RestartReconciled { action: Reconciled::AwaitChildren, .. }
            | Change::TurnEnded { ending: Ending::Failed, .. } => {
                owed.next.append(&mut owed.given);
                owed.next.append(&mut owed.in_turn);
                owed.finished += 1;
            }
            Change::TurnEnded { .. } => {
                owed.results.clear();
                owed.finished += 1;
            }
            Change::Settled { outcome: Outcome::Done, .. } if !owed.next.is_empty() => {
                return Err("completed without hearing an answer");
            }
            Change::LineForwarded { line, to: Some(to) } => {
                self.forwarded.push((*to, node.work.assignee.thread_id, tree.line(*line).line.text.whole().clone()))
            }
            Change::WaitEnded { wait_id, to: Some(to), .. } => self.woken.push((*wait_id, *to)),
            Change::LineForwarded { line, to: None } if node.outcome() != Some(Outcome::Stopped) => {
                let withdrawn = match tree.line(*line).line.from {
                    Speaker::Bot { assignment_id, thread_id, .. } => {
                        self.cancelled.contains(&assignment_id.root) || self.stopped.contains(&thread_id)
                    }
                    _ => false,
                };
                if !withdrawn {
                    return Err("dropped a line, though neither it nor the sender was stopped");
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn check_claimed_turn(&self, turn: &Turn) -> Result<(), String> {
        let (level, answers, _) = self.turns.get(&turn.id).ok_or_else(|| format!("{} is not in the log", turn.id))?;
        if turn.level != *level {
            return Err(format!("{} was handed a level other than its record's", turn.id));
        }
        if !self.results[&turn.id].iter().all(|child| turn.settled.iter().any(|record| record.id == *child)) {
            return Err(format!("{} lacks a result that a turn which broke off was given", turn.id));
        }
        let is_listed = |(id, decision): (&CardId, &Decision)| {
            turn.decided.iter().any(|card| card.id == *id && card.decision.as_ref() == Some(decision))
        };
        if !self.decided_in_cut_turn.get(&turn.id).into_iter().flatten().all(is_listed) {
            return Err(format!("{} lacks a card that was decided in the turn that it continues", turn.id));
        }
        for (id, decision) in answers {
            if !is_listed((id, decision))
                || decision.words().is_some_and(|words| !turn.envelope.whole().contains(&**words.whole()))
            {
                return Err(format!("{} was not told the answer to {id}", turn.id));
            }
        }
        Ok(())
    }

    pub(super) fn undelivered(&self, trees: &BTreeMap<RootId, Tree>) -> impl Iterator<Item = String> {
        let lost = self.forwarded.iter().filter(|(to, thread, text)| {
            let work = trees.get(&to.root).and_then(|tree| tree.find(*to).ok()).map(|node| &node.work);
            work.is_none_or(|work| work.assignee.thread_id != *thread || work.brief.whole() != text)
        });
        let unread = trees.values().filter(|tree| !tree.inbox.is_empty());
        let unwoken = self.woken.iter().filter(|(wait, to)| {
            let requester = trees.get(to).map(|tree| &tree.node(0).work.requester);
            !matches!(requester, Some(Requester::Wait { wait_id, .. }) if wait_id == wait)
        });
        let open = trees.values().flat_map(Tree::open_waits);
        lost.map(|(to, _, text)| format!("the line {text:?} never became {to}"))
            .chain(unwoken.map(|(wait, to)| format!("{wait} never began {to}")))
            .chain(open.map(|wait| format!("{} never ended", wait.id)))
            .chain(unread.map(|tree| format!("{} has an item that its runtime's inbox never showed", tree.id)))
    }
}

/// Finds a question that is not shown to the person, and whose requester cannot take a turn to answer it.
pub(super) fn hanging_question(tree: &Tree) -> Option<String> {
    let has_card = |node: &Node, state| node.open_cards.iter().any(|&card| tree.card(card).card.state == state);
    let stuck = tree.nodes.iter().filter(|node| has_card(node, CardState::Open));
    let mut askers = stuck.flat_map(|node| &node.asking).map(|&child| tree.node(child));
    let asker = askers.find(|asker| has_card(asker, CardState::Deciding))?;
    Some(format!("{} asks a requester that waits on the person", asker.id))
}
