//! Trying failed work again. Each assignment is retried once, so attempts form a line and each knows what all before it did.

use std::collections::BTreeSet;

use serde_json::Value;
use tokio::sync::OwnedMutexGuard;
use wardroom_core::{Fault, Result, outbox::NewRoot, write::Write};
use wardroom_schema::{
    AssignmentId, Refusal, ThreadId, TurnId,
    actions::AssignmentActions,
    runtime::{Accepted, Attempt, Delivery, Mode, Origin, Requester, Retry, Via},
};
use wardroom_tree::first_event;

use super::{Trees, receipts, run_and_save_answer};
use crate::{
    access::{Caller, IdempotencyKey},
    actions::availability,
};

impl Trees {
    /// Tries failed work again as a new tree in the same thread. The failed record stays as it is.
    pub async fn retry(
        &self,
        caller: &Caller,
        id: AssignmentId,
        retry: Retry,
        idempotency_key: IdempotencyKey,
    ) -> Result<Accepted> {
        if let Some(accepted) = idempotency_key.stored_answer()? {
            return Ok(accepted);
        }
        let root = self.root_for_retry(caller, id).await?;
        let root_id = self.actors.new_root_id();
        let guard = self.lock_retry(id).await?;
        let attempt = Attempt { repeat_effects: retry.repeat_effects == Some(true), ..self.all_attempts(id).await? };
        let root = NewRoot { retry_of: Some(attempt), ..root };
        let state = self.context.store().trees().worker_state(id)?;
        let accepted =
            Accepted { id: root_id.assignment(), thread_id: root.assignee.thread_id, delivery: Delivery::Work };
        let begun = self.actors.create(first_event(root.clone(), root_id, &self.context.policy()), move |tx| {
            let accepted = run_and_save_answer(tx, &idempotency_key, |tx| root.check(tx.policy).map(|()| accepted))?;
            tx.draft.write(move_worker_state(state, id, accepted.id));
            Ok((accepted, guard))
        });
        Ok(begun.await?.0)
    }

    /// Whether `retry` would be accepted now, and which assignment has retried `id`.
    pub async fn assignment_actions(&self, caller: &Caller, id: AssignmentId) -> Result<AssignmentActions> {
        self.actors.decide_as_owner(caller, id, |_| Ok(())).await?;
        let retried_by = self.context.store().trees().retried_by(id)?;
        let check = async {
            let root = self.root_for_retry(caller, id).await?;
            if let Some(by) = retried_by {
                return Err(Refusal::AlreadyRetried { by }.into());
            }
            self.all_attempts(id).await?;
            Ok(root.check(&self.context.policy())?)
        };
        Ok(AssignmentActions { retry: availability(check.await)?, retried_by })
    }

    /// The root that would try `id` again, if its caller may retry work of that kind.
    async fn root_for_retry(&self, caller: &Caller, id: AssignmentId) -> Result<NewRoot> {
        let (token, by_customer) = (caller.token_id(), caller.is_customer());
        let root = self.actors.decide_as_owner(caller, id, move |tx| {
            tx.check_retryable(id.n)?;
            let work = tx.node(id.n).work.clone();
            if let Requester::Unit { unit_id, .. } = work.requester {
                return Err(Refusal::invalid(format!("this is a run of {unit_id}; recover that unit instead")).into());
            }
            if !work.takes_turns() {
                return Err(Refusal::invalid(
                    "a job's root runs nothing itself; retry the assignment under it that failed",
                )
                .into());
            }
            let requester = match work.requester {
                Requester::ExternalRuntime { name } => Requester::Outside { via: Via::Api, name },
                requester => requester,
            };
            let origin = Origin { token_id: token, customer: tx.origin.customer || by_customer, ..tx.origin.clone() };
            let mode = if work.mode == Mode::Consult { Mode::Consult } else { Mode::Work };
            let root = NewRoot::new(origin, requester, work.assignee, tx.draft.read(&work.brief));
            Ok(NewRoot {
                mode,
                done_when: work.done_when,
                model: work.model.filter(|_| work.fork.is_some()),
                fork: work.fork,
                extras: work.extras.and_then(|extras| extras.for_another_attempt()),
                metadata: tx.node(0).work.metadata.clone(),
                ..root
            })
        });
        let root = root.await?;
        caller.check_may_address(&root.assignee.bot)?;
        if !caller.is_operator() {
            self.context.supervisor().check_live_work(&root.origin)?;
        }
        Ok(root)
    }

    /// A Chief has a thread's latest work done again, as a child of its own turn.
    pub(crate) async fn retry_thread(
        &self,
        caller: &Caller,
        turn: TurnId,
        origin: Origin,
        thread: ThreadId,
        idempotency_key: IdempotencyKey,
    ) -> Result<Value> {
        self.context.check_storage(&origin.person)?;
        let id = self.context.store().threads().assignments(thread, None, 1)?.pop().ok_or(Refusal::UnknownThread)?;
        let failed = self.actors.decide(id.root, move |tx| {
            if !tx.origin.has_same_audience(&origin) {
                return Err(Refusal::UnknownThread.into());
            }
            tx.check_retryable(id.n)?;
            // The result goes to the Chief, so the caller's schema and tools do not apply.
            let attachments = tx.node(id.n).work.extras.iter().flat_map(|extras| extras.attachments.clone());
            Ok((tx.record(id.n), attachments.collect()))
        });
        let (failed, attachments) = failed.await?;
        let guard = self.lock_retry(id).await?;
        let attempt = self.all_attempts(id).await?;
        let state = self.context.store().trees().worker_state(id)?;
        let retried = self.actors.in_turn(caller, turn, true, move |tx| {
            let answer = run_and_save_answer(tx, &idempotency_key, |tx| {
                let receipt = tx.retry_as_child(turn, &failed, attachments, attempt)?;
                tx.draft.write(move_worker_state(state, id, receipt.id));
                Ok(receipts(&[receipt]))
            })?;
            Ok((answer, guard))
        });
        Ok(retried.await?.0)
    }

    /// What was done by `id`, and by every attempt at it, at a part of it or at the work that it is part of.
    ///
    /// Refuses the retry if any of those attempts is still running, since it may yet act.
    async fn all_attempts(&self, id: AssignmentId) -> Result<Attempt> {
        // An ancestor may be the one asking for the retry, so it does not block it.
        let ancestors =
            self.actors.decide(id.root, move |tx| Ok(tx.self_and_ancestors(id.n).map(|node| node.id).collect()));
        let mut seen: BTreeSet<_> = ancestors.await?;
        let (mut all, mut unvisited) = (Attempt::at(id), vec![id]);
        while let Some(next) = unvisited.pop() {
            let trace = match self.actors.decide(next.root, move |tx| Ok(tx.attempt_trace(next.n))).await {
                // Retention has deleted this attempt. Its retry was told what it had done.
                Err(Fault::Refused(Refusal::NotFound { .. })) if next != id => continue,
                trace => trace?,
            };
            if let Some(live) = trace.live {
                return Err(Refusal::StillUnderWay { id: live }.into());
            }
            all.merge(&trace.attempt);
            if next == id {
                all.told = trace.attempt.told;
            }
            let mut related = trace.retry_of;
            for failed in trace.failed {
                related.extend(self.context.store().trees().retried_by(failed)?);
            }
            unvisited.extend(related.into_iter().filter(|&related| seen.insert(related)));
        }
        Ok(all)
    }

    /// Takes the retry lock, and refuses if `id` was already retried. Callers return the guard in the command's answer,
    /// so that it lasts until the commit even if they are dropped.
    async fn lock_retry(&self, id: AssignmentId) -> Result<OwnedMutexGuard<()>> {
        let guard = self.retry_lock.clone().lock_owned().await;
        self.context.store().trees().retried_by(id)?.map_or(Ok(guard), |by| Err(Refusal::AlreadyRetried { by }.into()))
    }
}

/// The writes that move a worker's saved state to the new attempt.
fn move_worker_state(state: Option<String>, from: AssignmentId, to: AssignmentId) -> Vec<Write> {
    match state {
        Some(_) => vec![Write::SetWorkerState { id: from, state: None }, Write::SetWorkerState { id: to, state }],
        None => Vec::new(),
    }
}
