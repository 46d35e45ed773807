//! A tree's records as a snapshot, and then as the patches that keep it current.

use bytes::Bytes;
use serde_json::json;
use tokio::time::Instant;
use wardroom_core::Result;
use wardroom_schema::{RootId, runtime::TreeView};

use super::{frames, frames::AgUiRun, patch::Patch, tree_cursor::TreeCursor};
use crate::{access::Caller, trees::TreeReads};

pub struct TreeFeed {
    cursor: TreeCursor,
    /// The view that the reader was last sent.
    sent: Option<TreeView>,
    /// A feed that is framed as a run finishes with its tree. Any other stays open, or its reader would reconnect for ever.
    run: Option<AgUiRun>,
    finished: bool,
}

impl TreeFeed {
    pub async fn open(reads: &TreeReads, caller: Caller, root: RootId, run: Option<AgUiRun>) -> Result<Self> {
        // Reading a tree logs why its work is held up, so the snapshot says what a plain read would.
        reads.tree(&caller, root).await?;
        Ok(Self { cursor: TreeCursor::open(reads, caller, root).await?, sent: None, run, finished: false })
    }

    /// A reader that fell behind gets all that it missed in one delta.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        if self.finished {
            return Ok(None);
        }
        if let Some(run) = &self.run
            && self.sent.is_some()
            && self.cursor.tree.live.is_empty()
        {
            self.finished = true;
            return Ok(Some(run.finished(json!({"type": "success"}), None)));
        }
        let silence_ends = Instant::now() + frames::KEEP_ALIVE_INTERVAL;
        loop {
            while !self.cursor.read(|_, _| ()).await? {}
            if self.sent.as_ref().is_none_or(|sent| sent.seq < self.cursor.tree.seq) {
                let view = self.cursor.tree.view();
                let frame = match &self.sent {
                    Some(sent) => frames::delta(view.seq, &patch(sent, &view).0),
                    None => frames::snapshot(view.seq, &view),
                };
                self.sent = Some(view);
                return Ok(Some(frame));
            }
            if !self.cursor.changed_before(silence_ends).await? {
                return Ok(Some(frames::KEEP_ALIVE));
            }
        }
    }
}

/// A tree only gains records, at its end, so only those that differ are turned into JSON.
fn patch(old: &TreeView, new: &TreeView) -> Patch {
    let mut patch = Patch::default();
    patch.replace("/seq", new.seq);
    for (n, (old, new)) in old.assignments.iter().zip(&new.assignments).enumerate() {
        patch.diff(&format!("/assignments/{n}"), old, new);
    }
    patch.slide("/assignments", 0, new.assignments.iter().skip(old.assignments.len()).map(|record| json!(record)));
    patch
}
