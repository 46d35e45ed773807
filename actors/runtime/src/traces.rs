//! Follows all trees' committed events from a stored cursor, for whoever derives spans from them. The log is the only
//! queue, so neither a crash nor a reader that falls behind loses an event or holds one in memory.

use std::{cmp::Reverse, collections::BTreeMap, ops::RangeInclusive};

use wardroom_core::{Fault, Log, Result, apply_stored, begin_stored, decode, write::Write};
use wardroom_schema::{RootId, Timestamp, chain::Logged, runtime::Event};
use wardroom_store::Append;
use wardroom_tree::{Tree, TurnState};

use crate::{context::RuntimeContext, shell::read_state};

const EVENTS_PER_PAGE: usize = 1024;
/// This many of the longest live trees are kept from one page to the next. Any other is folded again when it is needed.
const MAX_KEPT_TREES: usize = 16;

pub struct TraceCursor {
    context: RuntimeContext,
    kept_trees: Vec<Tree>,
}

/// An event, and what a span needs besides.
pub struct TracedEvent<'a> {
    pub logged: &'a Logged<Event>,
    /// The state after it.
    pub tree: &'a Tree,
    /// The number and the start of the turn that it ended or cut.
    pub ended_turn: Option<(u32, Timestamp)>,
}

/// The end of a page of events.
pub struct PageEnd {
    rowid: i64,
    hash: Vec<u8>,
    /// Whether more events may be waiting.
    pub is_full: bool,
}

impl TraceCursor {
    /// Goes on from the stored cursor, or else from the events that are committed after this call.
    pub fn start(context: RuntimeContext) -> Self {
        submit(&context, Write::StartTraceCursor);
        Self { context, kept_trees: Vec::new() }
    }

    /// Deletes any stored cursor, so that what happens while traces are off is never sent.
    pub fn forget(context: &RuntimeContext) {
        if context.store().trace_cursor().is_ok_and(|cursor| cursor.is_some()) {
            submit(context, Write::DeleteTraceCursor);
        }
    }

    /// Visits the next events, each tree's in order, and passes over a tree that is damaged or deleted. This blocks.
    pub fn read_page(&mut self, mut visit: impl FnMut(TracedEvent)) -> Result<Option<PageEnd>> {
        let store = self.context.store();
        let mut rows = store.untraced_events(EVENTS_PER_PAGE)?;
        // A full disk may have refused the cursor at the start.
        if rows.is_empty() && store.trace_cursor()?.is_none() {
            submit(&self.context, Write::StartTraceCursor);
        }
        let mut ranges = BTreeMap::<RootId, (u32, u32)>::new();
        for row in &rows {
            if let Ok(root) = row.stream.parse() {
                ranges.entry(root).or_insert((row.seq, row.seq)).1 = row.seq;
            }
        }
        for (root, (first, last)) in ranges {
            match self.visit_tree(root, first..=last, &mut visit) {
                Ok(()) | Err(Fault::Damaged { .. } | Fault::Refused(_)) => {}
                Err(fault) => return Err(fault),
            }
        }
        let is_full = rows.len() == EVENTS_PER_PAGE;
        Ok(rows.pop().map(|last| PageEnd { rowid: last.rowid, hash: last.hash, is_full }))
    }

    fn visit_tree(
        &mut self,
        root: RootId,
        seqs: RangeInclusive<u32>,
        visit: &mut impl FnMut(TracedEvent),
    ) -> Result<()> {
        let store = self.context.store();
        let after = seqs.start().saturating_sub(1);
        let links = store.streams().checked_links(
            Log::Assignments,
            &root.to_string(),
            after,
            seqs.end().saturating_sub(after),
        )?;
        let kept = self.kept_trees.extract_if(.., |tree| tree.id == root).next();
        let mut tree = match (kept, links.first()) {
            (_, None) => return Ok(()),
            (Some(tree), _) if tree.seq == after => tree,
            (_, Some(first)) if after == 0 => begin_stored(root, &decode::<Tree>(root, first)?.event)?,
            _ => read_state(store, root, Some(after))?.state,
        };
        for link in &links {
            let logged = decode::<Tree>(root, link)?;
            let node = tree.find(logged.event.assignment_id).ok();
            let live_turn = node.and_then(|node| Some((node.turn()?, node.since)));
            let live_turn = live_turn.filter(|&(turn, _)| tree.turn(turn).state == TurnState::Live);
            apply_stored(root, &mut tree, &logged)?;
            let ended_turn = live_turn.filter(|&(turn, _)| tree.turn(turn).state != TurnState::Live);
            visit(TracedEvent { logged: &logged, tree: &tree, ended_turn });
        }
        if !tree.live.is_empty() {
            self.kept_trees.push(tree);
            self.kept_trees.sort_by_key(|tree| Reverse(tree.seq));
            self.kept_trees.truncate(MAX_KEPT_TREES);
        }
        Ok(())
    }

    /// Until this succeeds, `read_page` gives the same events again.
    pub async fn move_past(&self, end: &PageEnd) -> Result<()> {
        self.context.journal().write(vec![Write::MoveTraceCursor { rowid: end.rowid, hash: end.hash.clone() }]).await
    }
}

fn submit(context: &RuntimeContext, write: Write) {
    context.journal().submit(Append { extension: None, writes: vec![write] }, drop);
}
