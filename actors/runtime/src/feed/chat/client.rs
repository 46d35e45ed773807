//! Who makes a run, and which messages their client already has.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use wardroom_schema::{BotId, RootId, chain::Digest};

use crate::{access::Caller, feed::AgUiRun};

pub struct ChatClient {
    pub caller: Caller,
    pub bot: BotId,
    pub run: AgUiRun,
    pub messages: ClientMessages,
}

/// The latest of a client's messages: those that it sent with its run, and those that it has been sent since.
pub struct ClientMessages {
    /// How many it has in all.
    pub(super) count: usize,
    latest: HashMap<String, Option<TextPrint>>,
    /// The ids of the last, and of the last that has a bot's words.
    last: Option<String>,
    last_reply: Option<String>,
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
        let (last, last_reply) = (ids.last().cloned(), replies.last().map(|(id, _)| id.clone()));
        let replies = replies.into_iter().map(|(id, words)| (id, Some(words)));
        Self { count, latest: ids.into_iter().map(|id| (id, None)).chain(replies).collect(), last, last_reply }
    }

    /// Whether the last message that the client came with has this id.
    pub(super) fn ends_with(&self, id: &str) -> bool {
        self.last.as_deref() == Some(id)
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

    /// The tree and passage of the last reply that the client came with.
    pub(super) fn last_passage(&self) -> Option<(RootId, u32)> {
        parse_id(self.last_reply.as_ref()?)
    }
}

/// Reads what `frames::message_id` wrote.
fn parse_id(id: &str) -> Option<(RootId, u32)> {
    let (root, passage) = id.split_once('.')?;
    root.parse().ok().zip(passage.parse().ok())
}
