//! Reading a tree's past: its events, its records at any of them, a turn's envelope, and the export. None of this wakes
//! the tree, except to find where a turn began.

use wardroom_core::{Fault, Log, Result, begin_stored, decode};
use wardroom_schema::{
    Refusal, RootId, TurnId,
    chain::{ExportLine, Logged},
    runtime::{Event, EventPage, TreeView, TurnEnvelope},
    token::TokenKind,
};
use wardroom_store::Store;
use wardroom_tree::{Tree, TurnDispatch};

use super::{TreeReads, not_found_as};
use crate::{
    access::Caller, long_poll::poll_deadline, long_texts::LongTexts, paging::page_size, shell::read_state,
    supervisor::PollTopic,
};

/// A page of an export has this many events at most, and ends with the one that takes it past this many bytes.
const MAX_EXPORT_PAGE_EVENTS: u32 = 64;
const EXPORT_PAGE_BYTES: usize = 128 << 10;

/// A cursor over the events that a tree had when its export was requested.
#[derive(Clone)]
pub struct TreeExport {
    texts: LongTexts,
    pub root: RootId,
    sent: u32,
    total: u32,
}

impl TreeExport {
    /// The next lines and the cursor after them, or `None` at the end.
    pub async fn next_page(self) -> Result<Option<(String, Self)>> {
        if self.sent == self.total {
            return Ok(None);
        }
        self.texts.clone().threads().run(|store| self.read_page(store).map(Some)).await
    }

    fn read_page(mut self, store: &Store) -> Result<(String, Self)> {
        let stream = self.root.to_string();
        let mut lines = String::new();
        let limit = MAX_EXPORT_PAGE_EVENTS.min(self.total - self.sent);
        for link in store.streams().checked_links(Log::Assignments, &stream, self.sent, limit)? {
            self.sent = link.seq;
            let line = ExportLine::of(&stream, self.total, store.bodies().whole_link(link)?);
            let line = line.and_then(|line| serde_json::to_string(&line));
            lines += &line.map_err(|error| Fault::Damaged { stream: stream.clone(), why: error.to_string() })?;
            lines.push('\n');
            if lines.len() > EXPORT_PAGE_BYTES {
                break;
            }
        }
        if lines.is_empty() { Err(Fault::not_found("assignment")) } else { Ok((lines, self)) }
    }
}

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
        let started = self.actors.decide_as_owner(caller, id.root.assignment(), move |tx| Ok(tx.find_turn(id)?.seq));
        let unknown = |fault| if fault == Fault::not_found("assignment") { Fault::not_found("turn") } else { fault };
        let policy = self.context.policy();
        let describe = move |tree: &Tree| tree.describe_turn(&policy, id, TurnDispatch::default()).envelope;
        Ok(TurnEnvelope { envelope: self.read_past(id.root, started.await.map_err(unknown)?, describe).await? })
    }

    pub fn export(&self, caller: &Caller, root: RootId) -> Result<TreeExport> {
        self.check_owner(caller, root)?;
        let head = self.context.store().streams().head(&root.to_string())?.ok_or(Fault::not_found("assignment"))?;
        Ok(TreeExport { texts: self.context.long_texts().clone(), root, sent: 0, total: head.version })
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
