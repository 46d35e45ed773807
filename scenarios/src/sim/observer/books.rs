//! Compares what the clients asked for with what the log holds. Each request has a text that no other has.

use std::collections::BTreeMap;

use wardroom_schema::{
    AssignmentId, BotId, CardId, EffectId, ItemId, Text, ThreadId, TurnId,
    runtime::{Change, EffectState},
};
use wardroom_tree::{Node, Tree};

/// The trace that a request leaves in the log.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// A text sent to a bot as a brief, a line or an answer.
    Said(BotId, Text),
    Retried(AssignmentId),
    RetriedIn(ThreadId),
    Raised(Text),
    /// A card that the person decided without a text of their own.
    Tapped(CardId),
    Begun(Text),
    /// A wait, identified by its note.
    WaitSet(Text),
    Resulted(EffectId, EffectState),
    TurnEnded(TurnId),
    Ended(AssignmentId),
    Acknowledged(ItemId),
}

#[derive(Default)]
pub struct Books {
    /// How often each mark may be in the log. `logged` is how often it is.
    allowed: BTreeMap<Mark, i32>,
    logged: BTreeMap<Mark, i32>,
}

impl Books {
    pub fn allow(&mut self, mark: &Mark, more: i32) {
        *self.allowed.entry(mark.clone()).or_default() += more;
    }

    pub fn has(&self, mark: &Mark) -> bool {
        self.logged.contains_key(mark)
    }

    pub(super) fn note(&mut self, tree: &Tree, node: &Node, change: &Change) {
        let said = |text: &Text| Mark::Said(node.work.assignee.bot.clone(), text.clone());
        let mark = match change {
            Change::Enqueued { work, .. } => match &work.retry_of {
                Some(_) if work.parent_id.is_some() => Mark::RetriedIn(work.assignee.thread_id),
                Some(attempt) => Mark::Retried(attempt.assignment_id),
                None => said(&work.brief),
            },
            Change::Steered { sent, .. } => said(&sent.text),
            Change::LineForwarded { line, to: Some(_) } => {
                // The line is in the log a second time, as the brief of the work that it became.
                self.allowed.entry(said(&tree.line(*line).line.text)).and_modify(|allowed| *allowed += 1);
                return;
            }
            Change::CardDecided { card_id, by, decision } => match &decision.text {
                Some(text) => said(text),
                None if by.is_person() => Mark::Tapped(*card_id),
                None => return,
            },
            Change::CardRaised { card, .. } => Mark::Raised(card.title.clone()),
            Change::EffectBegun { label, .. } => Mark::Begun(label.clone()),
            Change::WaitSet { note: Some(note), .. } => Mark::WaitSet(note.clone()),
            Change::EffectSettled { effect_id, state, .. } => Mark::Resulted(*effect_id, *state),
            Change::TurnEnded { turn_id, .. } => Mark::TurnEnded(*turn_id),
            Change::Settled { .. } => Mark::Ended(node.id),
            Change::Acknowledged { item_id } => Mark::Acknowledged(*item_id),
            _ => return,
        };
        *self.logged.entry(mark).or_default() += 1;
    }

    pub(super) fn excesses(&self) -> impl Iterator<Item = String> {
        self.allowed.iter().filter_map(|(mark, allowed)| {
            let logged = self.logged.get(mark).filter(|logged| *logged > allowed)?;
            Some(format!("{mark:?} took effect {logged} times, and its requests account for {allowed}"))
        })
    }
}
