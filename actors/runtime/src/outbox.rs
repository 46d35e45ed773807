//! Delivering what one stream owes another.
//!
//! Each receiver that is owed something has one task, which delivers its rows one by one, in the order of their commits.
//! A row is deleted in its receiver's transaction, so none is lost or received twice.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::{Arc, Mutex},
};

use tokio::sync::{Semaphore, oneshot};
use wardroom_admission::RETRY_DELAY;
use wardroom_core::{
    Fault, Result, lock,
    outbox::{NewRoot, OutboxMessage},
    write::Write,
};
use wardroom_schema::{
    RootId, Text, Timestamp,
    body::ComposedText,
    runtime::{Change, Record, Speaker},
};

use crate::{context::RuntimeContext, rooms::Rooms, trees::TreeActors};

const OUTBOX_PAGE_SIZE: u32 = 256;
/// Only so many rows' bodies are in memory, and so many receivers being woken. A slow receiver takes one place, and one
/// that waits to be tried again takes none.
const MAX_CONCURRENT_DELIVERIES: usize = 64;

/// Hands each row of the outbox to the tree or room that it is for.
#[derive(Clone)]
pub(crate) struct Outbox {
    context: RuntimeContext,
    actors: TreeActors,
    rooms: Arc<Rooms>,
    progress: Arc<Mutex<DeliveryProgress>>,
    permits: Arc<Semaphore>,
}

#[derive(Default)]
struct DeliveryProgress {
    /// The last row that was given to its receiver's task. The search for new rows starts here, past any backlog.
    last_seen: i64,
    /// The receivers that have a task, and who waits for each.
    receivers: BTreeMap<String, Vec<DeliveryWaiter>>,
}

/// Waits until a receiver's task is past the row `through`, or meets a retryable fault.
struct DeliveryWaiter {
    through: i64,
    done: oneshot::Sender<Result<()>>,
}

impl Outbox {
    pub(crate) fn new(actors: TreeActors, rooms: Arc<Rooms>) -> Self {
        let permits = Arc::new(Semaphore::new(MAX_CONCURRENT_DELIVERIES));
        Self { context: actors.context().clone(), actors, rooms, progress: Arc::default(), permits }
    }

    /// Starts to deliver the rows that were committed since the last call, and waits for no receiver.
    pub(crate) async fn start_deliveries(&self) {
        while let Err(fault) = self.start_tasks(None).await {
            tracing::warn!(%fault, "the outbox will be read again");
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// As `start_deliveries`, and waits until each of these receivers has taken its rows or must be tried again.
    pub(crate) async fn deliver_to(&self, receivers: Vec<String>) {
        self.start_deliveries().await;
        self.wait_for(receivers).await.ok();
    }

    /// For a boot: delivers every row, and those that the deliveries add. Fails on a retryable fault. Given the time of a
    /// `backup`, the roots that the rows begin are held.
    pub(crate) async fn deliver_all(&self, backup: Option<Timestamp>) -> Result<()> {
        loop {
            self.start_tasks(backup).await?;
            let receivers: Vec<_> = lock(&self.progress).receivers.keys().cloned().collect();
            if receivers.is_empty() {
                return Ok(());
            }
            self.wait_for(receivers).await?;
        }
    }

    async fn start_tasks(&self, backup: Option<Timestamp>) -> Result<()> {
        while self.start_tasks_of_next_page(backup)? {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Starts a task for each new row's receiver, unless it has one. Returns whether there may be more rows.
    fn start_tasks_of_next_page(&self, backup: Option<Timestamp>) -> Result<bool> {
        let mut progress = lock(&self.progress);
        let page = self.context.store().outbox().receivers(progress.last_seen, OUTBOX_PAGE_SIZE)?;
        let is_full = page.len() == OUTBOX_PAGE_SIZE as usize;
        for (seq, receiver) in page {
            progress.last_seen = seq;
            if let Entry::Vacant(entry) = progress.receivers.entry(receiver) {
                self.context.arbiter().spawn(self.clone().run_task(entry.key().clone(), seq - 1, backup));
                entry.insert(Vec::new());
            }
        }
        Ok(is_full)
    }

    /// Waits for the rows seen so far. Fails if one of the receivers met a retryable fault.
    async fn wait_for(&self, receivers: Vec<String>) -> Result<()> {
        let register = |receiver: &String| {
            let mut progress = lock(&self.progress);
            let (done, answer) = oneshot::channel();
            let waiter = DeliveryWaiter { through: progress.last_seen, done };
            progress.receivers.get_mut(receiver)?.push(waiter);
            Some(answer)
        };
        let answers: Vec<_> = receivers.iter().filter_map(register).collect();
        let mut result = Ok(());
        for answer in answers {
            result = result.and(answer.await.unwrap_or(Err(Fault::Unavailable)));
        }
        result
    }

    /// Delivers a receiver's rows after `after`, until it has no more.
    async fn run_task(self, receiver: String, mut after: i64, backup: Option<Timestamp>) {
        loop {
            let permit = self.permits.acquire().await;
            let attempt = match self.next_row(&receiver, after) {
                Ok(None) => return,
                // Boxed, so that a task is small while it waits for a permit.
                Ok(Some((seq, body))) => {
                    Box::pin(self.deliver_or_keep(seq, body, backup)).await.map(|root| (seq, root))
                }
                Err(fault) => Err(fault),
            };
            drop(permit);
            match attempt {
                Ok((seq, queued_root)) => {
                    after = seq;
                    // Whoever waits for a signal's delivery also waits for the root that it begins.
                    if let Some(root) = queued_root
                        && self.start_tasks(backup).await.is_ok()
                    {
                        self.wait_for(vec![root.to_string()]).await.ok();
                    }
                }
                Err(fault) => {
                    tracing::warn!(receiver, %fault, "this receiver's outbox rows will be delivered again");
                    for waiter in
                        lock(&self.progress).receivers.get_mut(&receiver).map(std::mem::take).unwrap_or_default()
                    {
                        waiter.done.send(Err(fault.clone())).ok();
                    }
                    tokio::time::sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    /// Reads a receiver's next row, and releases those who waited only for earlier ones. With no row, the receiver loses
    /// its task under the same lock, so that a later row starts a new one.
    fn next_row(&self, receiver: &str, after: i64) -> Result<Option<(i64, String)>> {
        let mut progress = lock(&self.progress);
        let row = self.context.store().outbox().next_for(receiver, after)?;
        if let Some(waiters) = progress.receivers.get_mut(receiver) {
            for waiter in waiters.extract_if(.., |waiter| row.as_ref().is_none_or(|(seq, _)| *seq > waiter.through)) {
                waiter.done.send(Ok(())).ok();
            }
        }
        if row.is_none() {
            progress.receivers.remove(receiver);
        }
        Ok(row)
    }

    /// As `deliver_row`, but fails only with a retryable fault. After any other, the row is kept for the next boot.
    async fn deliver_or_keep(&self, seq: i64, body: String, backup: Option<Timestamp>) -> Result<Option<RootId>> {
        let why = match serde_json::from_str(&body) {
            Err(error) => error.to_string(),
            Ok(message) => match self.deliver_row(seq, message, backup).await {
                // Its stream was logged when it was found damaged. The row waits for a repair.
                Err(Fault::Damaged { .. }) => return Ok(None),
                Err(fault) if !fault.is_retryable() => fault.to_string(),
                result => return result,
            },
        };
        tracing::error!(seq, why, "this outbox row cannot be delivered, and is kept");
        Ok(None)
    }

    /// Returns the root that a signal's wait queued, if it fired.
    async fn deliver_row(&self, seq: i64, message: OutboxMessage, backup: Option<Timestamp>) -> Result<Option<RootId>> {
        let received = Write::DequeueOutbox { seq };
        let delivered = match message {
            OutboxMessage::Root { id, root } => {
                self.actors
                    .begin_unattended_root(id, NewRoot { held: root.held.or(backup), ..*root }, vec![received])
                    .await
            }
            OutboxMessage::Standing { room, id } => {
                let read = self.actors.decide(id.root, move |tx| Ok((tx.record(id.n), tx.text_before_question(id.n))));
                let (record, before) = read.await?;
                let whole = self.context.long_texts().whole(&(record, before.map(ComposedText::from)));
                let (record, before): (Record, Option<Text>) = whole.await?;
                let text_before_question = before.filter(|words| !words.is_empty());
                self.rooms.on_turn_update(room, record, text_before_question, received).await
            }
            OutboxMessage::Usage { room, bot, usage } => self.rooms.on_bot_usage(room, bot, usage, received).await,
            OutboxMessage::Stop { id } => {
                self.actors
                    .decide(id.root, move |tx| {
                        tx.draft.write([received]);
                        tx.stop_sparing_started(id.n);
                        Ok(())
                    })
                    .await
            }
            OutboxMessage::Answer { id, by, text } => {
                self.actors
                    .decide(id.root, move |tx| {
                        tx.draft.write([received]);
                        // If another answer came first, that one stands.
                        tx.answer(id.n, Speaker::Person { name: by }, text, None).ok();
                        Ok(())
                    })
                    .await
            }
            OutboxMessage::Signal { wait_id, data } => {
                let fired = self.actors.decide(wait_id.root, move |tx| {
                    tx.draft.write([received]);
                    tx.fire_wait(wait_id, data.as_deref());
                    Ok(tx.draft.emitted().iter().find_map(|logged| match logged.event.change {
                        Change::WaitEnded { to, .. } => to,
                        _ => None,
                    }))
                });
                return fired.await;
            }
        };
        delivered.map(|()| None)
    }
}
