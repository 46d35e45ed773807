//! Retries: what a new attempt knows of the earlier ones.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AssignmentId, Body, EffectId, Text, WaitId, chain::Digest};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// Lets the new attempt do again what an earlier one did. Without it such an effect gets `already_done`.
    pub repeat_effects: Option<bool>,
}

/// The failed work that an assignment tries again, and what all earlier attempts at it did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attempt {
    pub assignment_id: AssignmentId,
    /// The labels of the accepted effects, each once.
    pub done: Vec<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted: Vec<EarlierEffect>,
    /// The effects that may have happened. The same action is refused until each is resolved.
    pub unsure: Vec<EarlierEffect>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeat_effects: bool,
    /// The waits that were set. The same call gives the same wait, so that one cause wakes the work once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<EarlierWait>,
    /// What was added to the brief or answered during the attempts at this very assignment, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Text>)]
    pub told: Vec<Body>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EarlierWait {
    pub wait_id: WaitId,
    /// The hash of the call's arguments.
    pub request: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EarlierEffect {
    pub effect_id: EffectId,
    pub label: Text,
    /// The hash of its label and arguments.
    pub action: Digest,
}

impl Attempt {
    /// An attempt that did nothing.
    pub fn at(assignment_id: AssignmentId) -> Self {
        Self {
            assignment_id,
            done: Vec::new(),
            accepted: Vec::new(),
            unsure: Vec::new(),
            repeat_effects: false,
            waits: Vec::new(),
            told: Vec::new(),
        }
    }

    /// Adds what another attempt did.
    pub fn merge(&mut self, other: &Self) {
        for (own, others) in [(&mut self.accepted, &other.accepted), (&mut self.unsure, &other.unsure)] {
            own.extend(others.iter().cloned());
            own.sort_by_key(|effect| effect.effect_id);
            own.dedup_by_key(|effect| effect.effect_id);
        }
        self.waits.extend(&other.waits);
        self.waits.sort_by_key(|wait| wait.wait_id);
        self.waits.dedup();
        let labels = self.done.iter().chain(&other.done).chain(self.accepted.iter().map(|effect| &effect.label));
        let mut seen = BTreeSet::new();
        self.done = labels.filter(|label| seen.insert(*label)).cloned().collect();
    }

    /// Whether this action was accepted. Format 1 stored labels alone, and there the label must do.
    pub fn has_done(&self, label: &str, action: Digest) -> bool {
        let mut labelled = self.accepted.iter().filter(|effect| *effect.label == *label).peekable();
        match labelled.peek() {
            Some(_) => labelled.any(|effect| effect.action == action),
            None => self.done.iter().any(|done| **done == *label),
        }
    }
}
