//! Reading a tree's past: its events, its records at any of them, and a turn's envelope. None of this wakes the tree,
//! except to find where a turn began.

use wardroom_core::{Fault, Log, Result, begin_stored, decode};
use wardroom_schema::{
    Refusal, RootId, TurnId,
    chain::Logged,
    runtime::{Event, EventPage, TreeView, TurnEnvelope},
    token::TokenKind,
};
use wardroom_tree::{Tree, TurnDispatch};

use super::{TreeReads, not_found_as};
use crate::{access::Caller, long_poll::poll_deadline, paging::page_size, shell::read_state, supervisor::PollTopic};

impl TreeReads {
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
        self.check_owner(caller, root)?;
        loop {
            let mut events = self.read_events(root, after, size + 1)?;
            if !events.is_empty() || !changes.changed_before(until).await {
                let next = events.drain((size as usize).min(events.len())..).next().map(|beyond| beyond.seq - 1);
                return Ok(EventPage { events, next });
            }
        }
    }

    /// The tree as it stood after event `seq`.
    pub async fn tree_at(&self, caller: &Caller, root: RootId, seq: u32) -> Result<TreeView> {
        self.check_owner(caller, root)?;
        if seq == 0 {
            return Err(Refusal::invalid("events are numbered from 1").into());
        }
        let policy = (caller.kind() == TokenKind::Runtime).then(|| self.context.policy());
        self.read_past(root, seq, |tree| policy.map_or_else(|| tree.view(), |policy| tree.view_under_policy(&policy)))
            .await
    }

    /// Rebuilds a turn's envelope from the tree as it was when the turn started, with the function that first built it.
    pub async fn envelope(&self, caller: &Caller, id: TurnId) -> Result<TurnEnvelope> {
        let started = self.actors.decide_as_owner(caller, id.root.assignment(), move |tx| {
            // A turn that continues has the envelope of the one that was cut.
            let n = tx.find_turn(id)?.continues.unwrap_or(id.n);
            Ok((TurnId { n, ..id }, tx.turn(n).seq))
        });
        let unknown = |fault| if fault == Fault::not_found("assignment") { Fault::not_found("turn") } else { fault };
        let policy = self.context.policy();
        let (id, seq) = started.await.map_err(unknown)?;
        let describe = move |tree: &Tree| tree.describe_turn(&policy, id, TurnDispatch::default()).envelope;
        Ok(TurnEnvelope { envelope: self.read_past(id.root, seq, describe).await? })
    }

    /// Refuses anyone but the tree's owner, from its first event alone.
    pub(crate) fn check_owner(&self, caller: &Caller, root: RootId) -> Result<()> {
        let first = self.read_events(root, 0, 1)?.pop();
        let tree = first.map(|first| begin_stored::<Tree>(root, &first.event)).transpose()?;
        tree.filter(|tree| caller.owns(&tree.origin)).map(drop).ok_or(Fault::not_found("assignment"))
    }

    fn read_events(&self, root: RootId, after: u32, limit: u32) -> Result<Vec<Logged<Event>>> {
        let links = self.context.store().streams().checked_links(Log::Assignments, &root.to_string(), after, limit)?;
        links.iter().map(|link| decode::<Tree>(root, link)).collect()
    }

    async fn read_past<T: Send + 'static>(
        &self,
        root: RootId,
        seq: u32,
        read: impl FnOnce(&Tree) -> T + Send + 'static,
    ) -> Result<T> {
        let past = self.context.past_threads().run(move |store| Ok(read(&read_state(store, root, Some(seq))?.state)));
        past.await.map_err(not_found_as("assignment"))
    }
}
