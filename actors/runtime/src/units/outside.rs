//! All that a unit needs of the world: a forge, git and the disk. Only `write` changes anything at the forge, so all
//! else may be repeated, or dropped halfway.

use wardroom_schema::{
    Text,
    unit::{ForgeCall, Repo},
};
use wardroom_unit::{
    ChangeRequests, CollectedWork, HeadChecks, MergeRules, OutsideResult, Pull, RebaseOutcome, RefusedMerge,
    WriteOutcome,
};

/// The forge, git and the disk, whether real or simulated.
pub trait Outside {
    fn default_branch(&self, repo: &Repo) -> impl Future<Output = OutsideResult<Text>>;

    fn pull(&self, repo: &Repo, number: u64) -> impl Future<Output = OutsideResult<Pull>>;

    /// The pull requests, in any state, from any of these branches of the repository itself.
    fn pulls_from(&self, repo: &Repo, branches: &[Text]) -> impl Future<Output = OutsideResult<Vec<Pull>>>;

    fn change_requests(&self, repo: &Repo, number: u64) -> impl Future<Output = OutsideResult<ChangeRequests>>;

    fn checks(&self, repo: &Repo, head: &str) -> impl Future<Output = OutsideResult<HeadChecks>>;

    /// Fails, naming the permission, unless the token can read the checks of `commit`, and so of any other.
    fn probe_checks(&self, repo: &Repo, commit: &str) -> impl Future<Output = OutsideResult<()>>;

    /// How `base` takes pull requests. A forge may show a rule only by a merge that it has `refused`.
    fn merge_rules(
        &self,
        repo: &Repo,
        base: &str,
        refused: &[RefusedMerge],
    ) -> impl Future<Output = OutsideResult<MergeRules>>;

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

    /// Makes the call once, and never retries it. Its body has been read.
    fn write(&self, repo: &Repo, call: &ForgeCall) -> impl Future<Output = WriteOutcome>;
}
