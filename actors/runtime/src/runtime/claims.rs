//! A worker's claim: waiting for admission, starting the turns, and taking them back if the worker has gone.

use futures_util::future::join_all;
use tokio::sync::oneshot;
use wardroom_core::{Fault, Result, lock, policy::Engine};
use wardroom_schema::{
    AssignmentId, BotId, Refusal, TokenId,
    runtime::{Claim, Claimed, Turn},
};
use wardroom_tree::{Dispatch, Rules};

use super::{Runtime, patience};
use crate::{
    access::{Caller, Once},
    metrics::METRICS,
    supervisor::{Claimant, Hub},
};

/// One claim takes at most this many turns, whatever it asks for.
const MOST_CLAIMED: usize = 256;

/// Started turns being handed to a claim. Turns that are dropped before they arrive are taken back.
pub struct Handover {
    turns: Vec<Turn>,
    /// Nothing was admitted in the time that the claim would wait.
    timed_out: bool,
    /// `None` under an idempotency key, whose repeat will collect the turns.
    runtime: Option<Runtime>,
}

impl Drop for Handover {
    fn drop(&mut self) {
        let Some(runtime) = &self.runtime else { return };
        for Turn { id, .. } in self.turns.drain(..) {
            let taker = runtime.clone();
            runtime.arbiter().spawn(async move { taker.persist(id.root, move |rules| rules.take_back(id)).await });
        }
    }
}

/// Withdraws a claim when its request is dropped.
struct Waiting<'a>(&'a Hub, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut claimants = lock(&self.0.claimants);
        claimants.remove(&self.1);
        self.0.board().withdraw(self.1);
    }
}

impl Runtime {
    pub async fn claim(&self, caller: &Caller, Claim { mut bots, max, wait }: Claim, once: Once) -> Result<Claimed> {
        let until = self.world().monotonic() + patience(wait)?;
        let most = max.unwrap_or(1).min(MOST_CLAIMED);
        bots.sort();
        bots.dedup();
        if bots.is_empty() || most == 0 {
            return Err(Refusal::invalid("a claim names at least one bot, and takes at least one turn").into());
        }
        let kept = once.kept_parts::<Option<Turn>>()?;
        let mut turns: Vec<Turn> = kept.iter().flatten().cloned().collect();
        while kept.is_empty() && turns.is_empty() {
            let (answer, answered) = oneshot::channel();
            let waiting = {
                let mut claimants = lock(&self.hub().claimants);
                self.check_claim(caller, &bots)?;
                let id = self.hub().board().claim(bots.clone(), most, until, self.world().now());
                claimants.insert(id, Claimant { worker: caller.token_id(), once: once.clone(), answer });
                Waiting(self.hub(), id)
            };
            self.hub().poke();
            // A claim is dropped unanswered by a shutdown or a reload, and the check above then says which.
            let Ok(handover) = self.unless_revoked(caller.token_id(), answered).await? else { continue };
            drop(waiting);
            let mut handover = handover?;
            if handover.timed_out {
                self.journal().write(once.keep(&None::<Turn>).into_iter().collect()).await?;
                break;
            }
            turns = std::mem::take(&mut handover.turns);
        }
        for turn in &mut turns {
            turn.token = self.tokens().for_turn(turn.id);
        }
        Ok(Claimed { turns })
    }

    fn check_claim(&self, caller: &Caller, bots: &[BotId]) -> Result<()> {
        let policy = self.policy();
        if !self.is_ready() {
            return Err(Fault::Unavailable);
        }
        self.tokens().time_left(caller.token_id())?;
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

    pub(super) async fn dispatch(&self, admitted: Vec<AssignmentId>, claimant: Option<Claimant>) {
        let claimant = claimant.filter(|claimant| !claimant.answer.is_closed());
        let timed_out = admitted.is_empty();
        let starts = admitted.into_iter().zip(0..).map(|(id, part)| {
            let started = claimant.as_ref().map(|claimant| self.start(id, claimant.worker, claimant.once.clone(), part));
            async move {
                let started = if let Some(started) = started { started.await } else { Ok(None) };
                let policy = self.policy();
                let mut board = self.hub().board();
                if let Some(fault) = started.as_ref().err().filter(|fault| !fault.is_passing()) {
                    tracing::error!(%id, %fault, "this assignment cannot be started, and leaves the queue until a restart");
                    board.forget(id);
                }
                board.dispatched(id, self.world().monotonic(), &policy);
                self.hub().poke();
                started
            }
        });
        let started = join_all(starts).await;
        let Some(Claimant { once, answer, .. }) = claimant else { return };
        let fault =
            started.iter().filter_map(|started| started.as_ref().err()).find(|fault| fault.is_passing()).cloned();
        let turns: Vec<_> = started.into_iter().flatten().flatten().collect();
        let handover = match fault {
            Some(fault) if turns.is_empty() => Err(fault),
            _ => Ok(Handover { turns, timed_out, runtime: (!once.is_keyed()).then(|| self.clone()) }),
        };
        answer.send(handover).ok();
    }

    fn start(
        &self,
        id: AssignmentId,
        worker: Option<TokenId>,
        once: Once,
        part: u32,
    ) -> impl Future<Output = Result<Option<Turn>>> + use<> {
        let runtime = self.clone();
        self.decide(id.root, move |rules: &mut Rules| {
            let node = rules.node(id.n);
            let may_have_state = node.executions > 0 || node.work.retry_of.is_some();
            let state = if may_have_state { runtime.store().worker_state(id)? } else { None };
            let state = state.and_then(|state| serde_json::from_str(&state).ok()).unwrap_or_default();
            let mut questions = runtime.questions_for(rules, id.n)?;
            // A child's question comes to its own requester as `asked`, and only once.
            questions.retain(|card| !rules.find(card.assignment_id).is_ok_and(|asker| asker.parent() == Some(id.n)));
            let waited = rules.draft.now().since(rules.node(id.n).since);
            let turn = rules.start(id.n, Dispatch { worker, state, questions });
            if turn.is_some() {
                METRICS.admission_wait.observe(waited.as_secs_f64());
            }
            rules.draft.write(turn.as_ref().and_then(|turn| once.keep_part(part, turn)));
            Ok(turn)
        })
    }
}
