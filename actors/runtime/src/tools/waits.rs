//! The wait tools and signals: finding waits across trees. Each wait's own tree decides how it ends.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard};
use wardroom_admission::SupervisorAction;
use wardroom_core::{Fault, Result, outbox::OutboxMessage, text, write::Write};
use wardroom_schema::{
    Refusal, RootId, Text, ThreadId, TurnId, WaitId,
    chain::Digest,
    runtime::{CancelWait, Origin, Signalled, Wait, WaitState, WaitUntil},
};
use wardroom_tree::{check_signal, wait_request_digest};

use super::{Runtime, not_found_as, turns::run_and_save_answer};
use crate::access::{Caller, IdempotencyKey};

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

impl Runtime {
    pub(super) async fn wait_until(
        &self,
        caller: &Caller,
        turn: TurnId,
        (thread, origin): (ThreadId, &Origin),
        args: WaitUntil,
        idempotency_key: IdempotencyKey,
    ) -> Result<Value> {
        if let Some(wait) = self.inherited_wait(caller, turn, thread, &args).await? {
            return Ok(wait_answer(&wait, true));
        }
        // The guard is returned in the command's answer, so that it lasts until the commit even if the caller is
        // dropped.
        let guard = self.0.wait_locks.lock(origin).await;
        let capacity = if self.store().waits_in(thread)?.len() >= MAX_WAITS_PER_THREAD {
            Err(format!("a conversation holds at most {MAX_WAITS_PER_THREAD} waits; cancel one first"))
        } else if self.store().count_waits(&origin.person, &origin.outsider())? >= MAX_WAITS_PER_AUDIENCE {
            Err(format!("one person's work holds at most {MAX_WAITS_PER_AUDIENCE} waits; go on without this one"))
        } else {
            Ok(())
        };
        let set = self.in_turn(caller, turn, true, move |tx| {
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
        for id in self.in_turn(caller, turn, true, move |tx| Ok(tx.earlier_waits(turn, request)?)).await? {
            let wait = match self.decide(id.root, move |tx| Ok(tx.wait(id.n).clone())).await {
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

    pub(super) async fn list_waits(&self, thread: ThreadId) -> Result<Value> {
        let mut waits = Vec::new();
        for id in self.store().waits_in(thread)? {
            let read = self.decide(id.root, move |tx| Ok(Some(tx.wait(id.n).clone())));
            waits.extend(read.await.or_else(Fault::skip_damaged)?);
        }
        waits.retain(|wait| wait.state == WaitState::Open);
        Ok(json!({ "ok": true, "waits": waits, "now": self.world().now() }))
    }

    pub(super) async fn cancel_wait(
        &self,
        caller: &Caller,
        turn: TurnId,
        thread: ThreadId,
        CancelWait { wait_id }: CancelWait,
    ) -> Result<Value> {
        self.in_turn(caller, turn, true, move |tx| Ok(tx.may_wait(turn)?)).await?;
        let dropped = self.decide(wait_id.root, move |tx| Ok(tx.drop_wait(wait_id, thread, WaitState::Cancelled)?));
        Ok(json!({ "ok": true, "wait": dropped.await.map_err(not_found_as("wait"))? }))
    }

    /// A conversation that the person has stopped does not start again by itself.
    pub(super) async fn stop_waits(&self, thread: ThreadId) -> Result<()> {
        for id in self.store().waits_in(thread)? {
            let stopped = self.decide(id.root, move |tx| Ok(tx.drop_wait(id, thread, WaitState::Stopped)?));
            stopped.await.map(drop).or_else(Fault::skip_damaged)?;
        }
        Ok(())
    }

    /// Registers the open waits with the supervisor at boot, since their trees may publish nothing. Returns those
    /// trees.
    pub(super) fn arm_waits(&self) -> Result<BTreeSet<RootId>> {
        let waits = self.store().open_waits()?;
        for wait in &waits {
            self.supervisor().state().restore_wait(wait);
        }
        Ok(waits.into_iter().map(|wait| wait.id.root).collect())
    }

    /// Fires the caller's open waits on a signal. Their outbox rows are written in one commit, so a crash cannot skip
    /// some.
    pub async fn signal(
        &self,
        caller: &Caller,
        name: &str,
        data: Value,
        idempotency_key: IdempotencyKey,
    ) -> Result<Signalled> {
        if let Some(signalled) = idempotency_key.stored_answer()? {
            return Ok(signalled);
        }
        check_signal(name)?;
        text::check_json("a signal's body", &data, text::MAX_NOTE_BYTES)?;
        let data = Some(Text::from(data.to_string())).filter(|data| !matches!(&**data, "{}" | "null"));
        let origin = caller.origin()?;
        let (person, outsider) = ((!caller.is_operator()).then_some(&*origin.person), origin.outsider());
        let fired = self.store().waits_on_signal(name, person, origin.is_outside().then_some(&outsider))?;

        // These keys sort before those of roots, so the same pass over the outbox begins the roots that the waits
        // enqueue.
        let owe = |&wait_id: &WaitId| {
            OutboxMessage::Signal { wait_id, data: data.clone() }.to_write(self.world().id().to_string())
        };
        let mut writes: Vec<Write> = fired.iter().map(owe).collect();
        let signalled = Signalled { fired };
        writes.extend(idempotency_key.save_answer(&signalled));
        if writes.is_empty() {
            return Ok(signalled);
        }
        self.write_then(writes, |runtime| runtime.run_action(SupervisorAction::DeliverOutbox, None))
            .await
            .map(|()| signalled)
    }
}
