//! What earlier attempts at the same work did, and what a new one may therefore not repeat.

use wardroom_core::text;
use wardroom_schema::{
    AssignmentId, Body, Refusal, TurnId, WaitId,
    chain::Digest,
    runtime::{Attempt, CardKind, EarlierEffect, EarlierWait, Effect, EffectState, Status},
};

use super::{LineState, Node, Tree, TreeTransaction, TurnState};

/// A retry receives at most this many of the latest lines and answers, since they go in its first event.
const MAX_CARRIED_MESSAGES: usize = 32;

/// What one tree knows about the attempts at a piece of work.
pub struct AttemptTrace {
    /// What was done by the assignment, its descendants and any later sibling with the same brief, merged with what
    /// they had been told of earlier attempts.
    pub attempt: Attempt,
    /// An assignment in the attempt that has not ended.
    pub live: Option<AssignmentId>,
    /// The assignments in the attempt, and the ancestors, that failed and so may have been retried.
    pub failed: Vec<AssignmentId>,
    /// The earlier work that any assignment in the attempt, or any ancestor, was a retry of.
    pub retry_of: Vec<AssignmentId>,
}

impl Node {
    fn is_retryable(&self) -> bool {
        matches!(self.status(), Status::Failed | Status::Cancelled)
    }
}

impl Tree {
    pub fn check_retryable(&self, n: u32) -> Result<(), Refusal> {
        let node = self.node(n);
        if node.is_retryable() { Ok(()) } else { Err(Refusal::NotRetryable { status: node.status() }) }
    }

    /// The waits that earlier attempts at this turn's work set by the same call.
    pub fn earlier_waits(&self, turn: TurnId, request: Digest) -> Result<Vec<WaitId>, Refusal> {
        let attempts = self
            .self_and_ancestors(self.running_assignment(turn)?.id.n)
            .filter_map(|above| above.work.retry_of.as_ref());
        let waits = attempts.flat_map(|attempt| &attempt.waits);
        Ok(waits.filter(|wait| wait.request == request).map(|wait| wait.wait_id).collect())
    }
}

/// Whether `next` was handed out by the same requester as `failed`, in a later turn.
fn is_later_sibling_of_failed(failed: &Node, next: &Node) -> bool {
    failed.is_retryable()
        && next.parent() == failed.parent()
        && next.id.n > failed.id.n
        && next.parent_turn != failed.parent_turn
}

/// Whether `next` gives failed work to the same bot with the same brief, which counts as a retry.
pub fn repeats_failed_work(failed: &Node, next: &Node) -> bool {
    is_later_sibling_of_failed(failed, next)
        && next.work.assignee.bot == failed.work.assignee.bot
        && next.work.brief == failed.work.brief
}

impl TreeTransaction<'_, '_> {
    pub fn attempt_trace(&self, n: u32) -> AttemptTrace {
        let is_attempt = |node: &Node| node.id.n == n || repeats_failed_work(self.node(n), node);
        let in_attempt = |part: u32| self.self_and_ancestors(part).any(is_attempt);
        let within: Vec<_> = self.nodes.iter().filter(|node| in_attempt(node.id.n)).collect();
        let related = || within.iter().copied().chain(self.self_and_ancestors(n).skip(1));
        let earlier = || related().filter_map(|node| node.work.retry_of.as_ref());
        let mut attempt = Attempt { told: self.messages_received(n), ..Attempt::at(self.node(n).id) };
        let waits = self.waits.iter().filter(|stored| in_attempt(stored.wait.assignment_id.n));
        attempt.waits.extend(waits.map(|stored| EarlierWait { wait_id: stored.wait.id, request: stored.request }));
        for effect in self.effects.iter().filter(|effect| in_attempt(effect.assignment_id.n)) {
            let action = self.action_of(effect);
            let earlier = EarlierEffect { effect_id: effect.id, label: effect.label.clone(), action };
            match effect.state {
                EffectState::Accepted => attempt.accepted.push(earlier),
                EffectState::Begun | EffectState::Uncertain => attempt.unsure.push(earlier),
                EffectState::Refused => {}
            }
        }
        for earlier in earlier() {
            attempt.merge(earlier);
        }
        AttemptTrace {
            attempt,
            live: within.iter().find(|node| node.is_live()).map(|node| node.id),
            failed: related().filter(|node| node.is_retryable()).map(|node| node.id).collect(),
            retry_of: earlier().map(|earlier| earlier.assignment_id).collect(),
        }
    }

    /// The answers and lines that an assignment and its earlier attempts were given. An approval does not carry over.
    fn messages_received(&self, n: u32) -> Vec<Body> {
        let node = self.node(n);
        let cards = self.cards.iter().map(|raised| &raised.card);
        let questions = cards.filter(|card| card.assignment_id == node.id && card.kind == CardKind::Question);
        let answers = questions.filter_map(|card| {
            let by = card.decided_by.as_ref()?.name();
            let answer = self.draft.read(&card.decision.as_ref()?.words()?);
            Some(format!("{by} answered \"{answer}\" to: {}", self.draft.read(&card.title)))
        });
        let seen = node.lines.iter().map(|&line| self.line(line)).filter(|sent| sent.state == LineState::Seen);
        let lines = seen.map(|sent| format!("{} added: {}", sent.line.from.name(), self.draft.read(&sent.line.text)));
        let mut messages = node.work.retry_of.as_ref().map(|attempt| attempt.told.clone()).unwrap_or_default();
        // From the end, so that no more are read than are kept.
        let latest = answers.chain(lines).rev().take(MAX_CARRIED_MESSAGES);
        let latest: Vec<_> = latest.map(|words| text::truncate(&words.into(), text::MAX_NOTE_BYTES).into()).collect();
        messages.extend(latest.into_iter().rev());
        messages.drain(..messages.len().saturating_sub(MAX_CARRIED_MESSAGES));
        messages
    }

    /// Refuses an action that may have happened, or that an earlier attempt at this turn's work has done.
    pub(crate) fn check_repeat(&self, turn: u32, label: &str, action: Digest) -> Result<(), Refusal> {
        for effect in self.effects.iter().filter(|effect| *effect.label == *label) {
            if let Some(refusal) = self.repeat_refusal(effect, turn)
                && self.action_of(effect) == action
            {
                return Err(refusal);
            }
        }
        for attempt in self.self_and_ancestors(self.turn(turn).node).filter_map(|above| above.work.retry_of.as_ref()) {
            let mut done = attempt.has_done(label, action);
            for unsure in attempt.unsure.iter().filter(|unsure| unsure.action == action) {
                match self.environment.effect_state(unsure.effect_id) {
                    EffectState::Accepted => done = true,
                    EffectState::Refused => {}
                    EffectState::Begun | EffectState::Uncertain => {
                        return Err(Refusal::UncertainEffect { effect: unsure.effect_id });
                    }
                }
            }
            if done && !attempt.repeat_effects {
                return Err(Refusal::AlreadyDone { label: label.into(), attempt: attempt.assignment_id });
            }
        }
        Ok(())
    }

    /// The refusal for a turn that begins the same action as `effect`, which is in this tree. `None` allows it.
    fn repeat_refusal(&self, effect: &Effect, turn: u32) -> Option<Refusal> {
        let effect_owner = effect.assignment_id;
        let turn = self.turn(turn);
        let earlier_turn = self.turn(effect.turn_id.n);
        let comes_after = |related: fn(&Node, &Node) -> bool| {
            self.self_and_ancestors(effect_owner.n)
                .any(|failed| self.self_and_ancestors(turn.node).any(|next| related(failed, next)))
        };
        match effect.state {
            EffectState::Uncertain
                if self.is_within(effect_owner.n, turn.node) || comes_after(is_later_sibling_of_failed) =>
            {
                Some(Refusal::UncertainEffect { effect: effect.id })
            }
            EffectState::Accepted => {
                let was_cut_or_failed = earlier_turn.state == TurnState::Stale || earlier_turn.failed;
                let takes_over = effect_owner.n == turn.node && was_cut_or_failed && turn.inputs.takes_over;
                let already_done = || Refusal::AlreadyDone { label: effect.label.clone(), attempt: effect_owner };
                (takes_over || comes_after(repeats_failed_work)).then(already_done)
            }
            EffectState::Uncertain | EffectState::Begun | EffectState::Refused => None,
        }
    }

    /// Refuses to hand out failed work again if another tree has since retried it,
    /// because that tree's effects are not known here.
    pub(crate) fn check_not_retried(&self, earlier: u32) -> Result<(), Refusal> {
        let earlier = self.node(earlier);
        match earlier.is_retryable().then(|| self.environment.retried_by(earlier.id)).flatten() {
            Some(by) => Err(Refusal::AlreadyRetried { by }),
            None => Ok(()),
        }
    }
}
