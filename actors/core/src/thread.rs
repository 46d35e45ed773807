//! Deriving thread ids. A thread has no stream of its own: its id is derived from its participants, and its transcript
//! from its assignments.

use ulid::Ulid;
use wardroom_schema::{
    AssignmentId, BotId, Person, RoomId, ThreadId,
    chain::Digest,
    runtime::{Assignee, Origin, ThreadKind},
};

/// `millis` leads the id, so that the index keeps a tree's threads on the same few pages. Without it the id is all
/// hash, as it must be where names decide it, since callers choose some of them.
fn derive(bot: &BotId, thread_kind: ThreadKind, millis: Option<u64>, parts: &[&str]) -> Assignee {
    let digest = Digest::of_parts(&[&[thread_kind.as_str(), bot], parts].concat());
    let random = digest.0.first_chunk().copied().map_or(0, u128::from_be_bytes);
    let id = millis.map_or(Ulid(random), |millis| Ulid::from_parts(millis, random));
    Assignee { bot: bot.clone(), thread_id: ThreadId(id), thread_kind }
}

/// A bot's one lasting chat with this audience. Each outsider has a chat apart from the person's.
pub fn standing(bot: &BotId, origin: &Origin) -> Assignee {
    derive(bot, ThreadKind::Standing, None, &[&origin.person, &origin.outsider()])
}

/// The thread that this audience's client knows by a name of its own.
pub fn named(bot: &BotId, origin: &Origin, name: &str) -> Assignee {
    derive(bot, ThreadKind::New, None, &[&origin.person, &origin.outsider(), name])
}

/// The thread that the conversation `sender` keeps with this teammate.
pub fn work(bot: &BotId, sender: ThreadId) -> Assignee {
    derive(bot, ThreadKind::Work, Some(sender.0.timestamp_ms()), &[&sender.to_string()])
}

/// A member bot's thread in a room. Each guest's lines have a thread separate from the opener's.
pub fn in_room(bot: &BotId, room: RoomId, origin: &Origin) -> Assignee {
    derive(bot, ThreadKind::Room, None, &[&room.to_string(), &origin.outsider()])
}

pub fn opened_by(bot: &BotId, first: AssignmentId) -> Assignee {
    derive(bot, ThreadKind::New, Some(first.root.0.timestamp_ms()), &[&first.to_string()])
}

/// The properties of a thread, which its first assignment fixes.
#[derive(Clone, Debug, PartialEq)]
pub struct ThreadFacts {
    pub id: ThreadId,
    pub bot: BotId,
    pub kind: ThreadKind,
    pub person: Person,
    pub outsider: String,
    /// The bot that opened the thread, if a bot did.
    pub opener: Option<BotId>,
}

impl ThreadFacts {
    pub fn assignee(&self) -> Assignee {
        Assignee { bot: self.bot.clone(), thread_id: self.id, thread_kind: self.kind }
    }

    pub fn has_audience(&self, origin: &Origin) -> bool {
        self.person == origin.person && self.outsider == origin.outsider()
    }

    /// Whether `sender` may name this thread when it works for `origin`.
    pub fn is_open_to(&self, sender: &BotId, origin: &Origin) -> bool {
        self.has_audience(origin) && (self.kind == ThreadKind::Standing || self.opener.as_ref() == Some(sender))
    }
}
