//! What all viewers of a tree share: its records as last read from its actor, and the latest changes to them. Each
//! change is found and serialised once.

use std::{collections::VecDeque, sync::Arc};

use wardroom_core::Result;
use wardroom_schema::{RootId, body::JsonWithGaps, runtime::Record};

use super::{frames, record_patch::RecordPatch, tree_snapshot::SnapshotParts};
use crate::{notifier::Subscription, supervisor::PollTopic, trees::TreeReads};

/// A viewer that is further behind than this many changes, or bytes of them, gets a new snapshot.
const MAX_KEPT_CHANGES: usize = 256;
const MAX_KEPT_BYTES: usize = 2 << 20;

pub(super) struct SharedTree {
    reads: TreeReads,
    root: RootId,
    commits: Subscription<PollTopic>,
    /// Stays set if the viewer that was refreshing has gone, so that the next one does it.
    is_stale: bool,
    position: ViewerPosition,
    records: Vec<Arc<Record>>,
    /// The operations of the latest revisions, oldest first, each with a comma before it.
    changes: VecDeque<JsonWithGaps>,
}

/// A state of the shared records.
#[derive(Clone, Copy, Default)]
pub(super) struct ViewerPosition {
    seq: u32,
    /// Counts the changes. An event may make none.
    revision: usize,
    pub has_ended: bool,
}

pub(super) enum TreeUpdate {
    Snapshot(SnapshotParts),
    Delta(JsonWithGaps),
}

impl SharedTree {
    pub fn new(reads: TreeReads, root: RootId) -> Self {
        let commits = reads.context.supervisor().subscribe(PollTopic::Tree(root));
        let (position, records, changes) = Default::default();
        Self { reads, root, commits, is_stale: true, position, records, changes }
    }

    /// The frame that brings a viewer up to date, if an event has been committed since its `position`.
    pub async fn update(&mut self, position: &mut Option<ViewerPosition>) -> Result<Option<TreeUpdate>> {
        self.refresh().await?;
        if position.is_some_and(|sent| sent.seq == self.position.seq) {
            return Ok(None);
        }
        let missed = position.replace(self.position).map(|sent| self.position.revision - sent.revision);
        let Some(first) = missed.and_then(|missed| self.changes.len().checked_sub(missed)) else {
            return Ok(Some(TreeUpdate::Snapshot(SnapshotParts::new(self.position.seq, self.present_records()))));
        };
        let seq = self.position.seq;
        let (start, end) = frames::around_state("STATE_DELTA", seq, "delta");
        let text = format!(r#"{start}[{{"op":"replace","path":"/seq","value":{seq}}}"#);
        let mut frame = JsonWithGaps { text, gaps: Vec::new() };
        self.changes.range(first..).for_each(|change| frame.append(change));
        frame.text.extend(["]", &end]);
        Ok(Some(TreeUpdate::Delta(frame)))
    }

    /// Reads the records that have changed, if the tree has committed anything.
    pub async fn refresh(&mut self) -> Result<()> {
        self.is_stale |= self.commits.take_change();
        if !self.is_stale {
            return Ok(());
        }
        let known = self.position.seq;
        let read = self.reads.actors.decide(self.root, move |tx| {
            Ok((tx.seq, tx.live.is_empty(), tx.changed_since(known).map(|n| tx.record(n)).collect::<Vec<_>>()))
        });
        let (seq, has_ended, records) = read.await?;
        if known == 0 {
            self.records = records.into_iter().map(Arc::new).collect();
        } else {
            self.change(records)?;
        }
        (self.position.seq, self.position.has_ended, self.is_stale) = (seq, has_ended, false);
        Ok(())
    }

    /// The records as a plain read gives them. The shared ones, and so the deltas, follow the log alone.
    fn present_records(&self) -> Vec<Arc<Record>> {
        let present = |record: &Arc<Record>| match self.reads.new_hold_up(record) {
            Some(hold_up) => Arc::new(Record { waiting_on: Some(hold_up), ..Record::clone(record) }),
            None => record.clone(),
        };
        self.records.iter().map(present).collect()
    }

    /// Takes these records, in order, in place of those that it has. A tree only gains records, at its end.
    fn change(&mut self, records: Vec<Record>) -> Result<()> {
        let mut patch = RecordPatch::default();
        for record in &records {
            patch.add(self.records.get(record.id.n as usize).map(Arc::as_ref), record);
        }
        if patch.0.text.is_empty() {
            return Ok(());
        }
        self.changes.push_back(self.reads.context.long_texts().fill_if_small(patch.0)?);
        self.position.revision += 1;
        for record in records {
            match self.records.get_mut(record.id.n as usize) {
                Some(old) => *old = record.into(),
                None => self.records.push(record.into()),
            }
        }
        let mut bytes: usize = self.changes.iter().map(|change| change.text.len()).sum();
        while self.changes.len() > MAX_KEPT_CHANGES || (bytes > MAX_KEPT_BYTES && self.changes.len() > 1) {
            bytes -= self.changes.pop_front().map_or(0, |oldest| oldest.text.len());
        }
        Ok(())
    }
}
