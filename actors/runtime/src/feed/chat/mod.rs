//! Chatting with a bot over AG-UI. A run sends a message or answers, and then only reads, so the work does not depend
//! on it.

mod client;
mod followed_work;
mod interrupts;
mod items;
mod messages;
mod narrator;
mod page_tools;
mod run;
mod shared_work;
mod snapshot;
mod tree_calls;

use std::{cmp::Reverse, sync::Arc};

pub use client::{ChatClient, ClientMessages, TextPrint};
use followed_work::Interest;
pub use interrupts::Resumed;
use interrupts::{InterruptId, ResumeStatus};
use items::{ChatItem, ChatItemKind, WorkState};
pub use page_tools::ToolResult;
pub use run::ChatRun;
use run::MAX_FOLLOWED;
use shared_work::SharedWork;
pub(super) use tree_calls::{SharedCalls, TreeCalls};
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, BotId, CardId, Refusal, Text, ThreadId,
    runtime::{CardKind, Decision, Delivery, Message, Outcome, Requester, Stopped},
};

use super::shared::{SharedState, SharedStates};
use crate::{
    access::{Caller, IdempotencyKey},
    trees::{Delivered, Trees},
};

/// How many of a thread's latest assignments are searched for a message that may have been sent before.
const MAX_SEARCHED_FOR_MESSAGE: usize = 4;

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
    pub async fn say(&self, client: ChatClient, message: Message, idempotency_key: IdempotencyKey) -> Result<ChatRun> {
        let ChatClient { caller, bot, run, .. } = &client;
        let thread = self.thread(caller, bot, &run.thread_id)?;
        let is_repeat = idempotency_key.stored_answer::<Delivered>()?.is_some();
        let earlier = if is_repeat { None } else { self.find_unfinished_message(&client, thread, &message).await? };
        let (work, interest) = match earlier {
            Some(found) => found,
            None => {
                let asker = if client.asks_in_text { self.asking_teammate(thread).await? } else { None };
                let sent = self.trees.message_in(caller, bot, &run.thread_id, message, asker, idempotency_key);
                let Delivered { accepted, after } = sent.await?;
                (accepted.id.root.assignment(), Interest::of_message(after, accepted.delivery == Delivery::Steer))
            }
        };
        ChatRun::of_work(self, client, thread, work, interest).await
    }

    /// The teammate whose question is the latest that waits for the person, unless that is the thread's own bot's.
    async fn asking_teammate(&self, thread: ThreadId) -> Result<Option<(AssignmentId, BotId)>> {
        let mut questions = Vec::new();
        for work in self.live_work(thread).into_iter().take(MAX_FOLLOWED) {
            let (state, _) = self.read_work(work).await?;
            questions.extend(state.open_cards().filter(|card| card.kind == CardKind::Question).cloned());
        }
        let latest = questions.into_iter().max_by_key(|card| card.raised_at);
        Ok(latest.filter(|card| card.thread_id != thread).map(|card| (card.assignment_id, card.bot)))
    }

    /// A stock client that lost its run starts another under a new id, with the same newest message. That is not sent
    /// again if its work goes on, or if the client has a part of its reply.
    async fn find_unfinished_message(
        &self,
        client: &ChatClient,
        thread: ThreadId,
        message: &Message,
    ) -> Result<Option<(AssignmentId, Interest)>> {
        let Some(id) = message.message_id.as_ref().filter(|id| !client.messages.reuses(id)) else { return Ok(None) };
        let has_reply = !client.messages.ends_with(id);
        let mut candidates = self.live_work(thread);
        candidates.reverse();
        candidates.truncate(MAX_SEARCHED_FOR_MESSAGE);
        if has_reply {
            let threads = self.trees.context.store().threads();
            candidates.extend(threads.assignments(thread, None, MAX_SEARCHED_FOR_MESSAGE as u32)?);
        }
        for work in candidates {
            let Some((state, items)) = self.read_work(work).await.map(Some).or_else(Fault::skip_damaged)? else {
                continue;
            };
            // A client that sends no history may have given the same id to each of its answers.
            let searched = if client.messages.count > 1 { items.len() } else { 1 };
            for item in items.iter().take(searched).rev() {
                if let ChatItemKind::PersonSaid(said) = &item.kind
                    && said.client_id.as_ref() == Some(id)
                    && self.trees.context.long_texts().whole::<Text, _>(&said.text).await? == message.text
                {
                    let is_owed =
                        state.ending.as_ref().is_none_or(|ending| has_reply && ending.outcome == Outcome::Done);
                    let has_steered = state.lines.iter().any(|line| line.seq == item.seq);
                    return Ok(is_owed.then_some((work, Interest::of_message(item.seq - 1, has_steered))));
                }
            }
        }
        Ok(None)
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
                self.decide(caller, id, decision).await?;
            }
        }
        ChatRun::of_work(self, client, thread, focus, Interest::Own { after: seq }).await
    }

    /// Sends the conversation so far, and follows whatever is still under way in it.
    pub fn connect(&self, client: ChatClient) -> Result<ChatRun> {
        let thread = self.thread(&client.caller, &client.bot, &client.run.thread_id)?;
        // A conversation stays readable once its bot is closed to the person, but no new one is offered.
        if self.trees.context.store().threads().facts(thread)?.is_none() {
            let origin = client.caller.origin()?;
            let requester = Requester::Person { name: origin.person.clone() };
            self.trees.context.policy().check_route(&origin, &requester, &client.bot)?;
        }
        ChatRun::of_thread(self, client, thread)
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
            Some(asked) if asked.delivery != Delivery::Steer => live.retain(|id| id.root == asked.id.root),
            Some(_) | None => {
                let active = self.trees.context.supervisor().active_in_thread(thread);
                let newest = self.trees.context.store().threads().assignments(thread, None, 1)?.pop();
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

    /// A client must answer all that it was asked, even what has since been settled elsewhere.
    async fn decide(&self, caller: &Caller, card: CardId, decision: Decision) -> Result<()> {
        match self.trees.act_on_card(caller, card, decision, self.trees.context.idempotency_keys().unkeyed()).await {
            Ok(_) | Err(Fault::Refused(Refusal::QuestionClosed)) => Ok(()),
            Err(fault) => Err(fault),
        }
    }

    async fn read_work(&self, id: AssignmentId) -> Result<(Arc<WorkState>, Vec<Arc<ChatItem>>)> {
        self.shared_work(id).lock().await.read(0).await
    }

    /// The thread that the caller knows by `name`.
    fn thread(&self, caller: &Caller, bot: &BotId, name: &str) -> Result<ThreadId> {
        caller.check_may_address(bot)?;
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
