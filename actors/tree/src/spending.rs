//! Holding a tree's work to its person's spending limit. No turn and no request to a model begins past it, but an outward
//! call that was approved is still made.

use wardroom_core::spend::charged_billionths;
use wardroom_schema::{
    Refusal, TurnId,
    runtime::{Outcome, StepKind},
};

use super::{StepStart, TreeTransaction, settle::Settlement};

impl TreeTransaction<'_, '_> {
    /// Counts what this command has recorded too, since its person is charged only once it is over.
    fn over_budget(&self) -> Option<Refusal> {
        self.policy.limits.person_spend.as_ref()?;
        let used = self.draft.emitted().iter().filter_map(|logged| logged.event.change.usage());
        let uncharged = used.map(charged_billionths).sum();
        self.draft.read_with(|_| self.environment.over_budget(&self.origin.person, uncharged))
    }

    fn has_approval<'a>(&self, cards: impl IntoIterator<Item = &'a u32>) -> bool {
        let mut decisions = cards.into_iter().filter_map(|&n| self.card(n).card.decision.as_ref());
        decisions.any(|decision| decision.allow == Some(true))
    }

    /// A teammate that has started may be making an approved call, so it is left to reach the limit by itself.
    fn end_over_budget(&mut self, n: u32, refusal: &Refusal) {
        let detail = format!("Stopped, because {refusal}.");
        self.settle(n, Settlement::by_runtime(Outcome::Budget, detail).sparing_started());
    }

    /// Ends an assignment in place of its next turn, unless that turn brings an approval. Returns whether it did.
    pub(crate) fn refuse_turn_if_over_budget(&mut self, n: u32) -> bool {
        if self.has_approval(&self.node(n).next_inputs.decided) {
            return false;
        }
        self.over_budget().inspect(|refusal| self.end_over_budget(n, refusal)).is_some()
    }

    /// Returns the refusal of a step that asks a model, if its turn may ask none. That also ends its assignment, unless
    /// a worker has a step to finish or an approval to act on.
    pub fn refuse_request_if_over_budget(
        &mut self,
        turn: TurnId,
        step: &StepStart,
    ) -> Result<Option<Refusal>, Refusal> {
        if step.kind != StepKind::Model || step.given {
            return Ok(None);
        }
        let n = self.running_assignment(turn)?.id.n;
        let Some(refusal) = self.over_budget() else { return Ok(None) };
        let execution = self.turn(turn.n);
        let is_acting = !execution.running_steps.is_empty()
            || self.has_approval(execution.inputs.decided.iter().chain(&execution.decided));
        if !(self.is_workers(n) && is_acting) {
            self.end_over_budget(n, &refusal);
        }
        Ok(Some(refusal))
    }

    /// For an agent, whose requests the server does not see: ends its assignment, unless it has a card open. Call it
    /// between the agent's calls.
    pub fn stop_if_over_budget(&mut self, turn: TurnId) -> Result<(), Refusal> {
        let node = self.running_assignment(turn)?;
        let n = node.id.n;
        if node.open_cards.is_empty()
            && let Some(refusal) = self.over_budget()
        {
            self.end_over_budget(n, &refusal);
        }
        Ok(())
    }
}
