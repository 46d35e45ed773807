//! All that a unit needs of the world: a forge, git and the disk. Only `write` changes anything at the forge, so all
//! else may be repeated, or dropped halfway.

use std::time::Duration;

use wardroom_schema::{
    Text,
    unit::{Check, Finding, ForgeCall, PullLink, Repo},
};

/// Why a read failed. The message never contains a credential.
#[derive(Clone, Debug, PartialEq)]
pub enum OutsideError {
    Transient { why: String, after: Option<Duration> },
    Missing(String),
    Permanent(String),
}

impl OutsideError {
    pub fn transient(why: impl Into<String>) -> Self {
        Self::Transient { why: why.into(), after: None }
    }

    pub fn why(&self) -> &str {
        let (Self::Transient { why, .. } | Self::Missing(why) | Self::Permanent(why)) = self;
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

pub trait Outside {
    fn default_branch(&self, repo: &Repo) -> impl Future<Output = OutsideResult<Text>>;

    fn pull(&self, repo: &Repo, number: u64) -> impl Future<Output = OutsideResult<Pull>>;

    /// The pull requests, in any state, from any of these branches of the repository itself.
    fn pulls_from(&self, repo: &Repo, branches: &[Text]) -> impl Future<Output = OutsideResult<Vec<Pull>>>;

    fn change_requests(&self, repo: &Repo, number: u64) -> impl Future<Output = OutsideResult<ChangeRequests>>;

    fn checks(&self, repo: &Repo, head: &str) -> impl Future<Output = OutsideResult<Vec<Check>>>;

    /// The URL of a comment that contains `words`.
    fn find_comment(&self, repo: &Repo, number: u64, words: &str) -> impl Future<Output = OutsideResult<Option<Text>>>;

    /// The commit at which a branch stands, if there is such a branch.
    fn tip(&self, repo: &Repo, branch: &str) -> impl Future<Output = OutsideResult<Option<Text>>>;

    fn file(&self, repo: &Repo, commit: &str, path: &str) -> impl Future<Output = OutsideResult<String>>;

    /// Makes a new clone with `branch` at `commit` and the branch `base` at `base_commit`, and gives its path.
    fn prepare(
        &self,
        repo: &Repo,
        name: &str,
        branch: (&str, &str),
        base: (&str, &str),
    ) -> impl Future<Output = OutsideResult<Text>>;

    /// Imports a workspace's checked-out commit, and compares it with its `branch` and the commits `from` and `base`.
    fn collect(
        &self,
        repo: &Repo,
        path: &str,
        branch: &str,
        from: &str,
        base: &str,
    ) -> impl Future<Output = OutsideResult<CollectedWork>>;

    /// Whether git cannot merge the two commits.
    fn conflicts(&self, repo: &Repo, head: &str, base: &str) -> impl Future<Output = OutsideResult<bool>>;

    /// Rebases `head` onto `onto` in a private copy, and publishes nothing.
    fn rebase(&self, repo: &Repo, head: &str, onto: &str) -> impl Future<Output = OutsideResult<RebaseOutcome>>;

    /// Removes a workspace, or returns why it was kept. If `pushed` is set,
    /// a workspace with anything beyond that commit is kept.
    fn release(
        &self,
        repo: &Repo,
        name: &str,
        path: Option<&str>,
        pushed: Option<&str>,
    ) -> impl Future<Output = OutsideResult<Option<Text>>>;

    /// Makes the call once, and never retries it.
    fn write(&self, repo: &Repo, call: &ForgeCall) -> impl Future<Output = WriteOutcome>;
}
