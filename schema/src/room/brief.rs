//! What a seat's agent asks its person, and what the person answers. Both live in the seat's vault alone.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Input, Source};
use crate::{NeedId, PlanId, SlotId, Text, words};

words! {
    /// What an answer is used for. But for a set, it is also the question's id.
    pub enum Topic {
        /// The slots at which the person is free.
        Times,
        /// The most minutes that they would give to one job.
        Limit,
        /// The need that they would rather take.
        Preference,
        /// Anything else that their agent should know.
        Note,
        /// Their values for one of the pack's sets.
        Set,
    }
}

words! {
    /// The input that a question is answered with.
    pub enum Component { Choice, Slots, Amount, Text }
}

impl Topic {
    pub fn component(self) -> Component {
        match self {
            Self::Times => Component::Slots,
            Self::Limit => Component::Amount,
            Self::Preference => Component::Choice,
            Self::Note | Self::Set => Component::Text,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: Text,
    pub topic: Topic,
    pub ask: Text,
    /// What the answer may reveal.
    pub why: Text,
    /// For `choice` and `slots`.
    pub options: Vec<Pick>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Pick {
    pub id: Text,
    pub label: Text,
}

/// A person's answer to one question of the brief. It has no `Debug`, so that it cannot slip into a log.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BriefAnswer {
    Skipped,
    Times(Vec<SlotId>),
    Limit(u32),
    Preference(NeedId),
    Note(Text),
    Values(Vec<Text>),
}

impl BriefAnswer {
    /// A day, in minutes.
    pub const MAX_LIMIT_MINUTES: u32 = 24 * 60;
    /// The longest note that a person may give as an answer.
    pub const MAX_NOTE_CHARS: usize = 500;
}

/// All that a vault holds besides its lines. It has no `Debug`, like an answer.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Papers {
    pub questions: Vec<Question>,
    /// By their questions' ids.
    pub answers: BTreeMap<Text, BriefAnswer>,
    /// What the agent is to say at its next turn in a talk.
    pub whisper: Option<Text>,
    pub for_you: BTreeMap<PlanId, Text>,
    /// The last ten inputs read from recordings and photos.
    pub inputs: Vec<Input>,
}
