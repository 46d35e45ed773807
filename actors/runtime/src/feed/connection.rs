//! One reader of a room's feed.

use bytes::Bytes;
use serde_json::json;
use tokio::sync::mpsc;
use wardroom_core::{Fault, Result};
use wardroom_schema::TokenId;
use wardroom_store::{Store, TokenKey};

use super::{AgUiRun, FeedSubscription};

/// What a feed's actor queues for a connection.
#[derive(Clone)]
pub(super) enum FeedItem {
    Frame(Bytes),
    /// Some of the room's tokens were revoked, so what follows may not be this reader's to see.
    Recheck,
    /// The frames so far show the room's end.
    Ended,
}

/// Server-sent events: a snapshot, and then what changes.
pub struct FeedConnection {
    items: mpsc::Receiver<FeedItem>,
    pub(super) subscription: FeedSubscription,
    token: Option<(TokenId, Store)>,
    /// A feed that is framed as a run finishes with its room. Any other stays open, or its reader would reconnect for ever.
    run: Option<AgUiRun>,
    finished: bool,
}

impl FeedConnection {
    pub(super) async fn open(subscription: FeedSubscription) -> Result<Self> {
        Ok(Self { items: subscription.attach().await?, subscription, token: None, run: None, finished: false })
    }

    /// Makes the connection last only as long as `token`. Checks the token too, since it may have been revoked
    /// meanwhile.
    pub(crate) fn bound_to_token(self, token: TokenId, store: Store) -> Result<Self> {
        let bound = Self { token: Some((token, store)), ..self };
        bound.check_token().map(|()| bound)
    }

    pub fn framed_as_run(self, run: AgUiRun) -> Self {
        Self { run: Some(run), ..self }
    }

    /// Whether `next` has returned the `RUN_FINISHED` frame.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// The next frame, or why there will be none. A reader that fell too far behind goes on from a new snapshot.
    pub async fn next(&mut self) -> Result<Bytes> {
        loop {
            match (self.items.recv().await, &self.run) {
                (Some(FeedItem::Frame(frame)), _) => return Ok(frame),
                (Some(FeedItem::Recheck), _) => self.check_token()?,
                (Some(FeedItem::Ended), None) => {}
                (Some(FeedItem::Ended), Some(run)) => {
                    self.finished = true;
                    return Ok(run.finished(json!({"type": "success"})));
                }
                (None, _) => {
                    self.items = self.subscription.attach().await?;
                    self.check_token()?;
                }
            }
        }
    }

    fn check_token(&self) -> Result<()> {
        let Some((token, store)) = &self.token else { return Ok(()) };
        let token = store.tokens().find(TokenKey::Id(*token))?;
        token.filter(|token| token.revoked_at.is_none()).map(drop).ok_or(Fault::Revoked)
    }
}
