//! External runtimes: they hand out work as a bot would, and read the results from an inbox.

use std::collections::BTreeMap;

use wardroom_core::{Fault, Result, outbox::NewRoot, thread};
use wardroom_schema::{
    ItemId, Refusal, RootId, Text,
    runtime::{Acknowledge, Acknowledged, Coordinate, Inbox, Job, Origin, Record, Speaker},
};
use wardroom_tree::{CoordinateOutcome, CrossTreeIntent, CrossTreeMessage, TreeTransaction, first_event};

use super::{TreeActors, commands::speaker, not_found_as, run_and_save_answer};
use crate::{
    access::{Caller, IdempotencyKey},
    context::RuntimeContext,
    long_poll::poll_deadline,
    supervisor::PollTopic,
};

/// One read of the inbox gives at most this many items, and one acknowledgement takes ten times as many.
const INBOX_PAGE_SIZE: usize = 100;

fn runtime_of(caller: &Caller) -> Result<(Text, Origin), Refusal> {
    match speaker(caller)? {
        Speaker::Runtime { name } => Ok((name, caller.origin()?)),
        _ => Err(Refusal::not_allowed("this needs a runtime's token")),
    }
}

/// The service of external runtimes.
#[derive(Clone)]
pub struct Jobs {
    context: RuntimeContext,
    actors: TreeActors,
}

impl Jobs {
    pub(crate) fn new(actors: TreeActors) -> Self {
        Self { context: actors.context().clone(), actors }
    }

    pub async fn job(&self, caller: &Caller, args: Coordinate, idempotency_key: IdempotencyKey) -> Result<Job> {
        if let Some(job) = idempotency_key.stored_answer()? {
            return Ok(job);
        }
        let (name, origin) = runtime_of(caller)?;
        if args.room_id.is_some() {
            return Err(Refusal::not_allowed("only a bot hands work into a room").into());
        }
        let hand_off = self.actors.hand_off(args)?;
        if let Some(target) = hand_off.args.answers {
            let message = CrossTreeMessage::new(
                target,
                hand_off.args.bot_ids[0].clone(),
                speaker(caller)?,
                origin,
                hand_off.args.message,
                CrossTreeIntent::Answer,
            );
            let answer = move |tx: &mut TreeTransaction| {
                tx.receive_message(&message).map(|receipt| Job {
                    ok: true,
                    id: target.root,
                    receipts: receipt.into_iter().collect(),
                })
            };
            return self
                .actors
                .decide(target.root, move |tx| run_and_save_answer(tx, &idempotency_key, answer))
                .await
                .map_err(not_found_as("assignment"));
        }
        self.context.supervisor().check_live_work(&origin)?;
        let id = self.actors.new_root_id();
        let first = first_event(NewRoot::job(origin, name, hand_off.args.message.clone()), id, &self.context.policy());
        self.actors
            .create(first, move |tx| match tx.coordinate(0, &hand_off)? {
                CoordinateOutcome::Done(receipts) => {
                    run_and_save_answer(tx, &idempotency_key, |_| Ok(Job { ok: true, id, receipts }))
                }
                // Only a bot's message goes into work under way.
                CoordinateOutcome::Elsewhere(_) => Err(Fault::Bug),
            })
            .await
    }

    /// The work under way whose results will come to this runtime's inbox, oldest first.
    pub async fn outstanding_jobs(&self, caller: &Caller) -> Result<Vec<Record>> {
        let (name, origin) = runtime_of(caller)?;
        let jobs = thread::standing(&(&*name).into(), &origin).thread_id;
        let mut live: Vec<_> = self.context.supervisor().live_in(jobs).into_iter().filter(|id| id.n == 0).collect();
        live.sort();
        live.truncate(INBOX_PAGE_SIZE);
        let mut records = Vec::new();
        for id in live {
            let read = self.actors.decide_as_owner(caller, id, |tx| {
                // A bot of the runtime's name has its own work in this thread.
                if tx.node(0).work.takes_turns() {
                    return Ok(Vec::new());
                }
                Ok(tx.node(0).awaiting.iter().map(|&n| tx.record_under_policy(tx.policy, n)).collect::<Vec<_>>())
            });
            records.extend(read.await.or_else(Fault::skip_damaged)?);
        }
        records.truncate(INBOX_PAGE_SIZE);
        Ok(records)
    }

    /// The oldest items that have not been acknowledged. It waits only while there are none.
    pub async fn inbox(&self, caller: &Caller, wait: Option<f64>) -> Result<Inbox> {
        let (_, reader) = runtime_of(caller)?;
        let until = poll_deadline(wait)?;
        let mut changes = self.context.supervisor().subscribe(PollTopic::inbox(&reader));
        loop {
            let mut items = Vec::new();
            for (root, ids) in by_tree(self.context.store().trees().inbox(&reader, INBOX_PAGE_SIZE as u32)?) {
                let read = self.actors.decide(root, move |tx| {
                    Ok(ids.iter().filter_map(|&id| tx.inbox_item(tx.policy, id)).collect::<Vec<_>>())
                });
                items.extend(read.await.or_else(Fault::skip_damaged)?);
            }
            if !items.is_empty() || !changes.changed_before(until).await {
                items.sort_by_key(|item| item.at);
                return Ok(Inbox { items });
            }
        }
    }

    /// Acknowledges inbox items. Ignores an id that is unknown, someone else's or already acknowledged.
    pub async fn acknowledge(&self, caller: &Caller, Acknowledge { ids }: Acknowledge) -> Result<Acknowledged> {
        let (_, reader) = runtime_of(caller)?;
        if ids.len() > 10 * INBOX_PAGE_SIZE {
            return Err(
                Refusal::invalid(format!("acknowledge at most {} items at a time", 10 * INBOX_PAGE_SIZE)).into()
            );
        }
        let acknowledgements = by_tree(ids).into_iter().map(|(root, ids)| {
            let reader = reader.clone();
            self.actors.decide(root, move |tx| {
                let own = tx.origin.has_same_audience(&reader);
                Ok(ids.into_iter().filter(|&id| own && tx.acknowledge(id)).count())
            })
        });
        let mut acknowledged = 0;
        for count in acknowledgements.collect::<Vec<_>>() {
            acknowledged += count
                .await
                .or_else(|fault| if matches!(fault, Fault::Refused(_)) { Ok(0) } else { fault.skip_damaged() })?;
        }
        Ok(Acknowledged { acknowledged })
    }
}

fn by_tree(ids: Vec<ItemId>) -> BTreeMap<RootId, Vec<ItemId>> {
    let mut trees = BTreeMap::<_, Vec<_>>::new();
    for id in ids {
        trees.entry(id.root).or_default().push(id);
    }
    trees
}
