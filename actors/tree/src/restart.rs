//! The restart policy, which also applies to a turn whose worker died or lost its token.

use std::collections::BTreeSet;

use wardroom_core::{
    effect::may_have_happened,
    policy::{Engine, Limits, ROOM_BOT},
};
use wardroom_schema::{
    AssignmentId, TurnId,
    runtime::{Change, CutCause, Effect, EffectState, Outcome, Reconciled},
};

use super::{TreeTransaction, TurnState, settle::Settlement};

/// How many of a cut turn's effects its detail names. The rest are only counted.
const MAX_NAMED_EFFECTS: usize = 8;

/// How the server before this one ended.
#[derive(Clone, Copy, PartialEq)]
pub enum LastStop {
    Crash,
    /// It was asked to stop.
    Orderly,
}

impl TreeTransaction<'_, '_> {
    /// What a restart does to a tree. It is one commit, so a crash in the middle uses up no rerun.
    ///
    /// `dead_workers` are the assignments whose workers are known to have died with the server.
    pub fn reconcile(&mut self, last_stop: LastStop, dead_workers: &BTreeSet<AssignmentId>) {
        let orderly = last_stop == LastStop::Orderly;
        for n in self.live.clone().into_iter().rev() {
            let node = self.node(n);
            let cause = CutCause::Restart;
            // A worker outlives the server. One that held a turn in a backup has gone on without this server.
            let has_worker = self.is_workers(n) && !dead_workers.contains(&node.id);
            let may_keep_turn = has_worker && self.hold.is_none() && node.work.goal_run_id.is_none();
            if !node.is_live() {
                continue;
            } else if let Some(turn) = node.turn().filter(|_| !may_keep_turn) {
                self.cut_turn(turn, cause, orderly);
            } else if node.work.goal_run_id.is_some() {
                self.end_with_run(n, cause);
            } else {
                let detail = format!("It was {}, and stays so.", node.status()).into();
                let orderly = orderly && node.turn().is_some_and(|turn| self.turn(turn).records_steps);
                self.emit(n, Change::RestartReconciled { cause, action: Reconciled::Kept, detail, orderly });
            }
        }
        self.revalidate();
    }

    /// Whether an assignment's turns run outside the server. A bot that the configuration lacks may have been a worker's.
    pub(crate) fn is_workers(&self, n: u32) -> bool {
        let bot = &self.node(n).work.assignee.bot;
        self.policy.bots.get(bot).map_or(&**bot != ROOM_BOT, |bot| bot.engine == Engine::Worker)
    }

    /// Checks live work against the current policy.
    pub fn revalidate(&mut self) {
        for n in self.live.clone().into_iter().rev() {
            self.refuse_if_closed(n);
            self.pass_approvals_to_approvers(n);
        }
        self.refuse_closed_waits();
        // A configuration that lacks a tree's bot may lack its limits too.
        let lacks_bot = self.note_missing_bots();
        let clocks = self.policy.limits.clocks();
        // So may a configuration with only default limits. Unless forced, those must not end any work immediately.
        let may_lack_limits = self.policy.limits == Limits::default() && !self.policy.forced;
        let keeps_own = lacks_bot || (may_lack_limits && self.would_expire_under(clocks, self.draft.now()));
        if clocks != self.clocks && !self.live.is_empty() && !keeps_own {
            self.emit(0, Change::ClocksChanged { clocks });
        }
    }

    pub fn cut(&mut self, id: TurnId, cause: CutCause) {
        let turn = self.turn(id.n);
        if turn.state == TurnState::Live {
            // A worker that never came back from an orderly stop was stopped along with the server.
            self.cut_turn(id.n, cause, cause == CutCause::Restart && turn.was_kept_through_orderly_stop);
        }
    }

    fn cut_turn(&mut self, turn: u32, cause: CutCause, orderly: bool) {
        let n = self.turn(turn).node;
        let was_acting = self.turn(turn).running_steps.iter().any(|&step| self.step(step).step.outward);
        if cause == CutCause::Restart && !self.is_workers(n) {
            self.count_lost_requests(turn);
        }
        self.clean_up_turn(turn, false);
        if cause == CutCause::Restart && self.node(n).work.goal_run_id.is_some() {
            return self.end_with_run(n, cause);
        }
        let cut = match cause {
            CutCause::Restart => "Cut by a restart",
            CutCause::LeaseLapsed => "Cut when its worker fell silent",
            CutCause::WorkerRevoked => "Cut when its worker's token was revoked",
        };
        let (action, detail) = if !self.has_whole_record(turn) {
            self.action_without_record(turn, cut)
        } else if was_acting {
            (Reconciled::ActedOutward, self.describe_outward(turn, cut))
        } else if self.turn(turn).was_cut_since_progress && !orderly {
            (Reconciled::CutTwice, format!("{cut}. This turn was cut twice with no step finished in between."))
        } else {
            (Reconciled::Continues, format!("{cut}; it continues from its last step."))
        };
        let orderly = orderly && action == Reconciled::Continues;
        self.emit(n, Change::RestartReconciled { cause, action, detail: detail.as_str().into(), orderly });
        match action {
            Reconciled::Continues | Reconciled::Rerun | Reconciled::Kept => {}
            Reconciled::AwaitChildren => {
                self.forward_lines(n);
                self.apply_default_answers(turn);
            }
            Reconciled::ActedOutward | Reconciled::CutTwice | Reconciled::RunEnded => {
                let defaulted = self.apply_default_answers(turn);
                self.settle(n, Settlement::by_runtime(Outcome::Interrupted, detail).sparing(defaulted));
            }
        }
    }

    /// Whether a turn's steps say all that it did, so that another can go on from them.
    fn has_whole_record(&self, turn: u32) -> bool {
        let turn = self.turn(turn);
        // An effect that was not begun as a step would not be recognised when it came again.
        let is_recognisable = |&effect: &u32| {
            let record = self.step(effect);
            record.step.key.is_some() || record.history.is_some() || !may_have_happened(self.effect(effect).state)
        };
        turn.records_steps
            && self.hold.is_none()
            && self.node(turn.node).work.goal_run_id.is_none()
            && turn.effects.iter().all(is_recognisable)
    }

    fn action_without_record(&self, number: u32, cut: &str) -> (Reconciled, String) {
        let turn = self.turn(number);
        if !turn.children.is_empty() {
            (Reconciled::AwaitChildren, format!("{cut} after it had handed out work; it waits for that work."))
        } else if self.outward_actions(number).next().is_some() {
            (Reconciled::ActedOutward, self.describe_outward(number, cut))
        } else if self.node(turn.node).work.goal_run_id.is_some() {
            (Reconciled::RunEnded, format!("{cut}. A goal run's step is never run again."))
        } else if turn.inputs.rerun {
            (Reconciled::CutTwice, format!("{cut}. This turn was cut twice, and is not run a third time."))
        } else {
            (Reconciled::Rerun, format!("{cut} before it had acted; it runs once more."))
        }
    }

    /// A turn's effects that may have happened.
    pub(crate) fn outward_actions(&self, turn: u32) -> impl DoubleEndedIterator<Item = &Effect> {
        let effects = self.turn(turn).effects.iter().map(|&effect| self.effect(effect));
        effects.filter(|effect| may_have_happened(effect.state))
    }

    pub(crate) fn describe_outward(&self, turn: u32, cut: &str) -> String {
        let describe = |effect: &Effect| match effect.state {
            EffectState::Accepted => format!("{} (accepted)", effect.label),
            _ => format!("{} (uncertain: it may have happened)", effect.label),
        };
        // The latest are named, since one of them may be in doubt.
        let mut outward: Vec<_> = self.outward_actions(turn).rev().take(MAX_NAMED_EFFECTS).map(describe).collect();
        outward.reverse();
        let more = self.outward_actions(turn).count() - outward.len();
        outward.extend((more > 0).then(|| format!("{more} more")));
        format!(
            "{cut} after acting outward: {}. It is not run again, so that nothing happens twice.",
            outward.join(", ")
        )
    }

    /// Ends a goal run's step without a report, because the room itself reports that the run ended.
    fn end_with_run(&mut self, n: u32, cause: CutCause) {
        let detail = "Its goal run ended with the restart.";
        self.emit(
            n,
            Change::RestartReconciled { cause, action: Reconciled::RunEnded, detail: detail.into(), orderly: false },
        );
        self.settle(n, Settlement::self_reported(Outcome::Interrupted, Some(detail.into()), None));
    }
}
