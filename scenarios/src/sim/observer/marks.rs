//! Compares what the clients asked for with what the log holds. Each request has a text that no other has.

use std::collections::BTreeMap;

use wardroom_schema::{
    AssignmentId, Body, BotId, CardId, EffectId, ItemId, Text, ThreadId, TurnId,
    runtime::{Change, EffectState},
};
use wardroom_tree::{Node, Tree};

/// The trace that a request leaves in the log.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogMark {
    /// A text sent to a bot as a brief, a line or an answer.
    Said(BotId, Text),
    Retried(AssignmentId),
    RetriedIn(ThreadId),
    Raised(Text),
    /// A card that the person decided without a text of their own.
    DecidedWithoutText(CardId),
    Begun(Text),
    /// A wait, identified by its note.
    WaitSet(Text),
    EffectSettled(EffectId, EffectState),
    TurnEnded(TurnId),
    Ended(AssignmentId),
    Acknowledged(ItemId),
}

#[derive(Default)]
pub struct MarkCounts {
    /// How often each mark may be in the log. `logged` is how often it is.
    allowed: BTreeMap<LogMark, i32>,
    logged: BTreeMap<LogMark, i32>,
}

impl MarkCounts {
    pub fn allow(&mut self, mark: &LogMark, more: i32) {
        *self.allowed.entry(mark.clone()).or_default() += more;
    }

    pub fn has(&self, mark: &LogMark) -> bool {
        self.logged.contains_key(mark)
    }

    pub(super) fn observe(&mut self, tree: &Tree, node: &Node, change: &Change) {
        let said = |text: &Body| LogMark::Said(node.work.assignee.bot.clone(), text.whole().clone());
        let mark = match change {
            Change::Enqueued { work, .. } => match &work.retry_of {
                Some(_) if work.parent_id.is_some() => LogMark::RetriedIn(work.assignee.thread_id),
                Some(attempt) => LogMark::Retried(attempt.assignment_id),
                None => said(&work.brief),
            },
            Change::Steered { sent, .. } => said(&sent.text),
            Change::LineForwarded { line, to: Some(_) } => {
                // The line is in the log a second time, as the brief of the work that it became.
                self.allowed.entry(said(&tree.line(*line).line.text)).and_modify(|allowed| *allowed += 1);
                return;
            }
            Change::CardDecided { card_id, by, decision, .. } => match &decision.text {
                Some(text) => said(text),
                None if by.is_person() => LogMark::DecidedWithoutText(*card_id),
                None => return,
            },
            Change::CardRaised { card, .. } => LogMark::Raised(card.title.whole().clone()),
            Change::EffectBegun { label, .. } => LogMark::Begun(label.clone()),
            Change::WaitSet { note: Some(note), .. } => LogMark::WaitSet(note.clone()),
            Change::EffectSettled { effect_id, state, .. } => LogMark::EffectSettled(*effect_id, *state),
            Change::TurnEnded { turn_id, .. } => LogMark::TurnEnded(*turn_id),
            Change::Settled { .. } => LogMark::Ended(node.id),
            Change::Acknowledged { item_id } => LogMark::Acknowledged(*item_id),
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
