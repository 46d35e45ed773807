//! Reading work as it stands, through its tree's actor. No read writes anything.

use tokio::time::Instant;
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, CardId, RootId,
    runtime::{BotList, BotLoad, Card, Record, Status, TreeView, WaitingOn},
    token::TokenKind,
};
use wardroom_tree::TreeTransaction;

use super::{TreeActors, not_found_as};
use crate::{access::Caller, context::RuntimeContext, long_poll::poll_deadline, supervisor::PollTopic};

/// The service that reads trees, threads, cards and effects.
#[derive(Clone)]
pub struct TreeReads {
    pub(crate) context: RuntimeContext,
    pub(crate) actors: TreeActors,
}

impl TreeReads {
    pub(crate) fn new(actors: TreeActors) -> Self {
        Self { context: actors.context().clone(), actors }
    }

    /// The record, once it is terminal or `needs_input`, or once `wait` seconds have passed.
    pub async fn assignment(&self, caller: &Caller, id: AssignmentId, wait: Option<f64>) -> Result<Record> {
        let until = poll_deadline(wait)?;
        let outsider = caller.kind() == TokenKind::Runtime;
        let record = move |tree: &TreeTransaction| {
            if outsider { tree.record_under_policy(tree.policy, id.n) } else { tree.record(id.n) }
        };
        let mut changes = self.context.supervisor().subscribe(PollTopic::Assignment(id));
        while Instant::now() < until {
            let record = self.actors.decide_as_owner(caller, id, move |tx| Ok(record(tx))).await?;
            if record.status.is_terminal() || record.status == Status::NeedsInput {
                return Ok(record);
            }
            if !changes.changed_before(until).await {
                break;
            }
        }
        let mut record = self.actors.decide_as_owner(caller, id, move |tx| Ok(record(tx))).await?;
        self.show_hold_ups(std::slice::from_mut(&mut record));
        Ok(record)
    }

    /// The whole tree as it stands.
    pub async fn tree(&self, caller: &Caller, root: RootId) -> Result<TreeView> {
        let outsider = caller.kind() == TokenKind::Runtime;
        let read = self.actors.decide_as_owner(caller, root.assignment(), move |tx| {
            Ok(if outsider { tx.view_under_policy(tx.policy) } else { tx.view() })
        });
        let mut view = read.await?;
        self.show_hold_ups(&mut view.assignments);
        Ok(view)
    }

    /// Gives each ready record the supervisor's present reason why it is not starting. The log has only the reason that
    /// held when it had waited for a second.
    pub(crate) fn show_hold_ups(&self, records: &mut [Record]) {
        for record in records {
            if let Some(hold_up) = self.new_hold_up(record) {
                record.waiting_on = Some(hold_up);
            }
        }
    }

    /// What a record waits on, if the supervisor knows better than the record does.
    pub(crate) fn new_hold_up(&self, record: &Record) -> Option<WaitingOn> {
        let logged = record.waiting_on.as_ref().filter(|_| record.status.is_ready())?;
        let (kind, id) = self.context.supervisor().wait_reason(record.id, &self.context.policy())?;
        Some(WaitingOn { kind, id, ..*logged }).filter(|present| present != logged)
    }

    /// Any card of the caller's work, or of which they are an approver, open or not.
    pub async fn card(&self, caller: &Caller, id: CardId) -> Result<Card> {
        let caller = caller.clone();
        let read = self.actors.decide(id.root, move |tx| match tx.find_card(id) {
            Ok(raised) if caller.owns(&tx.origin) || caller.approves(&raised.card, tx.policy) => {
                Ok(raised.card.clone())
            }
            _ => Err(Fault::not_found("card")),
        });
        let (card, reads) = (read.await.map_err(not_found_as("card"))?, self.clone());
        if card.context.is_none() {
            return Ok(card);
        }
        self.context.past_threads().run(move |_| reads.with_earlier_messages(card)).await
    }

    /// The bots that the caller may talk to or work for.
    pub fn bots(&self, caller: &Caller) -> BotList {
        let policy = self.context.policy();
        let mut bots = self.context.supervisor().bot_loads(&policy);
        bots.retain(|bot| caller.may_address(&bot.id));
        bots.retain(|bot| {
            caller.works_for(&bot.id)
                || caller.origin().is_ok_and(|origin| policy.bots[&bot.id].talks_to(&origin.person))
        });
        if caller.is_customer() {
            bots.iter_mut().for_each(BotLoad::hide_load);
        }
        BotList { bots }
    }
}
