//! What a worker does within a turn. Each call renews the turn's lease.

mod claims;
mod engines;
mod steps;

pub use engines::{Checkpoint, ForkSource, StepBatch, StepsRecorded};
use tokio::time::Instant;
use wardroom_core::{
    Fault, Result,
    text::{MAX_RESULT_BYTES, check_size},
};
use wardroom_schema::{
    CardId, EffectId, Refusal, TurnId,
    runtime::{Card, Effect, EffectResult, End, Ended, NewCard, NewEffect, Progress, Steering},
};
use wardroom_tree::TreeTransaction;

use crate::{
    access::{Caller, IdempotencyKey},
    context::RuntimeContext,
    long_poll::poll_timeout,
    metrics::METRICS,
    supervisor::PollTopic,
    trees::{TreeActors, TreeReads, run_and_save_answer},
};

/// The service of workers and engines: claiming turns, and all that happens within one but its tools.
#[derive(Clone)]
pub struct Turns {
    context: RuntimeContext,
    actors: TreeActors,
    reads: TreeReads,
}

/// Adds what a command's steps used to the metrics.
fn add_to_metrics(tx: &TreeTransaction) {
    for usage in tx.draft.emitted().iter().filter_map(|logged| logged.event.change.usage()) {
        METRICS.record_usage(usage);
    }
}

impl Turns {
    pub(crate) fn new(actors: TreeActors) -> Self {
        Self { context: actors.context().clone(), reads: TreeReads::new(actors.clone()), actors }
    }

    pub async fn progress(&self, caller: &Caller, turn: TurnId, progress: Progress) -> Result<Steering> {
        let activity = progress.text.iter().chain(&progress.delta).any(|text| !text.is_empty());
        match (&progress.delta, progress.offset) {
            (Some(delta), _) => check_size("a delta", delta, MAX_RESULT_BYTES)?,
            (None, Some(_)) => return Err(Refusal::invalid("an offset needs a delta").into()),
            (None, None) => {}
        }
        let replies = self.actors.partial_replies().clone();
        let reported = self.actors.in_turn(caller, turn, activity, move |tx| {
            let steering = tx.report_progress(turn, &progress)?;
            if let Some(delta) = &progress.delta {
                replies.writer(tx, tx.policy, turn)?.write(progress.offset, delta);
            }
            Ok(steering)
        });
        reported.await
    }

    pub async fn begin_effect(
        &self,
        caller: &Caller,
        turn: TurnId,
        effect: NewEffect,
        idempotency_key: IdempotencyKey,
    ) -> Result<Effect> {
        let stored = idempotency_key.stored_answer()?;
        let begun = self.actors.in_turn(caller, turn, true, move |tx| {
            if let Some(begun) = stored {
                return Ok(Ok(tx.answer_repeated_begin(begun)?));
            }
            match tx.ask_approval(turn, &effect)? {
                Some(card) => Ok(Err(Refusal::NeedsApproval { card })),
                None => run_and_save_answer(tx, &idempotency_key, |tx| tx.begin_effect(turn, effect)).map(Ok),
            }
        });
        Ok(begun.await??)
    }

    pub async fn report_effect(
        &self,
        caller: &Caller,
        turn: TurnId,
        effect: EffectId,
        result: EffectResult,
    ) -> Result<Effect> {
        self.actors.in_turn(caller, turn, true, move |tx| Ok(tx.report_effect(turn, effect, result)?)).await
    }

    pub async fn raise_card(
        &self,
        caller: &Caller,
        turn: TurnId,
        card: NewCard,
        idempotency_key: IdempotencyKey,
    ) -> Result<Card> {
        let stored = idempotency_key.stored_answer()?;
        self.actors
            .in_turn(caller, turn, true, move |tx| {
                stored.map_or_else(|| run_and_save_answer(tx, &idempotency_key, |tx| tx.raise_in_turn(turn, card)), Ok)
            })
            .await
    }

    /// Waits for a card of this turn's assignment to be decided, renewing the lease meanwhile.
    pub async fn await_card(&self, caller: &Caller, turn: TurnId, id: CardId, wait: Option<f64>) -> Result<Card> {
        let until = Instant::now() + poll_timeout(wait)?;
        let read = || {
            self.actors.in_turn(caller, turn, false, move |tx| {
                let node = tx.running_assignment(turn)?;
                let card = &tx.find_card(id)?.card;
                if card.assignment_id == node.id { Ok(card.clone()) } else { Err(Fault::not_found("card")) }
            })
        };
        let mut changes = self.context.supervisor().subscribe(PollTopic::Tree(turn.root));
        loop {
            let card = read().await?;
            let now = Instant::now();
            if !card.state.awaits_answer() || now >= until || !self.context.is_ready() {
                return Ok(card);
            }
            changes.changed_before(until.min(now + self.context.policy().limits.worker_lease.0 / 2)).await;
        }
    }

    pub async fn end(&self, caller: &Caller, turn: TurnId, end: End) -> Result<Ended> {
        self.actors.in_turn(caller, turn, true, move |tx| Ok(tx.end_turn(turn, end)?)).await
    }

    /// A turn's token is derived and not stored, so only its tree knows that it has expired with its turn.
    pub async fn check_turn_token(&self, caller: &Caller) -> Result<()> {
        let &Caller::Turn(turn) = caller else { return Ok(()) };
        match self.actors.decide(turn.root, move |tx| Ok(tx.running_assignment(turn).map(drop)?)).await {
            Err(Fault::Refused(_)) => Err(Fault::Expired),
            checked => checked,
        }
    }
}
