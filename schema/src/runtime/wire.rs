//! The bodies, queries and pages of the work routes.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Attachment, Card, Delivery, EffectState, Event, MetadataFilter, Outcome, Receipt, Record, Status, ThreadKind,
};
use crate::{
    AssignmentId, BotId, CardId, EffectId, ItemId, Person, RootId, Text, ThreadId, Timestamp,
    body::ComposedText,
    chain::Logged,
    search::{Hit, Hits, TimeBound},
    words,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Accepted {
    /// The root that it began, or the assignment that it answered or steered.
    pub id: AssignmentId,
    pub thread_id: ThreadId,
    pub delivery: Delivery,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub text: Text,
    /// Refuses the answer if this is no longer the open question.
    pub question_id: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct RootQuery {
    pub status: Option<Status>,
    pub outcome: Option<Outcome>,
    pub bot: Option<BotId>,
    pub person: Option<Person>,
    pub thread: Option<ThreadId>,
    /// Only trees in which something has yet to end, or only those in which nothing has.
    pub live: Option<bool>,
    /// Only trees that a restore holds, or only the others.
    pub held: Option<bool>,
    /// Only trees in which some assignment has this status.
    pub any_status: Option<Status>,
    /// Only trees in which some assignment has this outcome.
    pub any_outcome: Option<Outcome>,
    /// Only trees in which this bot has an assignment.
    pub any_bot: Option<BotId>,
    /// Only trees with an uncertain effect, or only the others.
    pub uncertain: Option<bool>,
    /// Only the forks of this tree's steps.
    pub fork_of: Option<RootId>,
    /// Only roots whose metadata has these values. Write `meta.KEY=value` for each, or all as one JSON object here.
    #[param(value_type = Option<String>)]
    pub meta: Option<MetadataFilter>,
    /// Words, all of which must occur in the tree. At most 256 characters and 16 words.
    pub q: Option<Text>,
    /// Only those begun at or after this: RFC 3339, a date, `today`, `yesterday`, or an age such as `2h`.
    #[param(value_type = Option<String>)]
    pub since: Option<TimeBound>,
    /// Only those begun before this. A date includes its whole day, in UTC.
    #[param(value_type = Option<String>)]
    pub until: Option<TimeBound>,
    /// The `next` of the page before.
    pub after: Option<RootId>,
    pub limit: Option<u32>,
}

/// Roots, newest first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RootPage {
    pub roots: Vec<Record>,
    pub next: Option<RootId>,
    /// With `q`: where its words are in each root, by that root's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, Vec<Hit>>>)]
    pub hits: Option<Hits>,
    /// With `q`: whether the latest events were not yet indexed, and so may be missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_behind: Option<bool>,
}

/// A tree's records, root first, as they stood after event `seq`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TreeView {
    pub seq: u32,
    pub assignments: Vec<Record>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EventPage {
    pub events: Vec<Logged<Event>>,
    /// The `after` of the next page, or null at the end.
    pub next: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct EffectQuery {
    pub state: Option<EffectState>,
    pub after: Option<EffectId>,
    pub limit: Option<u32>,
}

/// Open cards, oldest tree first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CardPage {
    pub cards: Vec<Card>,
    pub next: Option<CardId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    /// Always true: a job that is refused gets a problem document.
    pub ok: bool,
    /// The root of the job, or of the work that it answered.
    pub id: RootId,
    pub receipts: Vec<Receipt>,
}

words! {
    pub enum ItemKind { Result, Question }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct InboxItem {
    pub id: ItemId,
    pub kind: ItemKind,
    pub at: Timestamp,
    pub assignment_id: AssignmentId,
    pub assignment: Record,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Inbox {
    pub items: Vec<InboxItem>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledge {
    pub ids: Vec<ItemId>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Acknowledged {
    /// How many of the ids had not been acknowledged before.
    pub acknowledged: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BotLoad {
    pub id: BotId,
    pub description: Option<Text>,
    pub chief: bool,
    /// This and the fields below are null for a customer.
    pub slots: Option<u32>,
    /// Turns that hold a slot.
    pub running: Option<u32>,
    /// Assignments that wait for a turn.
    pub queued: Option<u32>,
    /// When a worker last asked for its turns, since the server started.
    pub last_claim: Option<Timestamp>,
}

impl BotLoad {
    /// A customer is not told how busy the business is.
    pub fn hide_load(&mut self) {
        (self.slots, self.running, self.queued, self.last_claim) = (None, None, None, None);
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BotList {
    pub bots: Vec<BotLoad>,
}

words! {
    pub enum EntryKind {
        /// A brief, or a line sent into work under way.
        Message,
        /// What the bot said.
        Reply,
        Question,
        Answer,
        /// How the work ended, when not with a reply.
        Report,
        /// Something that the runtime did.
        Note,
    }
}

/// One line of a transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Entry {
    pub at: Timestamp,
    pub assignment_id: AssignmentId,
    pub kind: EntryKind,
    pub from: Text,
    #[schema(value_type = Text)]
    pub text: ComposedText,
    /// A question's card. An answer has it too if it is the result of a page's tool.
    pub card: Option<Card>,
    /// The id that the client gave this message or answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

/// The latest assignments of a thread, as lines in the order in which they were said.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Transcript {
    pub id: ThreadId,
    pub bot: BotId,
    pub person: Person,
    pub kind: ThreadKind,
    pub closed: bool,
    pub messages: Vec<Entry>,
    /// The `before` of the page with older lines, or null at the start.
    pub next: Option<AssignmentId>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Stopped {
    pub stopped: Vec<AssignmentId>,
}

impl Entry {
    pub fn new(at: Timestamp, assignment_id: AssignmentId, kind: EntryKind, from: &str, text: ComposedText) -> Self {
        Self { at, assignment_id, kind, from: from.into(), text, card: None, message_id: None, attachments: Vec::new() }
    }
}
