//! Cards: what a bot leaves for a person to decide.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Metadata, Origin, Speaker};
use crate::{AssignmentId, Body, BotId, CardId, Person, RootId, Text, ThreadId, Timestamp, words};

words! {
    pub enum CardKind {
        /// Leave to make one call. Only the person can give it, or else the bot's approvers.
        Approval,
        Question,
        /// Something that the person must do themselves, such as signing in.
        Action,
    }
}

words! {
    pub enum CardState {
        Open,
        /// The asker's requester is to answer; the person may, but is not asked to.
        Deciding,
        Answered,
        Stopped,
        /// Its work ended, or asked anew, without the answer.
        Closed,
    }
}

impl CardState {
    pub fn awaits_answer(self) -> bool {
        matches!(self, Self::Open | Self::Deciding)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(from = "WrittenCard")]
pub struct NewCard {
    pub kind: CardKind,
    #[schema(value_type = Text)]
    pub title: Body,
    #[serde(default, skip_serializing_if = "Body::is_empty")]
    #[schema(value_type = Value)]
    pub args: Body<Value>,
    #[serde(default, skip_serializing_if = "Body::is_empty")]
    #[schema(value_type = Vec<Text>)]
    pub choices: Body<Vec<Text>>,
    /// Makes an `action` a call of one of the turn's `tools`, with `args` as its arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call: Option<PageToolCall>,
}

/// A call of a tool that runs in the caller's page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PageToolCall {
    /// The model's or the worker's own id for the call.
    pub id: Text,
    pub name: Text,
}

/// A card as a worker writes it. An `id` of the worker's own is passed over, since cards get ours.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCard {
    #[serde(rename = "id")]
    _id: Option<serde::de::IgnoredAny>,
    kind: CardKind,
    title: Body,
    #[serde(default)]
    args: Body<Value>,
    choices: Option<Body<Vec<Text>>>,
    tool_call: Option<PageToolCall>,
}

impl From<WrittenCard> for NewCard {
    fn from(WrittenCard { kind, title, args, choices, tool_call, .. }: WrittenCard) -> Self {
        Self { kind, title, args, choices: choices.unwrap_or_default(), tool_call }
    }
}

/// A person's act on a card. Exactly one field is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choice: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Text>)]
    pub text: Option<Body>,
}

impl Decision {
    pub fn in_words(text: Body) -> Self {
        Self { text: Some(text), ..Self::default() }
    }

    pub fn words(&self) -> Option<Body> {
        self.text.clone().or_else(|| self.choice.clone().map(Body::Inline))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Card {
    pub id: CardId,
    pub kind: CardKind,
    #[schema(value_type = Text)]
    pub title: Body,
    #[schema(value_type = Value)]
    pub args: Body<Value>,
    #[schema(value_type = Vec<Text>)]
    pub choices: Body<Vec<Text>>,
    /// Set if the caller's page is to run a tool with `args`, and to decide the card with the result as `text`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call: Option<PageToolCall>,
    pub state: CardState,
    /// Whether it asks for something that no bot can give, such as leave, a sign-in or a payment.
    pub person_only: bool,
    /// Whether its bot's `approvers` decide it, and not the person whose work it is.
    #[serde(default)]
    pub for_approvers: bool,
    /// On a card for approvers: who asked, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Box<CardContext>>,
    pub root_id: RootId,
    pub assignment_id: AssignmentId,
    pub bot: BotId,
    pub thread_id: ThreadId,
    pub person: Person,
    pub raised_at: Timestamp,
    pub reminded_at: Option<Timestamp>,
    pub decided_by: Option<Speaker>,
    pub decision: Option<Decision>,
}

/// What approvers are shown of work that they cannot otherwise read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CardContext {
    pub origin: Origin,
    /// The root's metadata, which is its caller's own claim.
    pub metadata: Option<Metadata>,
    /// The last messages of the conversation before this tree, oldest first. They are looked up when the card is read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EarlierMessage>,
    /// The request that began the tree, and then each hand-off down to the bot that asks.
    pub requests: Vec<CardRequest>,
    /// The latest lines and answers that the person added in this tree, oldest first.
    #[schema(value_type = Vec<Text>)]
    pub follow_ups: Vec<Body>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CardRequest {
    /// The bot that was asked.
    pub bot: BotId,
    #[schema(value_type = Text)]
    pub brief: Body,
    pub reason: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EarlierMessage {
    #[schema(value_type = Text)]
    pub brief: Body,
    /// The bot's reply.
    #[schema(value_type = Option<Text>)]
    pub result: Option<Body>,
}
