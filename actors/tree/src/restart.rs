//! The restart policy, which also applies to a turn whose worker died or lost its token.

use wardroom_core::{effect::may_have_happened, policy::Limits};
use wardroom_schema::{
    TurnId,
    runtime::{Change, CutCause, EffectState, Outcome, Reconciled},
};

use super::{TreeTransaction, TurnState, settle::Settlement};

/// How many of a cut turn's effects its detail names. The rest are only counted.
const MAX_NAMED_EFFECTS: usize = 8;

impl TreeTransaction<'_, '_> {
    /// What a restart does to a tree. It is one commit, so a crash in the middle uses up no rerun.
    pub fn reconcile(&mut self) {
        for n in self.live.clone().into_iter().rev() {
            let node = self.node(n);
            let cause = CutCause::Restart;
            if !node.is_live() {
                continue;
            } else if let Some(turn) = node.turn() {
                self.cut_turn(turn, cause);
            } else if node.work.goal_run_id.is_some() {
                self.end_with_run(n, cause);
            } else {
                let detail = format!("It was {}, and stays so.", node.status()).into();
                self.emit(n, Change::RestartReconciled { cause, action: Reconciled::Kept, detail });
            }
        }
        self.revalidate();
    }

    /// Checks live work against the current policy.
    pub fn revalidate(&mut self) {
        for n in self.live.clone().into_iter().rev() {
            self.refuse_if_closed(n);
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
        if self.turn(id.n).state == TurnState::Live {
            self.cut_turn(id.n, cause);
        }
    }

    fn cut_turn(&mut self, turn: u32, cause: CutCause) {
        let n = self.turn(turn).node;
        self.clean_up_turn(turn, false);
        if cause == CutCause::Restart && self.node(n).work.goal_run_id.is_some() {
            return self.end_with_run(n, cause);
        }
        let (action, detail) = self.restart_action(turn, cause);
        self.emit(n, Change::RestartReconciled { cause, action, detail: detail.as_str().into() });
        match action {
            Reconciled::Rerun | Reconciled::Kept => {}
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

    fn restart_action(&self, turn: u32, cause: CutCause) -> (Reconciled, String) {
        let turn = self.turn(turn);
        let cut = match cause {
            CutCause::Restart => "Cut by a restart",
            CutCause::LeaseLapsed => "Cut when its worker fell silent",
            CutCause::WorkerRevoked => "Cut when its worker's token was revoked",
        };
        if !turn.children.is_empty() {
            return (Reconciled::AwaitChildren, format!("{cut} after it had handed out work; it waits for that work."));
        }
        let outward =
            turn.effects.iter().map(|&effect| self.effect(effect)).filter(|effect| may_have_happened(effect.state));
        let count = outward.clone().count();
        let mut outward: Vec<_> = outward
            .take(MAX_NAMED_EFFECTS)
            .map(|effect| match effect.state {
                EffectState::Accepted => format!("{} (accepted)", effect.label),
                _ => format!("{} (uncertain: it may have happened)", effect.label),
            })
            .collect();
        if count > outward.len() {
            outward.push(format!("{} more", count - outward.len()));
        }
        if count > 0 {
            let outward = outward.join(", ");
            (
                Reconciled::ActedOutward,
                format!("{cut} after acting outward: {outward}. It is not run again, so that nothing happens twice."),
            )
        } else if self.node(turn.node).work.goal_run_id.is_some() {
            (Reconciled::RunEnded, format!("{cut}. A goal run's step is never run again."))
        } else if turn.inputs.rerun {
            (Reconciled::CutTwice, format!("{cut}. This turn was cut twice, and is not run a third time."))
        } else {
            (Reconciled::Rerun, format!("{cut} before it had acted; it runs once more."))
        }
    }

    /// Ends a goal run's step without a report, because the room itself reports that the run ended.
    fn end_with_run(&mut self, n: u32, cause: CutCause) {
        let detail = "Its goal run ended with the restart.";
        self.emit(n, Change::RestartReconciled { cause, action: Reconciled::RunEnded, detail: detail.into() });
        self.settle(n, Settlement::self_reported(Outcome::Interrupted, Some(detail.into()), None));
    }
}
