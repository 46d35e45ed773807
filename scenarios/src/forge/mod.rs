//! A unit's outside world, in memory: a forge with one repository, git, and the workspaces. It survives restarts.

mod graph;
mod ledger;
mod state;
mod workspaces;

use std::{
    cell::{RefCell, RefMut},
    future::pending,
    rc::Rc,
    time::Duration,
};

pub use ledger::LedgerOutcome;
use serde::Deserialize;
pub use state::{CheckAccess, Deed, ForgeState, finding};
use tokio::time::sleep;
use wardroom_core::policy::{Policy, ShipSettings};
use wardroom_runtime::units::Outside;
use wardroom_schema::{
    Text,
    time::Period,
    unit::{CheckState, Finding, ForgeCall, Repo},
};
use wardroom_unit::{
    ChangeRequests, CollectedWork, HeadChecks, MergeRules, OutsideError, OutsideResult, Pull, RebaseOutcome,
    RefusedMerge, WriteOutcome,
};
pub use workspaces::Edit;

pub const FORGE: &str = "hub";
pub const REPO: &str = "acme/app";
pub const MAIN: &str = "main";
pub const CODER: &str = "coder";
pub const REVIEWER: &str = "reviewer";

const RETRY_AFTER: Duration = Duration::from_secs(5);
const DISK_STALL_DELAY: Duration = Duration::from_millis(500);

/// What can go wrong with a write.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteFault {
    LostRequest,
    LostAnswer,
    /// The write gets no answer, and takes effect only at `ForgeState::land_held_write`.
    Delay,
    Refusal,
    RateLimit,
    /// The call never returns, so only a crash ends it.
    HangBefore,
    HangAfter,
}

/// Decides the forge's latency, faults and check results: from a story's steps, or at random in a simulation.
pub trait ForgeBehavior {
    /// How long a request or its answer takes to arrive.
    fn latency(&self) -> Duration;

    fn read_result(&self) -> OutsideResult<()>;

    /// Whether the disk makes the removal of a workspace wait, for now.
    fn disk_stalls(&self) -> bool;

    /// The fault that this write meets, if any. May also change the forge's state, as if someone acted just before.
    fn write_fault(&self, call: &ForgeCall, forge_state: &mut ForgeState) -> Option<WriteFault>;

    /// The state of the head's checks, or `None` if it has no checks.
    fn checks(&self, head: &str) -> Option<CheckState>;
}

#[derive(Clone)]
pub struct MemoryForge {
    state: Rc<RefCell<ForgeState>>,
    behavior: Rc<dyn ForgeBehavior>,
}

/// Adds the coder, the reviewer and this forge to a configuration. A story about the checks' grace sets a longer one.
pub fn configure(policy: &mut Policy) {
    let coder = CODER.into();
    let reviewer = REVIEWER.into();
    let checks_grace = Period(Duration::from_millis(1));
    policy.ship = Some(ShipSettings {
        coder,
        reviewer,
        checks_grace,
        setup: None,
        workspaces: None,
        sandbox: None,
        command_timeout: Period::seconds(600),
    });
    policy.forges.insert(FORGE.into(), None);
    for bot in [CODER, REVIEWER] {
        policy.bots.entry(bot.into()).or_default();
    }
}

pub fn repo() -> Repo {
    Repo { forge: FORGE.into(), name: REPO.into() }
}

fn missing(what: &str) -> OutsideError {
    OutsideError::Missing(format!("There is no such {what}."))
}

impl MemoryForge {
    pub fn new(behavior: Rc<dyn ForgeBehavior>) -> Self {
        Self { state: Rc::new(RefCell::new(ForgeState::new())), behavior }
    }

    pub fn state(&self) -> RefMut<'_, ForgeState> {
        self.state.borrow_mut()
    }

    async fn simulate_latency(&self) {
        let latency = self.behavior.latency();
        if !latency.is_zero() {
            sleep(latency).await;
        }
    }

    /// Reads the forge's state, and then waits out the latency, so the answer may be stale when it arrives.
    async fn read_repo<T>(
        &self,
        repo: &Repo,
        read: impl FnOnce(&mut ForgeState) -> OutsideResult<T>,
    ) -> OutsideResult<T> {
        self.behavior.read_result()?;
        if !repo.name.eq_ignore_ascii_case(REPO) {
            return Err(missing("repository"));
        }
        let answer = read(&mut self.state());
        self.simulate_latency().await;
        answer
    }
}

impl Outside for MemoryForge {
    async fn default_branch(&self, repo: &Repo) -> OutsideResult<Text> {
        self.read_repo(repo, |_| Ok(MAIN.into())).await
    }

    async fn pull(&self, repo: &Repo, number: u64) -> OutsideResult<Pull> {
        self.read_repo(repo, |forge_state| forge_state.pull(number).ok_or(missing("pull request"))).await
    }

    async fn pulls_from(&self, repo: &Repo, branches: &[Text]) -> OutsideResult<Vec<Pull>> {
        let fits = |pull: &Pull| !pull.fork && branches.contains(&pull.branch);
        self.read_repo(repo, |forge_state| {
            Ok((1..).map_while(|number| forge_state.pull(number)).filter(fits).collect())
        })
        .await
    }

    async fn change_requests(&self, repo: &Repo, number: u64) -> OutsideResult<ChangeRequests> {
        let own = |(pr, request): &(u64, Finding)| (*pr == number).then(|| request.clone());
        let findings = self
            .read_repo(repo, |forge_state| Ok(forge_state.change_requests.iter().filter_map(own).collect()))
            .await?;
        Ok(ChangeRequests { findings, unverified: Vec::new() })
    }

    async fn checks(&self, repo: &Repo, head: &str) -> OutsideResult<HeadChecks> {
        let read = |forge_state: &mut ForgeState| {
            let is_partial = forge_state.check_access.is_partial()?;
            let state = self.behavior.checks(head);
            forge_state.ledger.green.remove(head);
            forge_state.ledger.green.extend((state == Some(CheckState::Passed)).then(|| head.into()));
            Ok(HeadChecks { checks: state.map(state::checks).unwrap_or_default(), is_partial })
        };
        self.read_repo(repo, read).await
    }

    async fn probe_checks(&self, repo: &Repo, _: &str) -> OutsideResult<()> {
        self.read_repo(repo, |forge_state| forge_state.check_access.is_partial().map(drop)).await
    }

    async fn merge_rules(&self, repo: &Repo, _: &str, _: &[RefusedMerge]) -> OutsideResult<MergeRules> {
        self.read_repo(repo, |forge_state| Ok(forge_state.merge_rules.clone())).await
    }

    async fn find_comment(&self, repo: &Repo, number: u64, words: &str) -> OutsideResult<Option<Text>> {
        let fits = |(pr, body): &(u64, Text)| *pr == number && body.contains(words);
        let url = |at| format!("https://forge.test/comments/{at}").into();
        self.read_repo(repo, |forge_state| Ok(forge_state.comments.iter().position(fits).map(url))).await
    }

    async fn tip(&self, repo: &Repo, branch: &str) -> OutsideResult<Option<Text>> {
        self.read_repo(repo, |forge_state| Ok(forge_state.branches.get(branch).cloned())).await
    }

    async fn file(&self, repo: &Repo, commit: &str, path: &str) -> OutsideResult<String> {
        self.read_repo(repo, |forge_state| forge_state.graph.file(commit, path).ok_or(missing("file"))).await
    }

    async fn prepare(&self, repo: &Repo, name: &str, branch: (&str, &str), base: (&str, &str)) -> OutsideResult<Text> {
        self.read_repo(repo, |forge_state| Ok(forge_state.prepare(name, branch, base.1))).await
    }

    async fn collect(&self, repo: &Repo, path: &str, _: &str, from: &str, base: &str) -> OutsideResult<CollectedWork> {
        self.read_repo(repo, |forge_state| forge_state.collect(path, from, base).ok_or(missing("workspace"))).await
    }

    async fn conflicts(&self, repo: &Repo, head: &str, base: &str) -> OutsideResult<bool> {
        self.read_repo(repo, |forge_state| Ok(forge_state.graph.conflict(head, base))).await
    }

    async fn rebase(&self, repo: &Repo, head: &str, onto: &str) -> OutsideResult<RebaseOutcome> {
        let rebase = |ForgeState { graph, .. }: &mut ForgeState| {
            Ok(if graph.descends(head, onto) {
                RebaseOutcome::UpToDate
            } else if graph.conflict(head, onto) {
                RebaseOutcome::Conflict { onto: onto.into(), files: vec!["app.rs".into()] }
            } else {
                RebaseOutcome::Clean {
                    same_patch: graph.keeps_patch(head, onto),
                    commit: graph.squash_onto(head, onto),
                }
            })
        };
        self.read_repo(repo, rebase).await
    }

    /// Releasing a workspace needs only the disk, so the forge's read faults do not apply.
    async fn release(
        &self,
        _: &Repo,
        name: &str,
        path: Option<&str>,
        pushed: Option<&str>,
    ) -> OutsideResult<Option<Text>> {
        while self.behavior.disk_stalls() {
            sleep(DISK_STALL_DELAY).await;
        }
        let kept = self.state().release(path.unwrap_or(&workspaces::path_of(name)), pushed);
        self.simulate_latency().await;
        Ok(kept)
    }

    async fn write(&self, _: &Repo, call: &ForgeCall) -> WriteOutcome {
        self.simulate_latency().await;
        let accident = self.behavior.write_fault(call, &mut self.state());
        let unanswered = WriteOutcome::Uncertain("The connection was dropped.".into());
        let imposed = match accident {
            Some(WriteFault::LostRequest) => return unanswered,
            Some(WriteFault::HangBefore) => return pending().await,
            Some(WriteFault::Delay) => Some(LedgerOutcome::Held),
            Some(WriteFault::Refusal) => Some(LedgerOutcome::Refused("forbidden".into())),
            Some(WriteFault::RateLimit) => Some(LedgerOutcome::Refused("too many requests".into())),
            Some(WriteFault::LostAnswer | WriteFault::HangAfter) | None => None,
        };
        let ledger_outcome = self.state().receive(call, imposed);
        self.simulate_latency().await;
        match (accident, ledger_outcome) {
            (Some(WriteFault::HangAfter), _) => pending().await,
            (Some(WriteFault::LostAnswer), _) | (_, LedgerOutcome::Held) => unanswered,
            (Some(WriteFault::RateLimit), LedgerOutcome::Refused(why)) => {
                WriteOutcome::Deferred { why, after: Some(RETRY_AFTER) }
            }
            (_, LedgerOutcome::Refused(why)) => WriteOutcome::Refused(why),
            (_, LedgerOutcome::Landed(pull)) => WriteOutcome::Accepted(pull),
        }
    }
}
