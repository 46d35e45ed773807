//! A unit's writes to its forge.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Body, EffectId, Text, Timestamp, UnitId,
    runtime::{Effect, EffectState},
    words,
};

/// One request, or one `git push`, with all of its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum ForgeCall {
    /// Moves the branch only if it stands at `from`, or with no `from` only if there is no such branch.
    Push { branch: Text, from: Option<Text>, to: Text },
    OpenPull {
        branch: Text,
        base: Text,
        title: Text,
        #[schema(value_type = Text)]
        body: Body,
    },
    /// Replaces the title and the description.
    UpdatePull {
        pr: u64,
        title: Text,
        #[schema(value_type = Text)]
        body: Body,
    },
    Comment {
        pr: u64,
        #[schema(value_type = Text)]
        body: Body,
    },
    Merge {
        pr: u64,
        head: Text,
        /// Format 1 stored none, and made only merge commits.
        #[serde(default = "MergeMethod::merge_commit")]
        method: MergeMethod,
    },
}

words! {
    /// How a pull request's commits reach its base.
    pub enum MergeMethod {
        Merge, Squash, Rebase,
        /// Gitea's rebase that is followed by a merge commit.
        RebaseMerge,
        /// Gitea's move of the base to the head, which must contain it.
        FastForward,
    }
}

impl MergeMethod {
    fn merge_commit() -> Self {
        Self::Merge
    }
}

impl ForgeCall {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Push { .. } => "git.push",
            Self::OpenPull { .. } => "pull.create",
            Self::UpdatePull { .. } => "pull.update",
            Self::Comment { .. } => "pull.comment",
            Self::Merge { .. } => "pull.merge",
        }
    }

    /// The Markdown that the call posts, if it posts any.
    pub fn body_mut(&mut self) -> Option<&mut Body> {
        match self {
            Self::OpenPull { body, .. } | Self::UpdatePull { body, .. } | Self::Comment { body, .. } => Some(body),
            Self::Push { .. } | Self::Merge { .. } => None,
        }
    }
}

words! {
    pub enum CallState { Unstarted, Pending, Accepted, Refused, Uncertain, Cancelled }
}

impl CallState {
    /// The state that `GET /v1/effects` shows. `None` for a call that was never begun.
    pub fn as_effect(self) -> Option<EffectState> {
        match self {
            Self::Unstarted | Self::Cancelled => None,
            Self::Pending => Some(EffectState::Begun),
            Self::Accepted => Some(EffectState::Accepted),
            Self::Refused => Some(EffectState::Refused),
            Self::Uncertain => Some(EffectState::Uncertain),
        }
    }
}

words! {
    /// Who says how a call went.
    pub enum CallWitness {
        /// Its own answer, or the lack of one.
        Forge,
        /// The server stopped while it was under way.
        Runtime,
        /// The branch stands at the very commit, or the pull request is merged at the very head.
        Observed,
        Operator,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnitEffect {
    pub id: EffectId,
    pub unit_id: UnitId,
    pub label: Text,
    pub args: ForgeCall,
    pub state: CallState,
    pub begun_at: Option<Timestamp>,
    pub settled_at: Option<Timestamp>,
    pub settled_by: Option<CallWitness>,
    pub why: Option<Text>,
    /// What the forge lists of an uncertain call. It settles nothing.
    pub hint: Option<Text>,
}

/// Calls that were frozen together, and are made in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CurrentEffect {
    /// Counts the unit's effects, from 1.
    pub ordinal: u32,
    pub calls: Vec<UnitEffect>,
}

/// A bot's outward action, or a unit's.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum AnyEffect {
    Turn(Effect),
    Unit(UnitEffect),
}

impl AnyEffect {
    pub fn id(&self) -> EffectId {
        match self {
            Self::Turn(effect) => effect.id,
            Self::Unit(effect) => effect.id,
        }
    }
}

/// Effects, newest tree first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct EffectPage {
    pub effects: Vec<AnyEffect>,
    pub next: Option<EffectId>,
}

/// The operator's word on an uncertain effect.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    /// `accepted` or `refused`.
    pub result: EffectState,
    /// How they know.
    pub why: Option<Text>,
    /// The pull request that an accepted `pull.create` made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pr: Option<u64>,
}
