//! The record of one outward action.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{AssignmentId, Body, BotId, EffectId, RootId, Text, Timestamp, TurnId, words};

words! {
    pub enum EffectState { Begun, Accepted, Refused, Uncertain }
}

words! {
    /// Who says how an effect went.
    pub enum Witness { Engine, Runtime, Operator }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Effect {
    pub id: EffectId,
    pub root_id: RootId,
    pub assignment_id: AssignmentId,
    pub turn_id: TurnId,
    pub bot: BotId,
    pub label: Text,
    #[schema(value_type = Value)]
    pub args: Body<Value>,
    pub state: EffectState,
    pub begun_at: Timestamp,
    pub settled_at: Option<Timestamp>,
    pub settled_by: Option<Witness>,
    pub why: Option<Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEffect {
    pub label: Text,
    #[serde(default)]
    pub args: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EffectResult {
    /// `accepted` or `refused`; a turn may also say `uncertain`.
    pub result: EffectState,
    /// The operator must say how they know.
    pub why: Option<Text>,
}
