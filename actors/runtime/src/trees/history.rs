//! Reads that need a tree's whole log: a past turn's envelope, and the export. Both block while they read.

use wardroom_core::{Fault, Log, Result};
use wardroom_schema::{
    RootId, TurnId,
    chain::ExportLine,
    runtime::{Change, TurnEnvelope},
};
use wardroom_store::Store;
use wardroom_tree::TurnDispatch;

use super::{TreeReads, not_found_as};
use crate::access::Caller;

/// An event may hold a whole result, so this bounds what an export keeps in memory.
const PAGE_SIZE: u32 = 64;

/// A cursor over the events that a tree had when its export was requested.
pub struct TreeExport {
    store: Store,
    pub root: RootId,
    sent: u32,
    total: u32,
}

impl TreeExport {
    /// The next lines, or `None` at the end.
    pub fn next_page(&mut self) -> Result<Option<String>> {
        let stream = self.root.to_string();
        let mut lines = String::new();
        let links = self.store.streams().checked_links(
            Log::Assignments,
            &stream,
            self.sent,
            PAGE_SIZE.min(self.total - self.sent),
        )?;
        for link in links {
            self.sent = link.seq.min(self.total);
            let line = ExportLine::of(&stream, self.total, link).and_then(|line| serde_json::to_string(&line));
            lines += &line.map_err(|error| Fault::Damaged { stream: stream.clone(), why: error.to_string() })?;
            lines.push('\n');
        }
        Ok((!lines.is_empty()).then_some(lines))
    }
}

impl TreeReads {
    /// Rebuilds a turn's envelope from the tree as it was when the turn started, with the function that first built it.
    pub fn envelope(&self, caller: &Caller, id: TurnId) -> Result<TurnEnvelope> {
        let history = self.actors.registry().history(id.root).map_err(not_found_as("turn"))?;
        let starts = |change: &Change| matches!(change, Change::Started { turn_id, .. } if *turn_id == id);
        let started = history.events.iter().find(|logged| starts(&logged.event.change));
        let tree = history.fold(Some(started.ok_or(Fault::not_found("turn"))?.seq))?;
        if !caller.owns(&tree.origin) {
            return Err(Fault::not_found("turn"));
        }
        Ok(TurnEnvelope { envelope: tree.describe_turn(&self.context.policy(), id, TurnDispatch::default()).envelope })
    }

    pub async fn export(&self, caller: &Caller, root: RootId) -> Result<TreeExport> {
        self.events(caller, root, 0, Some(1), None).await?;
        let head = self.context.store().streams().head(&root.to_string())?.ok_or(Fault::not_found("assignment"))?;
        Ok(TreeExport { store: self.context.store().clone(), root, sent: 0, total: head.version })
    }
}
