//! One reader of a room's feed.

use bytes::Bytes;
use serde_json::json;
use tokio::sync::mpsc;
use wardroom_core::{Fault, Result};
use wardroom_schema::TokenId;
use wardroom_store::Store;

use super::{Place, Run};

/// What a feed's actor queues for a connection.
#[derive(Clone)]
pub(super) enum Piece {
    Frame(Bytes),
    /// Some of the room's tokens were revoked, so what follows may not be this reader's to see.
    Recheck,
    /// The frames so far show the room's end.
    Ended,
}

/// Server-sent events: a snapshot, and then what changes.
pub struct Connection {
    pieces: mpsc::Receiver<Piece>,
    pub(super) place: Place,
    token: Option<(TokenId, Store)>,
    /// A feed that is framed as a run finishes with its room. Any other stays open, or its reader would reconnect for ever.
    run: Option<Run>,
    finished: bool,
}

impl Connection {
    pub(super) async fn open(place: Place) -> Result<Self> {
        Ok(Self { pieces: place.attach().await?, place, token: None, run: None, finished: false })
    }

    /// Makes the connection last only as long as `token`. Checks the token too, since it may have been revoked
    /// meanwhile.
    pub(crate) fn held_by(self, token: TokenId, store: Store) -> Result<Self> {
        let held = Self { token: Some((token, store)), ..self };
        held.check().map(|()| held)
    }

    pub fn within(self, run: Run) -> Self {
        Self { run: Some(run), ..self }
    }

    /// Whether `next` has returned the `RUN_FINISHED` frame.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// The next frame, or why there will be none. A reader that fell too far behind goes on from a new snapshot.
    pub async fn next(&mut self) -> Result<Bytes> {
        loop {
            match (self.pieces.recv().await, &self.run) {
                (Some(Piece::Frame(frame)), _) => return Ok(frame),
                (Some(Piece::Recheck), _) => self.check()?,
                (Some(Piece::Ended), None) => {}
                (Some(Piece::Ended), Some(run)) => {
                    self.finished = true;
                    return Ok(run.finished(json!({"type": "success"}), None));
                }
                (None, _) => {
                    self.pieces = self.place.attach().await?;
                    self.check()?;
                }
            }
        }
    }

    fn check(&self) -> Result<()> {
        let Some((token, store)) = &self.token else { return Ok(()) };
        store.token(*token)?.filter(|token| token.revoked_at.is_none()).map(drop).ok_or(Fault::Revoked)
    }
}
