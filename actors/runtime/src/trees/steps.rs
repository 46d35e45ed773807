//! Reading steps, and forking from one.

use wardroom_core::{Fault, Result, steps::read_step};
use wardroom_schema::{
    Refusal, RootId, StepId,
    runtime::{Forked, NewFork, StepContent, StepPage, StepQuery, WholeStep},
};
use wardroom_tree::first_event;

use super::{TreeReads, Trees, not_found_as, run_and_save_answer};
use crate::{
    access::{Caller, IdempotencyKey},
    paging::page_size,
};

impl TreeReads {
    pub async fn steps(&self, caller: &Caller, root: RootId, query: StepQuery) -> Result<StepPage> {
        let size = page_size(query.limit, 1000, 1000)? as usize;
        let read = self.actors.decide_as_owner(caller, root.assignment(), move |tx| {
            let after = query.after.map(|id| tx.find_step(id)).transpose()?;
            Ok(tx.step_page(after.map_or(0, |record| record.step.id.n), size))
        });
        read.await
    }

    /// A step, with its content if the caller may see that.
    pub async fn step(&self, caller: &Caller, id: StepId) -> Result<WholeStep> {
        let caller = caller.clone();
        let found = self.actors.decide(id.root, move |tx| {
            let record = tx.find_step(id).ok().filter(|_| caller.owns(&tx.origin)).ok_or(Fault::not_found("step"))?;
            let bot = &tx.node(record.step.assignment_id.n).work.assignee.bot;
            let may_read = caller.is_operator() || tx.policy.shows_to_owner(bot, record.step.kind);
            Ok((record.clone(), may_read, tx.previous_model_step(record)))
        });
        let (record, may_read, previous_id) = found.await.map_err(not_found_as("step"))?;
        if !may_read {
            return Ok(WholeStep { step: record.step, content: StepContent { withheld: true, ..Default::default() } });
        }
        let read = self.context.long_texts().threads().run(move |store| {
            let mut content = read_step(store.bodies(), &record)?;
            content.previous_id = content.previous_id.or(previous_id);
            Ok(WholeStep { step: record.step, content })
        });
        read.await
    }
}

impl Trees {
    /// Begins a root that starts from the history before a step. Its source is only read.
    pub async fn fork(&self, caller: &Caller, step: StepId, fork: NewFork, key: IdempotencyKey) -> Result<Forked> {
        if !caller.is_operator() {
            return Err(Refusal::not_allowed("only the operator forks a step").into());
        }
        if let Some(forked) = key.stored_answer()? {
            return Ok(forked);
        }
        let (id, token) = (self.actors.new_root_id(), caller.token_id());
        let context = self.context.clone();
        let root = self.actors.decide(step.root, move |tx| {
            context.check_not_erased(&tx.origin.person, None)?;
            Ok(tx.fork_root(step, fork, id, token)?)
        });
        let root = root.await.map_err(not_found_as("step"))?;
        let begun = self.actors.create(first_event(root.clone(), id, &self.context.policy()), move |tx| {
            run_and_save_answer(tx, &key, |tx| root.check(tx.policy).map(|()| Forked { id }))
        });
        begun.await
    }
}
