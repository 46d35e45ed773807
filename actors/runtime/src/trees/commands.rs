//! What people do: send a message, answer, decide a card, stop, retry, and resolve an effect.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use wardroom_core::{Fault, Result, outbox::NewRoot, thread};
use wardroom_schema::{
    AssignmentId, BotId, CardId, EffectId, Refusal, RootId, Text, ThreadId,
    actions::ThreadActions,
    runtime::{
        Accepted, Answer, Assignee, Card, Decision, Delivery, Effect, EffectResult, Message, MessageExtras, Origin,
        Record, Requester, Speaker, Stopped, ThreadChoice, WaitState,
    },
    token::Grant,
};
use wardroom_store::WaitFilter;
use wardroom_tree::{CrossTreeIntent, CrossTreeMessage, checked_extras, first_event};

use super::{
    TreeActors, TreeReads, not_found_as, run_and_save_answer, sweeps::SWEEP_CONCURRENCY, thread_limiter::ThreadLimiter,
};
use crate::{
    access::{Caller, IdempotencyKey},
    context::RuntimeContext,
};

/// Where a message went. Stored under the message's idempotency key, and also readable as an `Accepted`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Delivered {
    #[serde(flatten)]
    pub accepted: Accepted,
    /// The last event of that tree before the message: 0 if it began the tree.
    #[serde(default)]
    pub after: u32,
}

pub(super) fn speaker(caller: &Caller) -> Result<Speaker, Refusal> {
    match caller.grant() {
        Some(Grant::Runtime { name, .. }) => Ok(Speaker::Runtime { name: name.clone() }),
        _ => Ok(Speaker::Person { name: caller.person()? }),
    }
}

/// The service through which people, routines and webhooks change trees.
#[derive(Clone)]
pub struct Trees {
    pub(crate) context: RuntimeContext,
    pub(crate) actors: TreeActors,
    pub(crate) reads: TreeReads,
    thread_limiter: Arc<ThreadLimiter>,
    /// Held from finding that failed work has no retry until its retry is committed.
    pub(super) retry_lock: Arc<tokio::sync::Mutex<()>>,
}

impl Trees {
    pub(crate) fn new(actors: TreeActors) -> Self {
        Self {
            context: actors.context().clone(),
            reads: TreeReads::new(actors.clone()),
            actors,
            thread_limiter: Arc::default(),
            retry_lock: Arc::default(),
        }
    }

    /// A person's message answers the thread's latest question, or steers its running turn, or else begins a tree.
    pub async fn message(
        &self,
        caller: &Caller,
        bot: BotId,
        message: Message,
        idempotency_key: IdempotencyKey,
    ) -> Result<Accepted> {
        if let Some(accepted) = idempotency_key.stored_answer()? {
            return Ok(accepted);
        }
        let origin = caller.origin()?;
        let id = self.actors.new_root_id();
        caller.check_may_address(&bot)?;
        self.context.policy().bot(&bot)?;
        let (assignee, outside) = self.thread_for(&origin, &bot, message.thread.as_deref(), id)?;
        let root = self.root_for(caller, assignee, None, message)?;
        Ok(self.deliver_message(caller, root, None, outside, id, idempotency_key).await?.accepted)
    }

    /// As `message`, in the thread that the caller's client knows as `thread_name`. It may have had no work yet. With
    /// an `asker`, the message first goes to that teammate, as the answer to its question.
    pub(crate) async fn message_in(
        &self,
        caller: &Caller,
        bot: &BotId,
        thread_name: &str,
        message: Message,
        asker: Option<(AssignmentId, BotId)>,
        idempotency_key: IdempotencyKey,
    ) -> Result<Delivered> {
        match idempotency_key.stored_answer()? {
            Some(delivered) => Ok(delivered),
            None => {
                let to = thread::named(bot, &caller.origin()?, thread_name);
                let root = self.root_for(caller, to, Some(thread_name.into()), message)?;
                self.deliver_message(caller, root, asker, false, self.actors.new_root_id(), idempotency_key).await
            }
        }
    }

    /// The root that a person's message would begin.
    fn root_for(&self, caller: &Caller, to: Assignee, thread_name: Option<Text>, message: Message) -> Result<NewRoot> {
        let (origin, requester) = (caller.origin()?, Requester::Person { name: caller.person()? });
        let policy = self.context.policy();
        // Someone who may not ask the bot learns nothing of its tools.
        policy.check_route(&origin, &requester, &to.bot)?;
        let text = message.text.clone();
        let metadata = message.metadata.clone().filter(|metadata| !metadata.is_empty());
        let mut extras = MessageExtras { thread_name, ..checked_extras(message, policy.bot(&to.bot)?)? };
        // Images are encoded and hashed here, and not on the thread that all trees share.
        extras.store_long_values(&origin.person);
        Ok(NewRoot { metadata, extras: extras.unless_empty(), ..NewRoot::new(origin, requester, to, text) })
    }

    /// Delivers a message into live work in its thread, or else begins a tree with the id `id`.
    async fn deliver_message(
        &self,
        caller: &Caller,
        root: NewRoot,
        asker: Option<(AssignmentId, BotId)>,
        outside: bool,
        id: RootId,
        idempotency_key: IdempotencyKey,
    ) -> Result<Delivered> {
        let (bot, thread_id) = (root.assignee.bot.clone(), root.assignee.thread_id);
        caller.check_may_address(&bot)?;
        root.check(&self.context.policy())?;

        let _permit = self.thread_limiter.acquire(thread_id).await;
        let from = speaker(caller)?;
        let message_to = |(id, bot), intent| {
            CrossTreeMessage::new(id, bot, from.clone(), root.origin.clone(), root.brief.clone(), intent)
        };
        // The page's tools and context are for the thread's own bot.
        let answer = asker.map(|asker| {
            let MessageExtras { message_id, attachments, .. } = root.extras.as_deref().cloned().unwrap_or_default();
            let extras = MessageExtras { message_id, attachments, ..MessageExtras::default() };
            message_to(asker, CrossTreeIntent::Answer).with_extras(extras.unless_empty())
        });
        let into_active = self.context.supervisor().active_in_thread(thread_id).into_iter().map(|active| {
            let message = message_to((active.id, bot.clone()), CrossTreeIntent::Into);
            message.with_metadata(root.metadata.clone()).with_extras(root.extras.clone())
        });
        for message in answer.into_iter().chain(into_active).collect::<Vec<_>>() {
            let idempotency_key = idempotency_key.clone();
            let context = self.context.clone();
            let has_images = root.extras.as_ref().is_some_and(|extras| !extras.attachments.is_empty());
            let taken = self.actors.decide(message.target.root, move |tx| {
                // An answer lets accepted work go on, so its words are taken however full the disk or the quota.
                if has_images || tx.questions(message.target.n).next().is_none() {
                    context.check_storage(&tx.origin.person)?;
                    context.check_spend(&tx.origin.person)?;
                }
                let after = tx.seq;
                let delivered = tx.receive_message(&message)?.map(|receipt| Delivered {
                    accepted: Accepted { id: receipt.id, thread_id, delivery: receipt.delivery },
                    after,
                });
                tx.draft.write(delivered.as_ref().and_then(|delivered| idempotency_key.save_answer(delivered)));
                Ok(delivered)
            });
            match taken.await.or_else(Fault::skip_damaged) {
                Ok(Some(delivered)) => return Ok(delivered),
                // The teammate's question has just been settled.
                Ok(None) | Err(Fault::Refused(Refusal::QuestionClosed | Refusal::PersonOnly)) => {}
                Err(fault) => return Err(fault),
            }
        }
        if outside {
            return Err(Refusal::OutsideThread.into());
        }
        Ok(Delivered { accepted: self.begin_tree(id, root, idempotency_key).await?, after: 0 })
    }

    /// Whether a message into the thread `id` would be accepted now.
    pub fn thread_actions(&self, caller: &Caller, id: ThreadId) -> Result<ThreadActions> {
        let facts = self.reads.own_thread(caller, id)?;
        let origin = caller.origin()?;
        let send = if facts.person != origin.person {
            Err(Refusal::not_allowed(format!("this thread is {}'s, and only they can write in it", facts.person)))
        } else if !facts.outsider.is_empty() && self.context.supervisor().active_in_thread(id).is_empty() {
            Err(Refusal::OutsideThread)
        } else {
            self.context.policy().check_route(&origin, &Requester::Person { name: facts.person }, &facts.bot).map(drop)
        };
        Ok(ThreadActions { send: send.into() })
    }

    /// The thread that a message names, and whether it holds an outsider's work.
    fn thread_for(&self, origin: &Origin, bot: &BotId, named: Option<&str>, root: RootId) -> Result<(Assignee, bool)> {
        let choice = named.map_or(Ok(ThreadChoice::Standing), str::parse).map_err(|_| Fault::not_found("thread"))?;
        match choice {
            ThreadChoice::Standing => Ok((thread::standing(bot, origin), false)),
            ThreadChoice::New => Ok((thread::opened_by(bot, root.assignment()), false)),
            ThreadChoice::Id(id) => {
                let facts = self.context.store().threads().facts(id)?;
                let facts = facts.filter(|facts| facts.bot == *bot && facts.person == origin.person);
                facts.map(|facts| (facts.assignee(), !facts.outsider.is_empty())).ok_or(Fault::not_found("thread"))
            }
        }
    }

    /// Begins a tree under a fresh id, whoever asks: a person, a routine, a webhook or a room.
    pub async fn begin_tree(&self, id: RootId, root: NewRoot, idempotency_key: IdempotencyKey) -> Result<Accepted> {
        if let Some(accepted) = idempotency_key.stored_answer()? {
            return Ok(accepted);
        }
        self.context.supervisor().check_live_work(&root.origin)?;
        let accepted = Accepted { id: id.assignment(), thread_id: root.assignee.thread_id, delivery: Delivery::Work };
        self.actors
            .create(first_event(root.clone(), id, &self.context.policy()), move |tx| {
                run_and_save_answer(tx, &idempotency_key, |tx| root.check(tx.policy).map(|()| accepted))
            })
            .await
    }

    pub async fn answer(
        &self,
        caller: &Caller,
        id: AssignmentId,
        Answer { text, question_id }: Answer,
        idempotency_key: IdempotencyKey,
    ) -> Result<Record> {
        if let Some(record) = idempotency_key.stored_answer()? {
            return Ok(record);
        }
        let by = speaker(caller)?;
        self.actors
            .decide_as_owner(caller, id, move |tx| {
                run_and_save_answer(tx, &idempotency_key, |tx| {
                    tx.answer(id.n, by, text, question_id.as_deref()).map(|()| tx.record(id.n))
                })
            })
            .await
    }

    pub async fn act_on_card(
        &self,
        caller: &Caller,
        id: CardId,
        decision: Decision,
        idempotency_key: IdempotencyKey,
    ) -> Result<Card> {
        if let Some(card) = idempotency_key.stored_answer()? {
            return Ok(card);
        }
        let by = Speaker::Person { name: caller.person()? };
        let caller = caller.clone();
        let decided = self.actors.decide(id.root, move |tx| {
            let card = &tx.find_card(id)?.card;
            if !caller.approves(card, tx.policy) {
                if !caller.owns(&tx.origin) {
                    return Err(Fault::not_found("card"));
                }
                if tx.is_for_approvers(card) {
                    let why = format!("{}'s approvers decide this card, and not in their own work", card.bot);
                    return Err(Refusal::not_allowed(why).into());
                }
            }
            // The answer is stored under the decider's key, where the person's own words do not belong.
            run_and_save_answer(tx, &idempotency_key, |tx| {
                tx.act_on_card(id, by, decision).map(|()| Card { context: None, ..tx.card(id.n).card.clone() })
            })
        });
        decided.await.map_err(not_found_as("card"))
    }

    pub async fn cancel(&self, caller: &Caller, id: AssignmentId) -> Result<Record> {
        let cancelled = self.actors.decide_as_owner(caller, id, move |tx| {
            tx.cancel(id.n);
            let within = tx.nodes.iter().filter(|node| tx.is_within(node.id.n, id.n));
            let senders: BTreeMap<_, _> = within.map(|node| (node.id, node.work.assignee.thread_id)).collect();
            Ok((tx.record(id.n), Arc::new(senders)))
        });
        let (record, senders) = cancelled.await?;
        // Also withdraw the lines that the cancelled assignments sent into their conversations' other trees.
        let threads: BTreeSet<_> = senders.values().copied().collect();
        let awaited = |thread| self.context.supervisor().awaited_by(thread, usize::MAX).into_iter().map(|id| id.root);
        for root in threads.into_iter().flat_map(awaited).collect::<BTreeSet<_>>() {
            let senders = senders.clone();
            let withdrawn =
                self.actors.try_command(root, move |tx| tx.withdraw_lines(|from, _| senders.contains_key(&from)));
            withdrawn.await.or_else(|fault| if fault.is_retryable() { Err(fault) } else { Ok(()) })?;
        }
        Ok(record)
    }

    /// Stops what is live in a thread. Children that have started run on, and report to a parent that never resumes.
    pub async fn stop_thread(&self, caller: &Caller, thread: ThreadId) -> Result<Stopped> {
        self.reads.own_thread(caller, thread)?;
        self.stop_waits(thread).await?;
        let mut live = self.context.supervisor().live_in(thread);
        // Stop the running turn last, and the newest first, so that none is admitted into the place that another frees.
        let active: Vec<_> =
            self.context.supervisor().active_in_thread(thread).iter().map(|active| active.id).collect();
        live.sort_by_key(|id| Reverse(*id));
        let (active, waiting): (Vec<_>, Vec<_>) = live.into_iter().partition(|id| active.contains(id));
        let mut stopped = Vec::new();
        for chunk in waiting.chunks(SWEEP_CONCURRENCY).chain(active.chunks(SWEEP_CONCURRENCY)) {
            let stops = chunk.iter().map(|&id| {
                let stop = self.actors.decide(id.root, move |tx| Ok(tx.stop_sparing_started(id.n).then_some(id)));
                async { stop.await.or_else(Fault::skip_damaged) }
            });
            stopped.extend(try_join_all(stops).await?.into_iter().flatten());
        }
        stopped.sort();
        Ok(Stopped { stopped })
    }

    pub async fn resolve_effect(&self, caller: &Caller, id: EffectId, result: EffectResult) -> Result<Effect> {
        if !caller.is_operator() {
            return Err(Refusal::not_allowed("only the operator resolves an effect").into());
        }
        self.actors.decide(id.root, move |tx| Ok(tx.resolve_effect(id, result)?)).await.map_err(not_found_as("effect"))
    }

    /// Lets the whole of an assignment's tree go on, if a restore holds it.
    pub async fn release(&self, id: AssignmentId) -> Result<Record> {
        self.actors
            .decide_as_owner(&Caller::Operator, id, move |tx| {
                tx.release();
                Ok(tx.record(id.n))
            })
            .await
    }

    /// A conversation that the person has stopped does not start again by itself.
    async fn stop_waits(&self, thread: ThreadId) -> Result<()> {
        for id in self.context.store().waits().find(WaitFilter::Thread(thread))? {
            let stopped = self.actors.decide(id.root, move |tx| Ok(tx.drop_wait(id, thread, WaitState::Stopped)?));
            stopped.await.map(drop).or_else(Fault::skip_damaged)?;
        }
        Ok(())
    }

    /// A fresh id, for a caller of `begin_tree`.
    pub fn new_root_id(&self) -> RootId {
        self.actors.new_root_id()
    }
}
