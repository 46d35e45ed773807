//! External runtimes: they hand out work as a bot would, and read the results from an inbox.

use std::collections::BTreeMap;

use wardroom_core::{Fault, Result, outbox::NewRoot, thread};
use wardroom_schema::{
    ItemId, Refusal, RootId, Text,
    runtime::{Acknowledge, Acknowledged, Coordinate, Inbox, Job, Origin, Record, Speaker},
};
use wardroom_tree::{Coordinated, Errand, Intent, Rules, Surroundings};

use super::{Runtime, deadline, messages::speaker, missing, turns::keeping};
use crate::{
    access::{Caller, Once},
    supervisor::Topic,
};

/// One read of the inbox gives at most this many items, and one acknowledgement takes ten times as many.
const INBOX_PAGE: usize = 100;

fn runtime_of(caller: &Caller) -> Result<(Text, Origin), Refusal> {
    match speaker(caller)? {
        Speaker::Runtime { name } => Ok((name, caller.origin()?)),
        _ => Err(Refusal::not_allowed("this needs a runtime's token")),
    }
}

impl Runtime {
    pub async fn job(&self, caller: &Caller, args: Coordinate, once: Once) -> Result<Job> {
        if let Some(job) = once.kept()? {
            return Ok(job);
        }
        let (name, origin) = runtime_of(caller)?;
        if args.room_id.is_some() {
            return Err(Refusal::not_allowed("only a bot hands work into a room").into());
        }
        let call = self.hand_off(args)?;
        if let Some(target) = call.args.answers {
            let errand = Errand::new(
                target,
                call.args.bot_ids[0].clone(),
                speaker(caller)?,
                origin,
                call.args.message,
                Intent::Answer,
            );
            let answer = move |rules: &mut Rules| {
                rules.receive(&errand).map(|receipt| Job {
                    ok: true,
                    id: target.root,
                    receipts: receipt.into_iter().collect(),
                })
            };
            return self
                .decide(target.root, move |rules| keeping(rules, &once, answer))
                .await
                .map_err(missing("assignment"));
        }
        let id = self.fresh_root();
        let first =
            wardroom_tree::first_event(NewRoot::job(origin, name, call.args.message.clone()), id, &self.policy());
        self.create(first, move |rules| match rules.coordinate(0, &call)? {
            Coordinated::Done(receipts) => keeping(rules, &once, |_| Ok(Job { ok: true, id, receipts })),
            // Only a bot's message goes into work under way.
            Coordinated::Elsewhere(_) => Err(Fault::Bug),
        })
        .await
    }

    /// The work under way whose results will come to this runtime's inbox, oldest first.
    pub async fn outstanding(&self, caller: &Caller) -> Result<Vec<Record>> {
        let (name, origin) = runtime_of(caller)?;
        let jobs = thread::standing(&(&*name).into(), &origin).thread_id;
        let mut live: Vec<_> = self.hub().board().live_in(jobs).filter(|id| id.n == 0).collect();
        live.sort();
        live.truncate(INBOX_PAGE);
        let mut records = Vec::new();
        for id in live {
            let read = self.decide_own(caller, id, |rules| {
                // A bot of the runtime's name has its own work in this thread.
                let awaited = rules.node(0).awaiting.iter().filter(|_| !rules.node(0).work.takes_turns());
                Ok(awaited.map(|&n| rules.record_within(rules.policy, n)).collect::<Vec<_>>())
            });
            records.extend(read.await.or_else(Fault::skip_damaged)?);
        }
        records.truncate(INBOX_PAGE);
        Ok(records)
    }

    /// The oldest items that have not been acknowledged. It waits only while there are none.
    pub async fn inbox(&self, caller: &Caller, wait: Option<f64>) -> Result<Inbox> {
        let (_, reader) = runtime_of(caller)?;
        let until = deadline(wait)?;
        let mut changes = self.hub().topics.subscribe(Topic::inbox(&reader));
        loop {
            let mut items = Vec::new();
            for (root, ids) in by_tree(self.store().inbox(&reader, INBOX_PAGE as u32)?) {
                let read = self.decide(root, move |rules| {
                    Ok(ids.iter().filter_map(|&id| rules.inbox_item(rules.policy, id)).collect::<Vec<_>>())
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
        if ids.len() > 10 * INBOX_PAGE {
            return Err(Refusal::invalid(format!("acknowledge at most {} items at a time", 10 * INBOX_PAGE)).into());
        }
        let acknowledgements = by_tree(ids).into_iter().map(|(root, ids)| {
            let reader = reader.clone();
            self.decide(root, move |rules| {
                let own = rules.origin.mixes_with(&reader);
                Ok(ids.into_iter().filter(|&id| own && rules.acknowledge(id)).count())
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
