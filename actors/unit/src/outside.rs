//! What the rules are told of a forge, git and the disk.

use std::time::Duration;

use wardroom_schema::{
    Text,
    unit::{Check, Finding, MergeMethod, PullLink},
};

/// Why a read failed. The message never contains a credential.
#[derive(Clone, Debug, PartialEq)]
pub enum OutsideError {
    Transient {
        why: String,
        after: Option<Duration>,
    },
    Missing(String),
    /// The forge knows the token, and does not let it read this.
    Denied(String),
    Permanent(String),
}

impl OutsideError {
    pub fn transient(why: impl Into<String>) -> Self {
        Self::Transient { why: why.into(), after: None }
    }

    pub fn why(&self) -> &str {
        let (Self::Transient { why, .. } | Self::Missing(why) | Self::Denied(why) | Self::Permanent(why)) = self;
        why
    }
}

pub type OutsideResult<T> = Result<T, OutsideError>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    pub link: PullLink,
    pub title: Text,
    pub body: Text,
    pub state: PullState,
    pub branch: Text,
    /// The head commit. A forge may be slow to update this, so an open pull request's head is read from its branch.
    pub head: Text,
    pub base: Text,
    pub fork: bool,
    pub draft: bool,
    /// Whether the forge can merge it. Also false while the forge is still checking.
    pub mergeable: bool,
    pub block: Option<MergeBlock>,
    pub checks_verdict: ChecksVerdict,
    /// Whether the forge says that the base has commits that the head lacks.
    pub is_behind: bool,
}

/// What a forge says of all of a pull request's checks, with those that the token cannot read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChecksVerdict {
    Passed,
    /// One is pending or has failed.
    NotPassed,
    /// The forge names something else that prevents a merge, such as a conflict, and says nothing of the checks.
    Withheld,
    /// The forge has yet to work it out.
    Unknown,
}

/// What a forge shows of a head's checks.
pub struct HeadChecks {
    pub checks: Vec<Check>,
    /// Whether the head may have other checks, which the token cannot read.
    pub is_partial: bool,
}

/// How a base takes pull requests.
#[derive(Clone, Debug)]
pub struct MergeRules {
    pub methods: Vec<MergeMethod>,
    /// Whether they must go through a merge queue.
    pub has_queue: bool,
}

/// A merge that the forge refused, and its words.
pub struct RefusedMerge {
    pub method: MergeMethod,
    pub why: Text,
}

/// Why a forge's rules forbid a merge that git could make.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MergeBlock {
    /// A required review or check is lacking, or another rule on the base is not met.
    Protection,
    /// The base takes only branches that are up to date with it.
    Behind,
}

/// A pull request's open change requests.
#[derive(Default)]
pub struct ChangeRequests {
    /// Collaborators' change requests. Each keeps its id from one read to the next.
    pub findings: Vec<Finding>,
    /// The logins of reviewers whose permission could not be read. Their requests block a merge,
    /// but no bot sees the text.
    pub unverified: Vec<Text>,
}

/// A unit's pull request and branch, as they were just read.
pub struct PullSnapshot {
    pub pull: Option<Pull>,
    pub tip: Option<Text>,
    /// An earlier unit pushed all that is on the branch.
    pub inherited: bool,
    pub requests: ChangeRequests,
}

impl PullSnapshot {
    /// Whether the pull request is merged or closed, or has lost its branch.
    pub(crate) fn is_over(&self) -> bool {
        self.pull.as_ref().is_some_and(|pull| pull.state != PullState::Open || self.tip.is_none())
    }
}

/// What a coder's workspace holds after a run.
pub struct CollectedWork {
    pub commit: Text,
    /// Whether `commit` descends from the commit that it was meant to build on.
    pub descends: bool,
    /// Whether the base already contains `commit`.
    pub in_base: bool,
    /// Whether the workspace's branch has commits that `commit` lacks.
    pub off_branch: bool,
    /// A file with changes that are not committed, and that `setup` did not make.
    pub uncommitted: Option<Text>,
}

pub enum RebaseOutcome {
    UpToDate,
    Clean { commit: Text, same_patch: bool },
    Conflict { onto: Text, files: Vec<Text> },
}

/// The forge's answer to one call.
#[derive(Clone, Debug, PartialEq)]
pub enum WriteOutcome {
    /// The call succeeded. Holds the pull request, if the call opened one.
    Accepted(Option<PullLink>),
    Refused(String),
    /// The call provably did nothing, and may succeed later.
    Deferred {
        why: String,
        after: Option<Duration>,
    },
    Uncertain(String),
}
