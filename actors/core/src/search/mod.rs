//! The rules of search: what a word is, what a query matches, and what the index holds.
//!
//! The index holds hashes of words. It only names candidates, each of which is then matched against its own text.

mod query;
mod words;

use std::ops::RangeInclusive;

pub use query::{Phrase, Query, snippet};
use ulid::Ulid;
use wardroom_schema::{BotId, Person, RoomId, RootId, ShipmentId, runtime::StepKind};
pub use words::{FoldedText, Term, add_fragment_terms, add_word_terms};

use crate::{Log, policy::Policy};

/// A row of a listing: its stream's ULID, and a unit's number or else 0. Listings run from the greatest key down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowKey {
    pub ulid: Ulid,
    pub n: u32,
}

impl RowKey {
    pub fn of_stream(ulid: Ulid) -> Self {
        Self { ulid, n: 0 }
    }

    /// The id of the row's stream in `log`.
    pub fn stream(self, log: Log) -> String {
        match log {
            Log::Assignments => RootId(self.ulid).to_string(),
            Log::Rooms => RoomId(self.ulid).to_string(),
            Log::Units => ShipmentId(self.ulid).to_string(),
        }
    }

    /// The least key above this one.
    pub fn successor(self) -> Self {
        Self { n: self.n.saturating_add(1), ..self }
    }
}

/// The ULID in a stream's id.
pub fn stream_ulid(stream: &str) -> Option<Ulid> {
    stream.split_once('_')?.1.parse().ok()
}

/// Who may find a text, besides the operator.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readership {
    Owner,
    /// The owner, if the present configuration shows them this bot's steps of this kind.
    Steps {
        bot: BotId,
        kind: StepKind,
    },
}

impl Readership {
    /// The readerships that a person is in, within their own work.
    pub fn of_owners(policy: &Policy) -> Vec<Self> {
        let pairs = policy.bots.keys().flat_map(|bot| StepKind::ALL.iter().map(move |&kind| (bot, kind)));
        let shown = pairs.filter(|&(bot, kind)| policy.shows_to_owner(bot, kind));
        shown.map(|(bot, kind)| Self::Steps { bot: bot.clone(), kind }).chain([Self::Owner]).collect()
    }

    /// The term that marks this readership's texts in `owner`'s work. A person's query must match one of their own.
    pub fn term(&self, owner: &Person) -> Term {
        match self {
            Self::Owner => Term::of_reader(&[owner]),
            Self::Steps { bot, kind } => Term::of_reader(&[owner, bot, kind.as_str()]),
        }
    }
}

/// The index's unit: the terms of a run of one row's events, for one readership.
pub struct IndexPart {
    pub row: RowKey,
    pub events: RangeInclusive<u32>,
    pub terms: Vec<Term>,
}

/// An event's place among all the events of its log, in the order of their commits.
#[derive(Clone, Debug)]
pub struct LogPosition {
    pub number: i64,
    /// Tells the event from a later one that is given its number after it has been deleted.
    pub hash: Vec<u8>,
}

/// What a log's events, from the last that was indexed up to `through`, add to the index.
pub struct IndexBatch {
    pub log: Log,
    pub through: LogPosition,
    /// In the order of their rows.
    pub parts: Vec<IndexPart>,
}
