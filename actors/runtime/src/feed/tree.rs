//! A tree's records as a snapshot, and then as the patches that keep it current.

use std::sync::Arc;

use bytes::Bytes;
use dashmap::DashMap;
use serde_json::json;
use tokio::time::Instant;
use wardroom_core::Result;
use wardroom_schema::RootId;

use super::{
    frames::{self, AgUiRun},
    shared_tree::{SharedTree, TreeUpdate, ViewerPosition},
    tree_snapshot::SnapshotParts,
    tree_watch::TreeWatch,
};
use crate::{access::Caller, long_texts::AnswerChunks, trees::TreeReads};

type OpenTrees = Arc<DashMap<RootId, Arc<tokio::sync::Mutex<SharedTree>>>>;

/// The service that opens trees' feeds.
#[derive(Clone)]
pub struct TreeFeeds {
    reads: TreeReads,
    open: OpenTrees,
}

impl TreeFeeds {
    pub(crate) fn new(reads: TreeReads) -> Self {
        Self { reads, open: OpenTrees::default() }
    }

    pub async fn open(&self, caller: Caller, root: RootId, run: Option<AgUiRun>) -> Result<TreeFeed> {
        let watch = TreeWatch::open(&self.reads, caller, root)?;
        let shared =
            self.open.entry(root).or_insert_with(|| Arc::new(SharedTree::new(self.reads.clone(), root).into()));
        let viewer = TreeViewer { root, shared: Some(shared.clone()), open: self.open.clone() };
        drop(shared);
        // A tree that cannot be read is refused here, while the answer can still say so.
        viewer.shared().lock().await.refresh().await?;
        Ok(TreeFeed { watch, viewer, position: None, snapshot: None, chunks: None, run, finished: false })
    }
}

/// One viewer's hold on what the viewers of a tree share. The last to be dropped frees that.
struct TreeViewer {
    root: RootId,
    shared: Option<Arc<tokio::sync::Mutex<SharedTree>>>,
    open: OpenTrees,
}

impl TreeViewer {
    fn shared(&self) -> &tokio::sync::Mutex<SharedTree> {
        self.shared.as_ref().expect("it is held until the viewer is dropped")
    }
}

impl Drop for TreeViewer {
    fn drop(&mut self) {
        self.shared = None;
        self.open.remove_if(&self.root, |_, shared| Arc::strong_count(shared) == 1);
    }
}

pub struct TreeFeed {
    watch: TreeWatch,
    viewer: TreeViewer,
    /// Where the reader will be once it has the frame that is being sent.
    position: Option<ViewerPosition>,
    /// What is left of that frame.
    snapshot: Option<SnapshotParts>,
    chunks: Option<AnswerChunks>,
    /// A feed that is framed as a run finishes with its tree. Any other stays open, or its reader would reconnect for ever.
    run: Option<AgUiRun>,
    finished: bool,
}

impl TreeFeed {
    /// The next bytes. A large frame comes in several pieces.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let silence_ends = Instant::now() + frames::KEEP_ALIVE_INTERVAL;
        while !self.finished {
            let piece = self.rest_of_frame().await?;
            self.watch.check()?;
            if piece.is_some() {
                return Ok(piece);
            }
            if let Some(run) = self.run.as_ref().filter(|_| self.position.is_some_and(|at| at.has_ended)) {
                self.finished = true;
                return Ok(Some(run.finished(json!({"type": "success"}))));
            }
            let update = self.viewer.shared().lock().await.update(&mut self.position).await?;
            match update {
                Some(TreeUpdate::Snapshot(parts)) => self.snapshot = Some(parts),
                Some(TreeUpdate::Delta(frame)) => {
                    self.chunks = Some(self.watch.reads.context.long_texts().chunks(frame))
                }
                None if self.watch.changed_before(silence_ends).await? => {}
                None => return Ok(Some(frames::KEEP_ALIVE)),
            }
        }
        Ok(None)
    }

    async fn rest_of_frame(&mut self) -> Result<Option<Bytes>> {
        let texts = self.watch.reads.context.long_texts();
        loop {
            if let Some(chunks) = &mut self.chunks
                && let Some(chunk) = chunks.next().await?
            {
                return Ok(Some(chunk));
            }
            let Some(parts) = self.snapshot.take() else { return Ok(None) };
            let (part, rest) = texts.threads().run(move |store| parts.next_part(store)).await?;
            (self.chunks, self.snapshot) = (Some(texts.chunks(part)), rest);
        }
    }
}
