//! What is fixed about an assignment when it is enqueued: who asked whom for what, and on whose authority.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Attempt, Fork, MessageExtras, Metadata};
use crate::{
    AssignmentId, Body, BotId, Person, RoomId, RootId, Text, ThreadId, TokenId, UnitId, WaitId,
    time::{Patience, Period},
    words,
};

words! {
    /// What a unit asks of a bot. A report takes no turn: it only stands in the thread.
    pub enum UnitRole { Code, Review, Resolve, Report }
}

words! {
    pub enum Mode { Work, Consult, Notify }
}
words! {
    /// How the requester hears of the result.
    pub enum Reply { Resume, Poll, None }
}
words! {
    /// How much a turn may do unasked, from least to most.
    pub enum Level { Ask, Edits, Auto, Full }
}
words! {
    pub enum LevelSource { Own, Chief, EngineCap }
}
words! {
    /// The door through which outside work came in.
    pub enum Via { Api, Webhook, Guest, Room }
}
words! {
    pub enum ThreadKind {
        /// A bot's one lasting chat with a person.
        Standing,
        /// The thread that one conversation keeps with a teammate.
        Work,
        /// Opened for one request.
        New,
        /// A member's place in a room.
        Room,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Lineage {
    Person,
    Routine { name: Text },
    Outside { via: Via, name: Text },
}

/// Where a tree's work started. It is the same on every assignment of the tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Origin {
    #[serde(flatten)]
    pub lineage: Lineage,
    /// Whose work this is: who may read it, and who gets its cards.
    pub person: Person,
    /// The token that started it. The work ends if its holder's last token is revoked.
    pub token_id: Option<TokenId>,
    /// The fork from which this work comes, if any. Such work acts outward only with the operator's approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<RootId>,
    /// Whether a customer's token started it. Such work reaches no room.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub customer: bool,
}

impl Origin {
    pub fn new(lineage: Lineage, person: Person, token_id: Option<TokenId>) -> Self {
        Self { lineage, person, token_id, fork: None, customer: false }
    }

    /// Whether the work is kept apart from the person's own: it shares no thread or answer with that, and speaks for nobody.
    pub fn is_set_apart(&self) -> bool {
        self.is_outside() || self.fork.is_some()
    }

    pub fn is_outside(&self) -> bool {
        matches!(self.lineage, Lineage::Outside { .. })
    }

    /// Names the outsider or the fork, or is empty for the person's own work.
    pub fn outsider(&self) -> Cow<'static, str> {
        match (self.fork, &self.lineage) {
            (Some(fork), _) => format!("fork:{fork}").into(),
            (None, Lineage::Outside { via, name }) => format!("{via}:{name}").into(),
            (None, Lineage::Person | Lineage::Routine { .. }) => "".into(),
        }
    }

    /// Whether work of the two origins may share threads, answers and lines.
    pub fn has_same_audience(&self, other: &Self) -> bool {
        self.person == other.person && self.outsider() == other.outsider()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Requester {
    Person {
        name: Person,
    },
    Bot {
        bot: BotId,
        thread_id: ThreadId,
        chief: bool,
    },
    RoutineRun {
        routine: Text,
        run_id: Text,
    },
    ExternalRuntime {
        name: Text,
    },
    Outside {
        via: Via,
        name: Text,
    },
    Unit {
        unit_id: UnitId,
        role: UnitRole,
    },
    /// The assignee's own wait, the `round`th in a row. `asker` asked for the work that set the first, and must still be allowed to.
    Wait {
        wait_id: WaitId,
        round: u32,
        #[schema(no_recursion)]
        asker: Box<Requester>,
    },
}

impl Requester {
    /// The bot that asked, and the conversation in which it did.
    pub fn conversation(&self) -> Option<(&BotId, ThreadId)> {
        match self {
            Self::Bot { bot, thread_id, .. } => Some((bot, *thread_id)),
            Self::Person { .. }
            | Self::RoutineRun { .. }
            | Self::ExternalRuntime { .. }
            | Self::Outside { .. }
            | Self::Unit { .. }
            | Self::Wait { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Assignee {
    /// On the root of an external runtime's job, which takes no turn, this is the runtime's name.
    pub bot: BotId,
    pub thread_id: ThreadId,
    pub thread_kind: ThreadKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Work {
    pub parent_id: Option<AssignmentId>,
    pub requester: Requester,
    pub assignee: Assignee,
    pub mode: Mode,
    pub reply: Reply,
    #[schema(value_type = Text)]
    pub brief: Body,
    pub level: Level,
    pub level_source: LevelSource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub done_when: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Text>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rework: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<Attempt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal_run_id: Option<Text>,
    /// Only a root has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    /// What came with the person's message that asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extras: Option<Box<MessageExtras>>,
    /// The room that is told how it stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room_id: Option<RoomId>,
    /// The exclusive resource that its turns need.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Text>,
    /// The model chosen for it in place of its bot's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<Box<Fork>>,
}

impl Work {
    /// Whether this work takes turns. The root of an external runtime's job does not, since that runtime does its own
    /// thinking. Nor does a unit's report.
    pub fn takes_turns(&self) -> bool {
        self.parent_id.is_some()
            || !matches!(
                self.requester,
                Requester::ExternalRuntime { .. } | Requester::Unit { role: UnitRole::Report, .. }
            )
    }

    /// Whether its bot's words are meant for the tree's owner. A teammate's are for the bot that asked, and a room's
    /// must first pass the Steward.
    pub fn speaks_to_owner(&self) -> bool {
        self.parent_id.is_none() && self.room_id.is_none()
    }

    /// Whether this work's parent waits for its result.
    pub fn is_awaited(&self) -> bool {
        self.parent_id.is_some() && self.reply != Reply::None
    }
}

/// The windows that a tree runs under. They are in its log, so that its deadlines replay without the configuration.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Clocks {
    pub queue: Period,
    pub stall: Period,
    pub input_wait: Patience,
    pub input_remind: Patience,
}

/// Who gave an answer or sent a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Speaker {
    Person {
        name: Person,
    },
    Bot {
        bot: BotId,
        thread_id: ThreadId,
        assignment_id: AssignmentId,
        chief: bool,
    },
    /// A Chief, answering in the person's place a question in work that it did not hand out.
    Chief {
        bot: BotId,
    },
    Runtime {
        name: Text,
    },
    /// Nobody: the asker's own default stood.
    Default,
}

impl Speaker {
    pub fn name(&self) -> &str {
        match self {
            Self::Person { name } => name,
            Self::Bot { bot, .. } | Self::Chief { bot } => bot,
            Self::Runtime { name } => name,
            Self::Default => "default",
        }
    }

    pub fn is_person(&self) -> bool {
        matches!(self, Self::Person { .. })
    }
}
