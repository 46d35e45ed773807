//! What a worker does within a turn. Each call renews the turn's lease.

use wardroom_core::{Fault, Result};
use wardroom_schema::{
    CardId, EffectId, Refusal, TurnId,
    runtime::{Card, Effect, EffectResult, End, Ended, NewCard, NewEffect, Progress, Steering},
};
use wardroom_tree::TreeTransaction;

use super::{Runtime, not_found_as, poll_timeout};
use crate::{
    access::{Caller, IdempotencyKey},
    supervisor::PollTopic,
};

impl Runtime {
    /// Runs a command for the holder of a turn's token, for the worker that claimed it, or for the operator.
    pub(super) async fn in_turn<T, F>(&self, caller: &Caller, turn: TurnId, activity: bool, command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut TreeTransaction) -> Result<T> + Send + 'static,
    {
        let (caller, runtime) = (caller.clone(), self.clone());
        let result = self.decide(turn.root, move |tx| {
            let found = tx.find_turn(turn)?;
            let bot = &tx.node(found.node).work.assignee.bot;
            if !(caller == Caller::Turn(turn)
                || caller.is_operator()
                || runtime.tokens().is_same_worker(&caller, found.worker, bot)?)
            {
                return Err(Fault::not_found("turn"));
            }
            runtime.supervisor().state().renew_lease(turn, activity, runtime.world().monotonic());
            command(tx)
        });
        result.await.map_err(not_found_as("turn"))
    }

    pub async fn progress(&self, caller: &Caller, turn: TurnId, progress: Progress) -> Result<Steering> {
        let activity = progress.text.as_ref().is_some_and(|text| !text.is_empty());
        self.in_turn(caller, turn, activity, move |tx| Ok(tx.report_progress(turn, &progress)?)).await
    }

    pub async fn begin_effect(
        &self,
        caller: &Caller,
        turn: TurnId,
        effect: NewEffect,
        idempotency_key: IdempotencyKey,
    ) -> Result<Effect> {
        let kept = idempotency_key.stored_answer()?;
        self.in_turn(caller, turn, true, move |tx| match kept {
            Some(begun) => Ok(tx.answer_repeated_begin(begun)?),
            None => run_and_save_answer(tx, &idempotency_key, |tx| tx.begin_effect(turn, effect)),
        })
        .await
    }

    pub async fn report_effect(
        &self,
        caller: &Caller,
        turn: TurnId,
        effect: EffectId,
        result: EffectResult,
    ) -> Result<Effect> {
        self.in_turn(caller, turn, true, move |tx| Ok(tx.report_effect(turn, effect, result)?)).await
    }

    pub async fn raise_card(
        &self,
        caller: &Caller,
        turn: TurnId,
        card: NewCard,
        idempotency_key: IdempotencyKey,
    ) -> Result<Card> {
        let kept = idempotency_key.stored_answer()?;
        self.in_turn(caller, turn, true, move |tx| {
            kept.map_or_else(|| run_and_save_answer(tx, &idempotency_key, |tx| tx.raise_in_turn(turn, card)), Ok)
        })
        .await
    }

    /// Waits for a card of this turn's assignment to be decided, renewing the lease meanwhile.
    pub async fn await_card(&self, caller: &Caller, turn: TurnId, id: CardId, wait: Option<f64>) -> Result<Card> {
        let until = tokio::time::Instant::now() + poll_timeout(wait)?;
        let read = || {
            self.in_turn(caller, turn, false, move |tx| {
                let (node, card) = (tx.running_assignment(turn)?, &tx.find_card(id)?.card);
                if card.assignment_id == node.id { Ok(card.clone()) } else { Err(Fault::not_found("card")) }
            })
        };
        let mut changes = self.supervisor().topics.subscribe(PollTopic::Tree(turn.root));
        loop {
            let card = read().await?;
            let now = tokio::time::Instant::now();
            if !card.state.awaits_answer() || now >= until || !self.is_ready() {
                return Ok(card);
            }
            changes.changed_before(until.min(now + self.policy().limits.worker_lease.0 / 2)).await;
        }
    }

    pub async fn end(&self, caller: &Caller, turn: TurnId, end: End) -> Result<Ended> {
        self.in_turn(caller, turn, true, move |tx| Ok(tx.end_turn(turn, end)?)).await
    }
}

/// Runs a command, and stores its answer under the request's idempotency key in the same transaction.
pub(super) fn run_and_save_answer<T: serde::Serialize>(
    tx: &mut TreeTransaction,
    idempotency_key: &IdempotencyKey,
    command: impl FnOnce(&mut TreeTransaction) -> Result<T, Refusal>,
) -> Result<T> {
    let answer = command(tx)?;
    tx.draft.write(idempotency_key.save_answer(&answer));
    Ok(answer)
}
