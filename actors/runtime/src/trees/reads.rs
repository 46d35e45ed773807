//! Reading work. The `async` reads go through a tree's actor; the others read the journal, and block while they do.

use std::collections::BTreeSet;

use tokio::time::Instant;
use wardroom_core::{Fault, Fold, Log, Result, decode, thread, thread::ThreadFacts};
use wardroom_schema::{
    AssignmentId, BotId, CardId, Refusal, RootId, ThreadId,
    runtime::{
        Assignee, BotList, Card, CardPage, EffectQuery, EventPage, Record, Requester, RootPage, RootQuery, Status,
        Transcript, TreeView,
    },
    token::TokenKind,
    unit::{AnyEffect, EffectPage},
};
use wardroom_tree::{Tree, TreeTransaction, transcript};

use super::{TreeActors, not_found_as};
use crate::{
    access::Caller,
    context::RuntimeContext,
    long_poll::poll_deadline,
    paging::{page, page_size, person_filter},
    supervisor::PollTopic,
};

/// A Chief is shown at most so many open questions, from among the oldest `MAX_CARDS_READ` cards.
const MAX_LISTED_QUESTIONS: usize = 20;
const MAX_CARDS_READ: usize = 100;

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
        self.read_with_hold_ups(caller, id, false, record).await
    }

    /// The whole tree as it stands.
    pub async fn tree(&self, caller: &Caller, root: RootId) -> Result<TreeView> {
        let outsider = caller.kind() == TokenKind::Runtime;
        let view =
            move |tree: &TreeTransaction| if outsider { tree.view_under_policy(tree.policy) } else { tree.view() };
        self.read_with_hold_ups(caller, root.assignment(), true, view).await
    }

    /// Logs why ready work is not starting before reading it, so that the answer and a replay say the same.
    async fn read_with_hold_ups<T, F>(&self, caller: &Caller, id: AssignmentId, whole_tree: bool, read: F) -> Result<T>
    where
        T: Send + 'static,
        F: Fn(&TreeTransaction) -> T + Copy + Send + 'static,
    {
        let actors = self.actors.clone();
        let noted = self.actors.decide_as_owner(caller, id, move |tx| {
            let live = if whole_tree { tx.live.clone() } else { BTreeSet::from([id.n]) };
            for n in live {
                actors.note_hold_up(tx, n);
            }
            Ok(read(tx))
        });
        match noted.await {
            // A full disk does not stop reads.
            Err(Fault::Storage(_)) => self.actors.decide_as_owner(caller, id, move |tx| Ok(read(tx))).await,
            result => result,
        }
    }

    /// The tree as it stood after event `seq`.
    pub fn tree_at(&self, caller: &Caller, root: RootId, seq: u32) -> Result<TreeView> {
        let history = self.actors.registry().history(root).map_err(not_found_as("assignment"))?;
        let tree = history.fold(Some(seq))?;
        if !caller.owns(&tree.origin) {
            return Err(Fault::not_found("assignment"));
        }
        if seq == 0 {
            return Err(Refusal::invalid("events are numbered from 1").into());
        }
        Ok(if caller.kind() == TokenKind::Runtime {
            tree.view_under_policy(&self.context.policy())
        } else {
            tree.view()
        })
    }

    /// A page of a tree's events. It waits up to `wait` seconds while there is none past `after`.
    pub async fn events(
        &self,
        caller: &Caller,
        root: RootId,
        after: u32,
        limit: Option<u32>,
        wait: Option<f64>,
    ) -> Result<EventPage> {
        let size = page_size(limit, 1000, 1000)?;
        let until = poll_deadline(wait)?;
        let mut changes = self.context.supervisor().subscribe(PollTopic::Tree(root));
        let read = |after, limit| {
            let links =
                self.context.store().streams().checked_links(Log::Assignments, &root.to_string(), after, limit)?;
            let events = links.iter().map(decode::<Tree>).collect::<serde_json::Result<Vec<_>>>();
            events.map_err(|error| Fault::Damaged { stream: root.to_string(), why: error.to_string() })
        };
        let first = read(0, 1)?.pop().and_then(|first| Tree::initial_state(root, &first.event));
        first.filter(|tree| caller.owns(&tree.origin)).ok_or(Fault::not_found("assignment"))?;
        loop {
            let mut events = read(after, size + 1)?;
            if !events.is_empty() || !changes.changed_before(until).await {
                let next = events.drain((size as usize).min(events.len())..).next().map(|beyond| beyond.seq - 1);
                return Ok(EventPage { events, next });
            }
        }
    }

    pub fn roots(&self, caller: &Caller, mut query: RootQuery) -> Result<RootPage> {
        let size = page_size(query.limit, 50, 500)?;
        if let Some(person) = person_filter(caller)?
            && *query.person.get_or_insert(person.clone()) != person
        {
            return Ok(RootPage { roots: Vec::new(), next: None });
        }
        let (roots, next) = page(self.context.store().trees().roots(&query, size + 1)?, size);
        let mut roots = self.read_each(roots, |root| root, |tree, _| Some(tree.record(0)))?;
        // A tree may have moved on since the index was read.
        roots.retain(|root| query.status.is_none_or(|status| status == root.status));
        Ok(RootPage { roots, next })
    }

    pub fn effects(&self, caller: &Caller, query: EffectQuery) -> Result<EffectPage> {
        let size = page_size(query.limit, 100, 500)?;
        let (ids, next) =
            page(self.context.store().trees().effects(&query, person_filter(caller)?.as_ref(), size + 1)?, size);
        let mut effects = self.read_each(ids, |id| id.root, |tree, id| tree.find_effect(id).ok().cloned())?;
        effects.retain(|effect| query.state.is_none_or(|state| state == effect.state));
        Ok(EffectPage { effects: effects.into_iter().map(AnyEffect::Turn).collect(), next })
    }

    /// The cards that wait on this person.
    pub fn cards(&self, caller: &Caller, after: Option<CardId>, limit: Option<u32>) -> Result<CardPage> {
        let size = page_size(limit, 100, 500)?;
        let (ids, next) = page(
            self.context.store().trees().open_cards(person_filter(caller)?.as_ref(), false, after, size + 1)?,
            size,
        );
        Ok(CardPage { cards: self.open_cards(ids)?, next })
    }

    fn open_cards(&self, ids: Vec<CardId>) -> Result<Vec<Card>> {
        let card = |tree: &Tree, id| {
            tree.find_card(id).ok().map(|raised| raised.card.clone()).filter(|card| card.state.awaits_answer())
        };
        self.read_each(ids, |id| id.root, card)
    }

    /// Any card of the caller's, open or not.
    pub async fn card(&self, caller: &Caller, id: CardId) -> Result<Card> {
        let caller = caller.clone();
        let read = self.actors.decide(id.root, move |tx| match tx.find_card(id) {
            Ok(raised) if caller.owns(&tx.origin) => Ok(raised.card.clone()),
            _ => Err(Fault::not_found("card")),
        });
        read.await.map_err(not_found_as("card"))
    }

    /// The bots that the caller may talk to or work for.
    pub fn bots(&self, caller: &Caller) -> BotList {
        let policy = self.context.policy();
        let mut bots = self.context.supervisor().bot_loads(&policy);
        bots.retain(|bot| {
            caller.works_for(&bot.id)
                || caller.origin().is_ok_and(|origin| policy.bots[&bot.id].talks_to(&origin.person))
        });
        BotList { bots }
    }

    /// The lines of a thread's latest assignments, or of those before `before`.
    pub fn thread(
        &self,
        caller: &Caller,
        id: ThreadId,
        before: Option<AssignmentId>,
        limit: Option<u32>,
    ) -> Result<Transcript> {
        let ThreadFacts { bot, kind, person, .. } = self.own_thread(caller, id)?;
        let size = page_size(limit, 50, 200)?;
        let (assignments, next) = page(self.context.store().threads().assignments(id, before, size + 1)?, size);
        let mut messages = Vec::new();
        for root in assignments.iter().map(|id| id.root).collect::<BTreeSet<_>>() {
            let history = self.actors.registry().history(root);
            let lines = history.and_then(|history| Ok(transcript(&history.fold(None)?, &history.events, &assignments)));
            messages.extend(lines.or_else(Fault::skip_damaged)?);
        }
        messages.sort_by_key(|entry| entry.at);
        Ok(Transcript { id, bot, person, kind, closed: self.context.store().threads().is_closed(id)?, messages, next })
    }

    /// The caller's standing thread with a bot, which has an id before anything is said in it.
    pub fn standing_thread(
        &self,
        caller: &Caller,
        bot: BotId,
        before: Option<AssignmentId>,
        limit: Option<u32>,
    ) -> Result<Transcript> {
        let origin = caller.origin()?;
        let Assignee { thread_id: id, thread_kind: kind, .. } = thread::standing(&bot, &origin);
        if self.context.store().threads().facts(id)?.is_some() {
            return self.thread(caller, id, before, limit);
        }
        self.context.policy().check_route(&origin, &Requester::Person { name: origin.person.clone() }, &bot)?;
        Ok(Transcript { id, bot, person: origin.person, kind, closed: false, messages: Vec::new(), next: None })
    }

    pub(super) fn own_thread(&self, caller: &Caller, id: ThreadId) -> Result<ThreadFacts> {
        let owns = |facts: &ThreadFacts| {
            let audience =
                |origin| facts.has_audience(&origin) || (!origin.is_outside() && facts.person == origin.person);
            caller.is_operator() || caller.origin().is_ok_and(audience)
        };
        self.context.store().threads().facts(id)?.filter(owns).ok_or(Fault::not_found("thread"))
    }

    /// Applies `read` to each id and its tree's committed state. A damaged tree is logged and left out.
    fn read_each<I: Copy, T>(
        &self,
        ids: Vec<I>,
        root: fn(I) -> RootId,
        read: impl Fn(&Tree, I) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for ids in ids.chunk_by(|&one, &other| root(one) == root(other)) {
            match self.actors.registry().history(root(ids[0])).and_then(|history| history.fold(None)) {
                Ok(tree) => found.extend(ids.iter().filter_map(|&id| read(&tree, id))),
                Err(fault) if fault.is_retryable() => return Err(fault),
                Err(Fault::Damaged { .. }) => {}
                Err(fault) => tracing::error!(%fault, "a listing leaves this tree out; run `wardroom verify`"),
            }
        }
        Ok(found)
    }

    /// The open questions that an assignment may answer in the person's place. There are none unless it is a Chief's.
    pub(crate) fn questions_for(&self, tx: &TreeTransaction, n: u32) -> Result<Vec<Card>> {
        if tx.check_speaks_for_person(n).is_err() {
            return Ok(Vec::new());
        }
        let ids =
            self.context.store().trees().open_cards(Some(&tx.origin.person), true, None, MAX_CARDS_READ as u32)?;
        let mut cards = self.open_cards(ids)?;
        cards.retain(|card| tx.check_may_answer_for_person(n, &card.bot).is_ok());
        cards.truncate(MAX_LISTED_QUESTIONS);
        Ok(cards)
    }
}
