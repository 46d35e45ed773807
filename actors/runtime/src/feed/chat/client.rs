//! Who makes a run, and which messages their client already has.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use wardroom_schema::{
    BotId, RootId,
    chain::Digest,
    runtime::{Card, CardKind, CardState},
};

use crate::{access::Caller, feed::AgUiRun};

pub struct ChatClient {
    pub caller: Caller,
    pub bot: BotId,
    pub run: AgUiRun,
    pub messages: ClientMessages,
    /// Whether a question is a message that the person's next one answers, and not an interrupt.
    pub asks_in_text: bool,
    /// Whether a run stays open while its work waits only for staff.
    pub waits_for_staff: bool,
}

impl ChatClient {
    /// Whether a card is a question that this client is sent as a message now.
    pub(super) fn is_asked_in_text(&self, card: &Card) -> bool {
        self.asks_in_text && card.kind == CardKind::Question && card.state == CardState::Open
    }
}

/// The latest of a client's messages: those that it sent with its run, and those that it has been sent since.
pub struct ClientMessages {
    /// How many it has in all.
    pub(super) count: usize,
    latest: HashMap<String, Option<TextPrint>>,
    /// The ids that the run's input had, oldest first.
    sent_ids: Vec<String>,
}

/// Tells whether a client's copy of a reply is the whole of it, its start, or other words.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TextPrint {
    bytes: usize,
    digest: Digest,
}

impl TextPrint {
    pub fn of(text: &str) -> Self {
        Self { bytes: text.len(), digest: Digest::of(text) }
    }

    /// What follows the client's copy in `text`, or `None` if `text` does not begin with it.
    pub(super) fn rest_of(self, text: &str) -> Option<&str> {
        let (start, rest) = text.split_at_checked(self.bytes)?;
        (Digest::of(start) == self.digest).then_some(rest)
    }
}

impl ClientMessages {
    /// `ids` and `replies` are those of the latest messages, oldest first. A reply is one that has a bot's words.
    pub fn new(count: usize, ids: Vec<String>, replies: Vec<(String, TextPrint)>) -> Self {
        let mut replies: HashMap<_, _> = replies.into_iter().collect();
        Self { count, latest: ids.iter().map(|id| (id.clone(), replies.remove(id))).collect(), sent_ids: ids }
    }

    /// Call when the client has been sent a snapshot of the messages with these ids.
    pub(super) fn replace(&mut self, ids: impl ExactSizeIterator<Item = String>) {
        self.count = ids.len();
        self.latest = ids.map(|id| (id, None)).collect();
    }

    pub(super) fn came_with(&self, id: &str) -> bool {
        self.sent_ids.iter().any(|sent| sent == id)
    }

    /// Whether the client came with several messages of this id.
    pub(super) fn reuses(&self, id: &str) -> bool {
        self.sent_ids.iter().filter(|sent| *sent == id).count() > 1
    }

    /// Whether the last message that the client came with has this id.
    pub(super) fn ends_with(&self, id: &str) -> bool {
        self.sent_ids.last().is_some_and(|last| last == id)
    }

    /// Whether the client has older messages than those whose ids are known.
    pub(super) fn has_older(&self) -> bool {
        self.count > self.latest.len()
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.latest.contains_key(id)
    }

    /// The words that the client came with under this id. Each is given once, since the run then changes them.
    pub(super) fn take_words(&mut self, id: &str) -> Option<TextPrint> {
        self.latest.get_mut(id)?.take()
    }

    /// Notes a message that the client is sent. Returns whether it is new to it.
    pub(super) fn add(&mut self, id: &str) -> bool {
        let is_new = !self.has(id);
        if is_new {
            self.latest.insert(id.into(), None);
            self.count += 1;
        }
        is_new
    }

    /// The passages of a tree whose words the client came with.
    pub(super) fn passages(&self, root: RootId) -> impl Iterator<Item = u32> {
        let replies = self.latest.iter().filter(|(_, words)| words.is_some());
        replies.filter_map(|(id, _)| parse_id(id)).filter(move |(of, _)| *of == root).map(|(_, passage)| passage)
    }
}

/// Reads what `frames::message_id` wrote.
fn parse_id(id: &str) -> Option<(RootId, u32)> {
    let (root, passage) = id.split_once('.')?;
    root.parse().ok().zip(passage.parse().ok())
}
