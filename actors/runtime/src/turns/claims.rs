//! A worker's claim: waiting for admission, starting the turns, and taking them back if the worker has gone.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::oneshot;
use wardroom_core::{Fault, Result, policy::Engine};
use wardroom_schema::{
    AssignmentId, Body, BotId, Refusal, TurnId,
    runtime::{Claim, Claimed, Turn},
};
use wardroom_tree::{Tree, TreeTransaction, TurnDispatch};

use super::Turns;
use crate::{
    access::{Caller, IdempotencyKey},
    long_poll::poll_timeout,
    metrics::METRICS,
    shell::read_state,
    supervisor::{Claimant, Handover},
};

/// One claim takes at most this many turns, whatever it asks for.
const MAX_CLAIMED_TURNS: usize = 256;
/// How often a claim that waits for room on the disk looks again.
const FULL_DISK_RECHECK_INTERVAL: Duration = Duration::from_millis(250);

enum StartAttempt {
    Decided(Option<Box<Turn>>),
    /// The turn continues one whose inputs must be read from the tree as it was after this event.
    NeedsPast(u32),
}

impl Turns {
    pub async fn claim(
        &self,
        caller: &Caller,
        Claim { mut bots, max, wait, steps }: Claim,
        idempotency_key: IdempotencyKey,
    ) -> Result<Claimed> {
        let until = self.context.world().monotonic() + poll_timeout(wait)?;
        let max_turns = max.unwrap_or(1).min(MAX_CLAIMED_TURNS);
        bots.sort();
        bots.dedup();
        if bots.is_empty() || max_turns == 0 {
            return Err(Refusal::invalid("a claim names at least one bot, and takes at least one turn").into());
        }
        let stored = idempotency_key.stored_answer_parts::<Option<Turn>>()?;
        let mut turns: Vec<Turn> = stored.iter().flatten().cloned().collect();
        while stored.is_empty() && turns.is_empty() {
            // A turn's result needs room, so queued work stays queued while the disk is full.
            if self.context.is_disk_full() {
                self.check_claim(caller, &bots)?;
                let left = until.saturating_sub(self.context.world().monotonic());
                if left.is_zero() {
                    break;
                }
                tokio::time::sleep(left.min(FULL_DISK_RECHECK_INTERVAL)).await;
                continue;
            }
            let (answer, answered) = oneshot::channel();
            let claimant = Claimant {
                worker: caller.token_id(),
                records_steps: steps == Some(true),
                idempotency_key: idempotency_key.clone(),
                answer,
            };
            let check = || self.check_claim(caller, &bots);
            let waiting = self.context.supervisor().add_claim(claimant, bots.clone(), max_turns, until, check)?;
            // A claim is dropped unanswered by a shutdown or a reload, and the check above then says which.
            let Ok(handover) = self.context.tokens().unless_revoked(caller.token_id(), answered).await? else {
                continue;
            };
            drop(waiting);
            let mut handover = handover?;
            if handover.timed_out {
                self.context.journal().write(idempotency_key.save_answer(&None::<Turn>).into_iter().collect()).await?;
                break;
            }
            if handover.turns.len() > 1 {
                let damaged = self.find_damaged(&handover.turns).await?;
                handover.turns.retain(|turn| !damaged.contains(&turn.id));
            }
            turns = std::mem::take(&mut handover.turns);
        }
        for turn in &mut turns {
            turn.token = self.context.tokens().for_turn(turn.id);
        }
        Ok(Claimed { turns })
    }

    /// The turns whose long texts cannot be read. One of those would break off the answer, and with it the other turns.
    async fn find_damaged(&self, turns: &[Turn]) -> Result<Vec<TurnId>> {
        let mut damaged = Vec::new();
        for turn in turns {
            let briefs = turn.settled.iter().chain(&turn.asked).map(|record| &record.brief).chain([&turn.brief]);
            let briefs = briefs.chain(turn.attachments.iter().map(|attachment| &attachment.data));
            let briefs =
                briefs.filter_map(|brief| if let Body::Stored(reference) = brief { Some(reference) } else { None });
            for reference in briefs.chain(turn.envelope.quoted_bodies()).cloned().collect::<Vec<_>>() {
                match self.context.long_texts().check(reference).await {
                    Ok(()) => {}
                    Err(fault) if fault.is_retryable() => return Err(fault),
                    Err(_) => damaged.push(turn.id),
                }
            }
        }
        Ok(damaged)
    }

    fn check_claim(&self, caller: &Caller, bots: &[BotId]) -> Result<()> {
        let policy = self.context.policy();
        if !self.context.is_ready() {
            return Err(Fault::Unavailable);
        }
        self.context.tokens().time_left(caller.token_id())?;
        for bot in bots {
            let built_in = policy.bot(bot)?.engine != Engine::Worker;
            if built_in != (*caller == Caller::Engines) {
                let why = format!("{bot}'s turns belong to another engine; a worker's bot has engine = \"worker\"");
                return Err(Refusal::not_allowed(why).into());
            }
            if !built_in && !caller.works_for(bot) {
                return Err(Refusal::not_allowed(format!(
                    "this token may not take {bot}'s turns; issue one whose bots name it"
                ))
                .into());
            }
        }
        Ok(())
    }

    pub(crate) async fn dispatch(&self, admitted: Vec<AssignmentId>, claimant: Option<Claimant>) {
        let claimant = claimant.filter(|claimant| !claimant.answer.is_closed());
        let timed_out = admitted.is_empty();
        let starts = admitted.into_iter().zip(0..).map(|(id, part)| {
            let started = claimant.as_ref().map(|claimant| self.start_turn(id, claimant, part));
            async move {
                let started = if let Some(started) = started { started.await } else { Ok(None) };
                let lasting_fault = started.as_ref().err().filter(|fault| !fault.is_retryable());
                if let Some(fault) = lasting_fault {
                    tracing::error!(%id, %fault, "this assignment cannot be started, and leaves the queue until a restart");
                }
                self.context.supervisor().finish_dispatch(id, lasting_fault.is_some());
                started
            }
        });
        let started = join_all(starts).await;
        let Some(Claimant { idempotency_key, answer, .. }) = claimant else { return };
        let fault =
            started.iter().filter_map(|started| started.as_ref().err()).find(|fault| fault.is_retryable()).cloned();
        let turns: Vec<_> = started.into_iter().flatten().flatten().collect();
        let handover = match fault {
            Some(fault) if turns.is_empty() => Err(fault),
            _ => Ok(Handover { turns, timed_out, take_back: (!idempotency_key.is_keyed()).then(|| self.take_back()) }),
        };
        answer.send(handover).ok();
    }

    /// Returns a turn to the queue in the background, for a claim whose caller has gone.
    fn take_back(&self) -> Box<dyn Fn(TurnId) + Send> {
        let actors = self.actors.clone();
        Box::new(move |turn| {
            let owned = actors.clone();
            let returned = async move { owned.retry_until_committed(turn.root, move |tx| tx.return_turn(turn)).await };
            actors.context().arbiter().spawn(returned);
        })
    }

    /// Sends its command at once, so that turns start in the order of their admission.
    fn start_turn(
        &self,
        id: AssignmentId,
        claimant: &Claimant,
        part: u32,
    ) -> impl Future<Output = Result<Option<Turn>>> {
        let attempt = self.try_start(id, claimant, part, None);
        async move {
            let mut attempt = attempt.await?;
            loop {
                match attempt {
                    StartAttempt::Decided(turn) => return Ok(turn.map(|turn| *turn)),
                    StartAttempt::NeedsPast(seq) => {
                        let past = self.context.past_threads().run(move |store| read_state(store, id.root, Some(seq)));
                        attempt = self.try_start(id, claimant, part, Some(Box::new(past.await?.state))).await?;
                    }
                }
            }
        }
    }

    fn try_start(
        &self,
        id: AssignmentId,
        claimant: &Claimant,
        part: u32,
        past: Option<Box<Tree>>,
    ) -> impl Future<Output = Result<StartAttempt>> + use<> {
        let reads = self.reads.clone();
        let (worker, records_steps, idempotency_key) =
            (claimant.worker, claimant.records_steps, claimant.idempotency_key.clone());
        self.actors.decide(id.root, move |tx: &mut TreeTransaction| {
            if let Some(seq) = tx.inputs_seq(id.n).filter(|_| past.is_none()) {
                return Ok(StartAttempt::NeedsPast(seq));
            }
            let node = tx.node(id.n);
            let may_have_state = node.executions > 0 || node.work.retry_of.is_some();
            let state = if may_have_state { reads.context.store().trees().worker_state(id)? } else { None };
            let state = state.and_then(|state| serde_json::from_str(&state).ok()).unwrap_or_default();
            let mut questions = reads.questions_for(tx, id.n)?;
            // A child's question comes to its own requester as `asked`, and only once.
            questions.retain(|card| !tx.find(card.assignment_id).is_ok_and(|child| child.parent() == Some(id.n)));
            let waited = tx.draft.now().since(tx.node(id.n).since);
            let records_steps = records_steps || tx.policy.is_model_bot(&tx.node(id.n).work.assignee.bot);
            let turn = tx.start_turn(id.n, TurnDispatch { worker, state, records_steps, questions, past });
            if turn.is_some() {
                METRICS.admission_wait.observe(waited.as_secs_f64());
            }
            tx.draft.write(turn.as_ref().and_then(|turn| idempotency_key.save_answer_part(part, turn)));
            Ok(StartAttempt::Decided(turn.map(Box::new)))
        })
    }
}
