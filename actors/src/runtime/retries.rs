//! Trying failed work again. Each assignment is retried once, so attempts form a line and each knows what all before it did.

use serde_json::Value;
use tokio::sync::OwnedMutexGuard;
use wardroom_schema::{
    AssignmentId, Refusal, ThreadId, TurnId,
    runtime::{Accepted, Delivery, Mode, Origin, Requester, Via},
};

use super::{Runtime, tools::receipts, turns::keeping};
use crate::{
    Result,
    access::{Caller, Once},
    root::{NewRoot, Rules, Surroundings},
};

impl Runtime {
    /// Tries failed work again as a new tree in the same thread. The failed record stays as it is.
    pub async fn retry(&self, caller: &Caller, id: AssignmentId, once: Once) -> Result<Accepted> {
        if let Some(accepted) = once.kept()? {
            return Ok(accepted);
        }
        let token = caller.token_id();
        let root = self.decide_own(caller, id, move |rules| {
            let (attempt, work) = (rules.attempt(id.n)?, rules.node(id.n).work.clone());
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
            let origin = Origin { token_id: token, ..rules.origin.clone() };
            let mode = if work.mode == Mode::Consult { Mode::Consult } else { Mode::Work };
            let root = NewRoot::new(origin, requester, work.assignee, work.brief);
            Ok(NewRoot { mode, done_when: work.done_when, retry_of: Some(attempt), ..root })
        });
        let (root, retry) = (root.await?, self.fresh_root());
        let alone = self.sole_retry(id).await?;
        let accepted =
            Accepted { id: retry.assignment(), thread_id: root.assignee.thread_id, delivery: Delivery::Work };
        let begun = self.create(root.clone().first_event(retry, &self.policy()), move |rules| {
            Ok((keeping(rules, &once, |rules| root.check(rules.policy).map(|()| accepted))?, alone))
        });
        Ok(begun.await?.0)
    }

    /// A Chief has a thread's latest work done again, as a child of its own turn.
    pub(super) async fn retry_thread(
        &self,
        caller: &Caller,
        turn: TurnId,
        origin: Origin,
        thread: ThreadId,
        once: Once,
    ) -> Result<Value> {
        let id = self.store().thread_assignments(thread, None, 1)?.pop().ok_or(Refusal::UnknownThread)?;
        let failed = self.decide(id.root, move |rules| {
            if !rules.origin.mixes_with(&origin) {
                return Err(Refusal::UnknownThread.into());
            }
            Ok((rules.record(id.n), rules.attempt(id.n)?))
        });
        let (failed, attempt) = failed.await?;
        let alone = self.sole_retry(id).await?;
        let retried = self.in_turn(caller, turn, true, move |rules| {
            let retry =
                |rules: &mut Rules| rules.retry_as_child(turn, &failed, attempt).map(|receipt| receipts(&[receipt]));
            Ok((keeping(rules, &once, retry)?, alone))
        });
        Ok(retried.await?.0)
    }

    /// The guard travels in the command's answer, so that it lasts until the commit even if the caller goes.
    async fn sole_retry(&self, id: AssignmentId) -> Result<OwnedMutexGuard<()>> {
        let alone = self.0.retrying.clone().lock_owned().await;
        self.store().retried_by(id)?.map_or(Ok(alone), |by| Err(Refusal::AlreadyRetried { by }.into()))
    }
}
