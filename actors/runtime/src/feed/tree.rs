//! A tree's records as a snapshot, and then as the patches that keep it current, between its bots' words and tool calls.

use bytes::Bytes;
use serde_json::json;
use tokio::time::Instant;
use wardroom_core::Result;
use wardroom_schema::RootId;

use super::{
    chat::{SharedCalls, TreeCalls},
    frames::{self, AgUiRun},
    shared::{SharedState, SharedStates},
    shared_tree::{SharedTree, TreeUpdate, ViewerPosition},
    tree_snapshot::SnapshotParts,
    tree_watch::TreeWatch,
    tree_words::TreeWords,
};
use crate::{access::Caller, long_texts::AnswerChunks, trees::TreeReads};

/// The service that opens trees' feeds.
#[derive(Clone)]
pub struct TreeFeeds {
    reads: TreeReads,
    open: SharedStates<RootId, SharedTree>,
    calls: SharedCalls,
}

impl TreeFeeds {
    pub(crate) fn new(reads: TreeReads) -> Self {
        Self { reads, open: SharedStates::default(), calls: SharedCalls::default() }
    }

    pub async fn open(&self, caller: Caller, root: RootId, run: Option<AgUiRun>) -> Result<TreeFeed> {
        let watch = TreeWatch::open(&self.reads, caller, root)?;
        let shared = self.open.join(root, || SharedTree::new(self.reads.clone(), root));
        // A tree that cannot be read is refused here, while the answer can still say so.
        shared.lock().await.refresh().await?;
        let (words, calls) = (TreeWords::default(), TreeCalls::open(&self.calls, &self.reads, root).await?);
        Ok(TreeFeed {
            root,
            watch,
            shared,
            words,
            calls,
            position: None,
            snapshot: None,
            chunks: None,
            run,
            finished: false,
        })
    }
}

pub struct TreeFeed {
    root: RootId,
    watch: TreeWatch,
    shared: SharedState<RootId, SharedTree>,
    words: TreeWords,
    calls: TreeCalls,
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
            if self.position.is_some()
                && let Some(frames) = self.calls.next_frames(&self.watch).await?
            {
                self.chunks = Some(self.watch.reads.context.long_texts().chunks(frames));
                continue;
            }
            let update = if self.watch.take_commit() {
                let update = self.shared.lock().await.update(&mut self.position).await?;
                self.calls.catch_up().await?;
                update
            } else {
                None
            };
            match update {
                Some(TreeUpdate::Snapshot(parts)) => self.snapshot = Some(parts),
                Some(TreeUpdate::Delta(frame)) => {
                    self.chunks = Some(self.watch.reads.context.long_texts().chunks(frame))
                }
                None if self.calls.has_untold() => {}
                None => {
                    if let Some(frames) = self.next_words().or_else(|| self.finish_if_ended()) {
                        return Ok(Some(frames));
                    }
                    if !self.watch.changed_before(silence_ends).await? {
                        return Ok(Some(frames::KEEP_ALIVE));
                    }
                }
            }
        }
        Ok(None)
    }

    fn next_words(&mut self) -> Option<Bytes> {
        let mut replies = self.watch.reads.actors.partial_replies().of_tree(self.root);
        replies.retain(|reply| reply.is_for_owner || self.watch.caller.is_operator());
        self.words.next_frames(replies)
    }

    fn finish_if_ended(&mut self) -> Option<Bytes> {
        let run = self.run.as_ref()?;
        self.finished = self.position?.has_ended;
        self.finished.then(|| run.finished(json!({"type": "success"})))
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
