//! Chatting with a bot over AG-UI. A run sends a message or answers, and then only reads, so the work does not depend
//! on it.

mod client;
mod interrupts;
mod items;
mod messages;
mod narrator;
mod run;
mod shared_work;
mod snapshot;

use std::cmp::Reverse;

pub use client::{ChatClient, ClientMessages, TextPrint};
pub use interrupts::Resumed;
use interrupts::{InterruptId, ResumeStatus};
pub use run::ChatRun;
use shared_work::SharedWork;
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, BotId, Refusal, Text, ThreadId,
    runtime::{Delivery, Requester, Stopped},
};

use super::shared::{SharedState, SharedStates};
use crate::{
    access::{Caller, IdempotencyKey},
    trees::{Delivered, Trees},
};

/// The service of AG-UI's runs.
#[derive(Clone)]
pub struct Chats {
    trees: Trees,
    shared: SharedStates<AssignmentId, SharedWork>,
}

impl Chats {
    pub(crate) fn new(trees: Trees) -> Self {
        Self { trees, shared: SharedStates::default() }
    }

    /// Sends a message, and follows the work that it went into.
    pub async fn say(&self, client: ChatClient, text: Text, idempotency_key: IdempotencyKey) -> Result<ChatRun> {
        let to = wardroom_core::thread::named(&client.bot, &client.caller.origin()?, &client.run.thread_id);
        let Delivered { accepted, after } = self.trees.message_in(&client.caller, to, text, idempotency_key).await?;
        let mut run = ChatRun::new(self.clone(), client, accepted.thread_id);
        run.follow_unfinished_reply(accepted.id)?;
        run.follow(accepted.id, after, accepted.delivery == Delivery::Steer)?;
        Ok(run)
    }

    /// Answers a run's interrupts, or stops its work if any was cancelled. A repeat changes nothing.
    pub async fn resume(&self, client: ChatClient, first: &Resumed, rest: &[Resumed]) -> Result<ChatRun> {
        let (trees, caller) = (&self.trees, &client.caller);
        let thread = self.thread(caller, &client.bot, &client.run.thread_id)?;
        let InterruptId { card, seq } = first.interrupt_id.parse()?;
        let mut cards = Vec::new();
        let unknown = || Fault::not_found("interrupt");
        for entry in [first].into_iter().chain(rest) {
            let id = entry.interrupt_id.parse::<InterruptId>()?.card;
            let found = trees.reads.card(caller, id).await?;
            if id.root != card.root {
                return Err(unknown());
            }
            cards.push((entry, found));
        }
        let asker = cards[0].1.assignment_id;
        let focus = trees.actors.decide_as_owner(caller, asker, move |tx| {
            let in_thread = tx.self_and_ancestors(asker.n).filter(|node| node.work.assignee.thread_id == thread);
            Ok(in_thread.last().map(|topmost| topmost.id).filter(|_| seq <= tx.seq))
        });
        let focus = focus.await?.ok_or_else(unknown)?;

        if cards.iter().any(|(entry, _)| entry.status == ResumeStatus::Cancelled) {
            trees.cancel(caller, focus).await?;
        } else {
            let decisions = cards.iter().map(|(entry, card)| Ok((card.id, entry.decision(card)?)));
            for (id, decision) in decisions.collect::<Result<Vec<_>>>()? {
                match trees.act_on_card(caller, id, decision, trees.context.idempotency_keys().unkeyed()).await {
                    // The client must answer every interrupt, even one that has since been settled elsewhere.
                    Ok(_) | Err(Fault::Refused(Refusal::QuestionClosed)) => {}
                    Err(fault) => return Err(fault),
                }
            }
        }
        let mut run = ChatRun::new(self.clone(), client, thread);
        run.follow(focus, seq, false)?;
        Ok(run)
    }

    /// Sends the conversation so far, and follows whatever is still under way in it.
    pub async fn connect(&self, client: ChatClient) -> Result<ChatRun> {
        let thread = self.thread(&client.caller, &client.bot, &client.run.thread_id)?;
        // A conversation stays readable once its bot is closed to the person, but no new one is offered.
        if self.trees.context.store().threads().facts(thread)?.is_none() {
            let origin = client.caller.origin()?;
            let requester = Requester::Person { name: origin.person.clone() };
            self.trees.context.policy().check_route(&origin, &requester, &client.bot)?;
        }
        let mut run = ChatRun::new(self.clone(), client, thread);
        run.follow_thread().await?;
        Ok(run)
    }

    /// Stops a reply with all that is beneath it: the one that the run of `run_key` asked for, or else the newest and any
    /// that is being written. Earlier work that waits, as for staff, goes on.
    pub async fn stop(
        &self,
        caller: &Caller,
        bot: &BotId,
        name: &str,
        run_key: Option<IdempotencyKey>,
    ) -> Result<Stopped> {
        let thread = self.thread(caller, bot, name)?;
        let mut live = self.live_work(thread);
        let asked = run_key.map(|key| key.stored_answer::<Delivered>()).transpose()?.flatten();
        match asked.map(|delivered| delivered.accepted) {
            // A line that steered may have become work of its own.
            Some(asked) if asked.delivery != Delivery::Steer => live.retain(|id| *id == asked.id),
            Some(_) | None => {
                let active = self.trees.context.supervisor().active_in_thread(thread);
                let newest = live.last().copied();
                live.retain(|id| {
                    Some(*id) == newest || active.iter().any(|active| active.id == *id && !active.is_asking)
                });
            }
        }
        // The newest goes first, so that it is not admitted into the place that another frees.
        live.sort_by_key(|id| Reverse(*id));
        for &id in &live {
            self.trees.cancel(caller, id).await?;
        }
        Ok(Stopped { stopped: live })
    }

    /// The thread that the caller knows by `name`.
    fn thread(&self, caller: &Caller, bot: &BotId, name: &str) -> Result<ThreadId> {
        Ok(wardroom_core::thread::named(bot, &caller.origin()?, name).thread_id)
    }

    /// Oldest first.
    fn live_work(&self, thread: ThreadId) -> Vec<AssignmentId> {
        let mut live = self.trees.context.supervisor().live_in(thread);
        live.sort();
        live
    }

    fn shared_work(&self, focus: AssignmentId) -> SharedState<AssignmentId, SharedWork> {
        self.shared.join(focus, || SharedWork::new(self.trees.reads.clone(), focus))
    }
}
