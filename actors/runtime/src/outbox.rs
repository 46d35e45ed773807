//! Delivering what one stream owes another.

use std::sync::Arc;

use wardroom_admission::RETRY_DELAY;
use wardroom_core::{
    Fault, Result,
    outbox::{NewRoot, OutboxMessage},
    write::Write,
};
use wardroom_schema::{
    Text, Timestamp,
    body::ComposedText,
    runtime::{Record, Speaker},
};

use crate::{context::RuntimeContext, rooms::Rooms, trees::TreeActors};

const OUTBOX_PAGE_SIZE: u32 = 256;

/// Hands each row of the outbox to the tree or room that it is for.
#[derive(Clone)]
pub(crate) struct Outbox {
    context: RuntimeContext,
    actors: TreeActors,
    rooms: Arc<Rooms>,
    /// Held while the outbox is being delivered.
    delivery_lock: Arc<tokio::sync::Mutex<()>>,
}

impl Outbox {
    pub(crate) fn new(actors: TreeActors, rooms: Arc<Rooms>) -> Self {
        Self { context: actors.context().clone(), actors, rooms, delivery_lock: Arc::default() }
    }

    /// As `deliver`, and tries again after each retryable fault.
    pub(crate) async fn deliver_until_done(&self) {
        while let Err(fault) = self.deliver(None).await {
            tracing::warn!(%fault, "the outbox will be delivered again");
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Delivers every outbox row, and returns how many. Each is deleted in its receiver's transaction, so none is lost
    /// or received twice. Given the time of a `backup`, the roots that the rows begin are held.
    pub(crate) async fn deliver(&self, backup: Option<Timestamp>) -> Result<usize> {
        let _guard = self.delivery_lock.lock().await;
        let mut after = String::new();
        let mut delivered = 0;
        loop {
            let page = self.context.store().outbox(&after, OUTBOX_PAGE_SIZE)?;
            let Some((last, _)) = page.last() else { return Ok(delivered) };
            after = last.clone();
            for (key, body) in page {
                match self.deliver_row(key.clone(), &body, backup).await {
                    Err(fault) if fault.is_retryable() => return Err(fault),
                    // Its stream was logged when it was found damaged. The row waits for a repair.
                    Err(Fault::Damaged { stream, .. }) if stream != key => {}
                    Err(fault) => tracing::error!(key, %fault, "this outbox row cannot be delivered, and is kept"),
                    Ok(()) => delivered += 1,
                }
            }
        }
    }

    async fn deliver_row(&self, key: String, body: &str, backup: Option<Timestamp>) -> Result<()> {
        let message = serde_json::from_str(body)
            .map_err(|error| Fault::Damaged { stream: key.clone(), why: error.to_string() })?;
        let received = Write::DequeueOutbox { key };
        match message {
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
                self.actors
                    .decide(wait_id.root, move |tx| {
                        tx.draft.write([received]);
                        tx.fire_wait(wait_id, data.as_deref());
                        Ok(())
                    })
                    .await
            }
        }
    }
}
