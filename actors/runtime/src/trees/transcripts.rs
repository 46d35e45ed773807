//! Reading a thread's transcript from its assignments' trees.

use std::collections::BTreeMap;

use wardroom_core::{Fault, Result, thread, thread::ThreadFacts};
use wardroom_schema::{
    AssignmentId, BotId, RootId, ThreadId,
    runtime::{Assignee, Entry, Requester, Transcript},
};
use wardroom_tree::text::compose;

use super::TreeReads;
use crate::{
    access::Caller,
    paging::{page, page_size},
};

impl TreeReads {
    /// The lines of a thread's latest assignments, or of those before `before`.
    pub async fn thread(
        &self,
        caller: &Caller,
        id: ThreadId,
        before: Option<AssignmentId>,
        limit: Option<u32>,
    ) -> Result<Transcript> {
        let ThreadFacts { bot, kind, person, .. } = self.own_thread(caller, id)?;
        let size = page_size(limit, 50, 200)?;
        let (assignments, next) = page(self.context.store().threads().assignments(id, before, size + 1)?, size);
        let mut by_tree = BTreeMap::<_, Vec<_>>::new();
        for AssignmentId { root, n } in assignments {
            by_tree.entry(root).or_default().push(n);
        }
        let mut messages = Vec::new();
        for (root, assignments) in by_tree {
            messages.extend(self.entries(root, assignments).await.or_else(Fault::skip_damaged)?);
        }
        messages.sort_by_key(|entry| entry.at);
        Ok(Transcript { id, bot, person, kind, closed: self.context.store().threads().is_closed(id)?, messages, next })
    }

    /// The caller's standing thread with a bot, which has an id before anything is said in it.
    pub async fn standing_thread(
        &self,
        caller: &Caller,
        bot: BotId,
        before: Option<AssignmentId>,
        limit: Option<u32>,
    ) -> Result<Transcript> {
        caller.check_may_address(&bot)?;
        let origin = caller.origin()?;
        let Assignee { thread_id: id, thread_kind: kind, .. } = thread::standing(&bot, &origin);
        if self.context.store().threads().facts(id)?.is_some() {
            return self.thread(caller, id, before, limit).await;
        }
        self.context.policy().check_route(&origin, &Requester::Person { name: origin.person.clone() }, &bot)?;
        Ok(Transcript { id, bot, person: origin.person, kind, closed: false, messages: Vec::new(), next: None })
    }

    pub(super) fn own_thread(&self, caller: &Caller, id: ThreadId) -> Result<ThreadFacts> {
        let owns = |facts: &ThreadFacts| {
            let audience =
                |origin| facts.has_audience(&origin) || (!origin.is_outside() && facts.person == origin.person);
            caller.is_operator() || (caller.may_address(&facts.bot) && caller.origin().is_ok_and(audience))
        };
        self.context.store().threads().facts(id)?.filter(owns).ok_or(Fault::not_found("thread"))
    }

    async fn entries(&self, root: RootId, assignments: Vec<u32>) -> Result<Vec<Entry>> {
        let read = self.actors.decide(root, move |tx| {
            let moments = tx.moments_after(assignments.into_iter(), 0).into_iter();
            let entry = |(node, moment)| Some((tx.transcript_entry(node, moment)?, moment.may_be_silent()));
            Ok(moments.filter_map(entry).collect::<Vec<_>>())
        });
        let mut entries = Vec::new();
        for (entry, may_be_silent) in read.await? {
            let text = entry.text.clone();
            let is_silent = move |store: &wardroom_store::Store| Ok(compose(&text, store.bodies())?.is_empty());
            if !(may_be_silent && self.context.long_texts().threads().run(is_silent).await?) {
                entries.push(entry);
            }
        }
        Ok(entries)
    }
}
