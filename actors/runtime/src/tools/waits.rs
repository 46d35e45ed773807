//! The wait tools, which find waits across trees. Each wait's own tree decides how it ends.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard};
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    Refusal, ThreadId, TurnId,
    chain::Digest,
    runtime::{CancelWait, Empty, Origin, Wait, WaitState, WaitUntil},
};
use wardroom_store::WaitFilter;
use wardroom_tree::wait_request_digest;

use super::{ToolCaller, Tools, TurnToolCall};
use crate::{
    access::Caller,
    trees::{not_found_as, run_and_save_answer},
};

/// A model reads all of its conversation's waits at once.
const MAX_WAITS_PER_THREAD: usize = 32;
/// Bounds what one person's signal commits together. Each outsider has a count apart, so none can use up the person's.
const MAX_WAITS_PER_AUDIENCE: usize = 1024;

/// One audience sets one wait at a time, so that each is counted against all before it. Two audiences may share a lock.
pub(super) struct WaitLocks([Arc<Mutex<()>>; 256]);

impl Default for WaitLocks {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Arc::default()))
    }
}

impl WaitLocks {
    async fn lock(&self, origin: &Origin) -> OwnedMutexGuard<()> {
        let hash = Digest::of_parts(&[&origin.person, &origin.outsider()]);
        self.0[usize::from(hash.0[0])].clone().lock_owned().await
    }
}

fn wait_answer(wait: &Wait, duplicate: bool) -> Value {
    let next = match wait.state {
        WaitState::Open => "Finish this turn as usual. You get a new one in this conversation when the wait ends.",
        _ => "This wait has already ended, and started a turn of its own in this conversation.",
    };
    json!({ "ok": true, "wait": wait, "duplicate": duplicate, "next": next })
}

impl Tools {
    pub(super) async fn wait_until(
        &self,
        call: &TurnToolCall<'_>,
        ToolCaller { assignee, origin, .. }: &ToolCaller,
        args: WaitUntil,
    ) -> Result<Value> {
        let &TurnToolCall { caller, turn, .. } = call;
        let thread = assignee.thread_id;
        if let Some(wait) = self.inherited_wait(caller, turn, thread, &args).await? {
            return Ok(wait_answer(&wait, true));
        }
        // The guard is returned in the command's answer, so that it lasts until the commit even if the caller is
        // dropped.
        let guard = self.wait_locks.lock(origin).await;
        let capacity = if self.context.store().waits().find(WaitFilter::Thread(thread))?.len() >= MAX_WAITS_PER_THREAD {
            Err(format!("a conversation holds at most {MAX_WAITS_PER_THREAD} waits; cancel one first"))
        } else if self.context.store().waits().count(&origin.person, &origin.outsider())? >= MAX_WAITS_PER_AUDIENCE {
            Err(format!("one person's work holds at most {MAX_WAITS_PER_AUDIENCE} waits; go on without this one"))
        } else {
            Ok(())
        };
        let idempotency_key = call.idempotency_key.clone();
        let set = self.actors.in_turn(caller, turn, true, move |tx| {
            let answer = run_and_save_answer(tx, &idempotency_key, |tx| {
                let (wait, duplicate) = tx.set_wait(turn, args, capacity.map_err(Refusal::not_allowed))?;
                Ok(wait_answer(&wait, duplicate))
            })?;
            Ok((answer, guard))
        });
        Ok(set.await?.0)
    }

    /// The wait that an earlier attempt at this turn's work set in this thread by the same call, unless it was taken back.
    async fn inherited_wait(
        &self,
        caller: &Caller,
        turn: TurnId,
        thread: ThreadId,
        args: &WaitUntil,
    ) -> Result<Option<Wait>> {
        let request = wait_request_digest(args);
        for id in self.actors.in_turn(caller, turn, true, move |tx| Ok(tx.earlier_waits(turn, request)?)).await? {
            let wait = match self.actors.decide(id.root, move |tx| Ok(tx.wait(id.n).clone())).await {
                // Retention has deleted its tree.
                Err(Fault::Refused(Refusal::NotFound { .. })) => continue,
                wait => wait?,
            };
            if wait.thread_id == thread && matches!(wait.state, WaitState::Open | WaitState::Fired) {
                return Ok(Some(wait));
            }
        }
        Ok(None)
    }

    pub(super) async fn list_waits(&self, sender: &ToolCaller, _: Empty) -> Result<Value> {
        let thread = sender.assignee.thread_id;
        let mut waits = Vec::new();
        for id in self.context.store().waits().find(WaitFilter::Thread(thread))? {
            let read = self.actors.decide(id.root, move |tx| Ok(Some(tx.wait(id.n).clone())));
            waits.extend(read.await.or_else(Fault::skip_damaged)?);
        }
        waits.retain(|wait| wait.state == WaitState::Open);
        Ok(json!({ "ok": true, "waits": waits, "now": self.context.world().now() }))
    }

    pub(super) async fn cancel_wait(
        &self,
        &TurnToolCall { caller, turn, .. }: &TurnToolCall<'_>,
        sender: &ToolCaller,
        CancelWait { wait_id }: CancelWait,
    ) -> Result<Value> {
        let thread = sender.assignee.thread_id;
        self.actors.in_turn(caller, turn, true, move |tx| Ok(tx.may_wait(turn)?)).await?;
        let dropped =
            self.actors.decide(wait_id.root, move |tx| Ok(tx.drop_wait(wait_id, thread, WaitState::Cancelled)?));
        Ok(json!({ "ok": true, "wait": dropped.await.map_err(not_found_as("wait"))? }))
    }
}
