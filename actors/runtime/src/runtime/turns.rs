//! What a worker does within a turn. Each call renews the turn's lease.

use wardroom_core::{Fault, Result};
use wardroom_schema::{
    CardId, EffectId, Refusal, TurnId,
    runtime::{Card, Effect, EffectResult, End, Ended, NewCard, NewEffect, Progress, Steering},
};
use wardroom_tree::Rules;

use super::{Runtime, missing, patience};
use crate::{
    access::{Caller, Once},
    supervisor::Topic,
};

impl Runtime {
    /// Runs a command for the holder of a turn's token, for the worker that claimed it, or for the operator.
    pub(super) async fn in_turn<T, F>(&self, caller: &Caller, turn: TurnId, activity: bool, command: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut Rules) -> Result<T> + Send + 'static,
    {
        let (caller, runtime) = (caller.clone(), self.clone());
        let result = self.decide(turn.root, move |rules| {
            let found = rules.find_turn(turn)?;
            let bot = &rules.node(found.node).work.assignee.bot;
            if !(caller == Caller::Turn(turn)
                || caller.is_operator()
                || runtime.tokens().is_same_worker(&caller, found.worker, bot)?)
            {
                return Err(Fault::not_found("turn"));
            }
            runtime.hub().board().renew(turn, activity, runtime.world().monotonic());
            command(rules)
        });
        result.await.map_err(missing("turn"))
    }

    pub async fn progress(&self, caller: &Caller, turn: TurnId, progress: Progress) -> Result<Steering> {
        let activity = progress.text.as_ref().is_some_and(|text| !text.is_empty());
        self.in_turn(caller, turn, activity, move |rules| Ok(rules.progress(turn, &progress)?)).await
    }

    pub async fn begin_effect(&self, caller: &Caller, turn: TurnId, effect: NewEffect, once: Once) -> Result<Effect> {
        let kept = once.kept()?;
        self.in_turn(caller, turn, true, move |rules| match kept {
            Some(begun) => Ok(rules.repeat_effect(begun)?),
            None => keeping(rules, &once, |rules| rules.begin_effect(turn, effect)),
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
        self.in_turn(caller, turn, true, move |rules| Ok(rules.report_effect(turn, effect, result)?)).await
    }

    pub async fn raise_card(&self, caller: &Caller, turn: TurnId, card: NewCard, once: Once) -> Result<Card> {
        let kept = once.kept()?;
        self.in_turn(caller, turn, true, move |rules| {
            kept.map_or_else(|| keeping(rules, &once, |rules| rules.raise_in_turn(turn, card)), Ok)
        })
        .await
    }

    /// Waits for a card of this turn's assignment to be decided, renewing the lease meanwhile.
    pub async fn await_card(&self, caller: &Caller, turn: TurnId, id: CardId, wait: Option<f64>) -> Result<Card> {
        let until = tokio::time::Instant::now() + patience(wait)?;
        let read = || {
            self.in_turn(caller, turn, false, move |rules| {
                let (node, card) = (rules.running(turn)?, &rules.find_card(id)?.card);
                if card.assignment_id == node.id { Ok(card.clone()) } else { Err(Fault::not_found("card")) }
            })
        };
        let mut changes = self.hub().topics.subscribe(Topic::Tree(turn.root));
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
        self.in_turn(caller, turn, true, move |rules| Ok(rules.end(turn, end)?)).await
    }
}

/// Runs a command, and stores its answer under the request's idempotency key in the same transaction.
pub(super) fn keeping<T: serde::Serialize>(
    rules: &mut Rules,
    once: &Once,
    command: impl FnOnce(&mut Rules) -> Result<T, Refusal>,
) -> Result<T> {
    let answer = command(rules)?;
    rules.draft.write(once.keep(&answer));
    Ok(answer)
}
