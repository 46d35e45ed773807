//! Cards as AG-UI's interrupts, and a client's answers as decisions.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use wardroom_schema::{
    AssignmentId, Body, CardId, Refusal, Text,
    runtime::{Card, CardKind, Decision},
};

use crate::feed::frames::WithField;

/// An interrupt's id holds the last event that its run sent, so a resuming run goes on from there with nothing stored.
#[derive(Clone, Copy)]
pub(super) struct InterruptId {
    pub card: CardId,
    pub seq: u32,
}

impl fmt::Display for InterruptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.card, self.seq)
    }
}

impl FromStr for InterruptId {
    type Err = Refusal;
    fn from_str(text: &str) -> Result<Self, Refusal> {
        let read = |(card, seq): (&str, &str)| Some(Self { card: card.parse().ok()?, seq: seq.parse().ok()? });
        text.split_once('.').and_then(read).ok_or(Refusal::NotFound { what: "interrupt" })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Interrupt<'a> {
    id: String,
    reason: CardKind,
    message: &'a Body,
    response_schema: WithField<&'a Body<Vec<Text>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent_run_id: Option<AssignmentId>,
    metadata: WithField<&'a Card>,
}

pub(super) fn interrupt(card: &Card, seq: u32, subagent: Option<AssignmentId>) -> Interrupt<'_> {
    // Choices are offered, and other words are taken too.
    let (takes, choices) = match card.kind {
        CardKind::Approval => (json!("boolean"), None),
        CardKind::Question => (json!("string"), Some(&card.choices)),
        CardKind::Action => (json!(["boolean", "string"]), Some(&card.choices)),
    };
    Interrupt {
        id: InterruptId { card: card.id, seq }.to_string(),
        reason: card.kind,
        message: &card.title,
        response_schema: WithField::new(json!({"type": takes}), "examples", choices),
        subagent_run_id: subagent,
        metadata: WithField::new(json!({}), "card", Some(card)),
    }
}

/// An entry of a run's `resume`.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resumed {
    pub(super) interrupt_id: String,
    #[schema(inline)]
    pub(super) status: ResumeStatus,
    /// Words for a question, true or false for an approval, or the body that `POST /v1/cards/{id}` takes.
    #[serde(default)]
    payload: Value,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ResumeStatus {
    Resolved,
    Cancelled,
}

impl Resumed {
    pub(super) fn decision(&self, card: &Card) -> Result<Decision, Refusal> {
        let allow = |allow| Decision { allow: Some(allow), ..Decision::default() };
        match (&self.payload, card.kind) {
            (Value::Bool(yes), CardKind::Question) => Ok(Decision::in_words(if *yes { "Yes" } else { "No" }.into())),
            (Value::Bool(yes), _) => Ok(allow(*yes)),
            (Value::String(words), _) => Ok(Decision::in_words(words.as_str().into())),
            (Value::Number(number), _) => Ok(Decision::in_words(number.to_string().into())),
            // To resolve an action is to say that it was done. An approval is never assumed.
            (Value::Null, CardKind::Action) => Ok(allow(true)),
            (Value::Object(_), _) => Decision::deserialize(&self.payload)
                .map_err(|error| Refusal::invalid(format!("in an interrupt's payload, {error}"))),
            (Value::Null | Value::Array(_), _) => {
                Err(Refusal::invalid("a resolved interrupt takes a payload that fits its responseSchema"))
            }
        }
    }
}
