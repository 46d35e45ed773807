//! A unit's outside world, in memory: a forge with one repository, git, and the workspaces. It survives restarts.

mod graph;
mod ledger;
mod site;
mod workspaces;

use std::{
    cell::{RefCell, RefMut},
    future::pending,
    rc::Rc,
    time::Duration,
};

pub use ledger::Fate;
use serde::Deserialize;
pub use site::{Deed, Site, finding};
use tokio::time::sleep;
use wardroom_core::policy::{Policy, ShipSettings};
use wardroom_runtime::unit::{ChangeRequests, Collected, Found, Outside, Pull, Rebased, Trouble, Written};
use wardroom_schema::{
    Text,
    time::Period,
    unit::{Check, CheckState, Finding, ForgeCall, Repo},
};
pub use workspaces::Edit;

pub const FORGE: &str = "hub";
pub const REPO: &str = "acme/app";
pub const MAIN: &str = "main";
pub const CODER: &str = "coder";
pub const REVIEWER: &str = "reviewer";

const RETRY_AFTER: Duration = Duration::from_secs(5);
const STALL: Duration = Duration::from_millis(500);

/// What can go wrong with a write.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Accident {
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
pub trait Luck {
    /// How long a request or its answer takes to arrive.
    fn latency(&self) -> Duration;

    fn read(&self) -> Found<()>;

    /// Whether the disk makes the removal of a workspace wait, for now.
    fn stalls(&self) -> bool;

    /// The fault that this write meets, if any. May also change the forge's state, as if someone acted just before.
    fn write(&self, call: &ForgeCall, site: &mut Site) -> Option<Accident>;

    /// The state of the head's checks, or `None` if it has no checks.
    fn checks(&self, head: &str) -> Option<CheckState>;
}

#[derive(Clone)]
pub struct Forge {
    site: Rc<RefCell<Site>>,
    luck: Rc<dyn Luck>,
}

/// Adds the coder, the reviewer and this forge to a configuration. A story about the checks' grace sets a longer one.
pub fn configure(policy: &mut Policy) {
    let coder = CODER.into();
    let reviewer = REVIEWER.into();
    let checks_grace = Period(Duration::from_millis(1));
    policy.ship = Some(ShipSettings { coder, reviewer, checks_grace, setup: None, workspaces: None });
    policy.forges.insert(FORGE.into(), None);
    for bot in [CODER, REVIEWER] {
        policy.bots.entry(bot.into()).or_default();
    }
}

pub fn repo() -> Repo {
    Repo { forge: FORGE.into(), name: REPO.into() }
}

fn missing(what: &str) -> Trouble {
    Trouble::Missing(format!("There is no such {what}."))
}

impl Forge {
    pub fn new(luck: Rc<dyn Luck>) -> Self {
        Self { site: Rc::new(RefCell::new(Site::new())), luck }
    }

    pub fn site(&self) -> RefMut<'_, Site> {
        self.site.borrow_mut()
    }

    async fn travel(&self) {
        let latency = self.luck.latency();
        if !latency.is_zero() {
            sleep(latency).await;
        }
    }

    /// Reads the forge's state, and then waits out the latency, so the answer may be stale when it arrives.
    async fn ask<T>(&self, repo: &Repo, read: impl FnOnce(&mut Site) -> Found<T>) -> Found<T> {
        self.luck.read()?;
        if !repo.name.eq_ignore_ascii_case(REPO) {
            return Err(missing("repository"));
        }
        let answer = read(&mut self.site());
        self.travel().await;
        answer
    }
}

impl Outside for Forge {
    async fn default_branch(&self, repo: &Repo) -> Found<Text> {
        self.ask(repo, |_| Ok(MAIN.into())).await
    }

    async fn pull(&self, repo: &Repo, number: u64) -> Found<Pull> {
        self.ask(repo, |site| site.pull(number).ok_or(missing("pull request"))).await
    }

    async fn pulls_from(&self, repo: &Repo, branches: &[Text]) -> Found<Vec<Pull>> {
        let fits = |pull: &Pull| !pull.fork && branches.contains(&pull.branch);
        self.ask(repo, |site| Ok((1..).map_while(|number| site.pull(number)).filter(fits).collect())).await
    }

    async fn change_requests(&self, repo: &Repo, number: u64) -> Found<ChangeRequests> {
        let own = |(pr, request): &(u64, Finding)| (*pr == number).then(|| request.clone());
        let findings = self.ask(repo, |site| Ok(site.requests.iter().filter_map(own).collect())).await?;
        Ok(ChangeRequests { findings, unverified: Vec::new() })
    }

    async fn checks(&self, repo: &Repo, head: &str) -> Found<Vec<Check>> {
        let read = |site: &mut Site| {
            let state = self.luck.checks(head);
            site.ledger.green.remove(head);
            site.ledger.green.extend((state == Some(CheckState::Passed)).then(|| head.into()));
            Ok(state.map(site::checks).unwrap_or_default())
        };
        self.ask(repo, read).await
    }

    async fn comment_with(&self, repo: &Repo, number: u64, words: &str) -> Found<Option<Text>> {
        let fits = |(pr, body): &(u64, Text)| *pr == number && body.contains(words);
        let url = |at| format!("https://forge.test/comments/{at}").into();
        self.ask(repo, |site| Ok(site.comments.iter().position(fits).map(url))).await
    }

    async fn tip(&self, repo: &Repo, branch: &str) -> Found<Option<Text>> {
        self.ask(repo, |site| Ok(site.branches.get(branch).cloned())).await
    }

    async fn file(&self, repo: &Repo, commit: &str, path: &str) -> Found<String> {
        self.ask(repo, |site| site.graph.file(commit, path).ok_or(missing("file"))).await
    }

    async fn prepare(&self, repo: &Repo, name: &str, branch: (&str, &str), base: (&str, &str)) -> Found<Text> {
        self.ask(repo, |site| Ok(site.prepare(name, branch, base.1))).await
    }

    async fn collect(&self, repo: &Repo, path: &str, _: &str, from: &str, base: &str) -> Found<Collected> {
        self.ask(repo, |site| site.collect(path, from, base).ok_or(missing("workspace"))).await
    }

    async fn conflicts(&self, repo: &Repo, head: &str, base: &str) -> Found<bool> {
        self.ask(repo, |site| Ok(site.graph.conflict(head, base))).await
    }

    async fn rebase(&self, repo: &Repo, head: &str, onto: &str) -> Found<Rebased> {
        let rebase = |Site { graph, .. }: &mut Site| {
            Ok(if graph.descends(head, onto) {
                Rebased::UpToDate
            } else if graph.conflict(head, onto) {
                Rebased::Conflict { onto: onto.into(), files: vec!["app.rs".into()] }
            } else {
                Rebased::Clean { same_patch: graph.keeps_patch(head, onto), commit: graph.replay(head, onto) }
            })
        };
        self.ask(repo, rebase).await
    }

    /// Releasing a workspace needs only the disk, so the forge's read faults do not apply.
    async fn release(&self, _: &Repo, name: &str, path: Option<&str>, pushed: Option<&str>) -> Found<Option<Text>> {
        while self.luck.stalls() {
            sleep(STALL).await;
        }
        let kept = self.site().release(path.unwrap_or(&workspaces::path_of(name)), pushed);
        self.travel().await;
        Ok(kept)
    }

    async fn write(&self, _: &Repo, call: &ForgeCall) -> Written {
        self.travel().await;
        let accident = self.luck.write(call, &mut self.site());
        let unanswered = Written::Uncertain("The connection was dropped.".into());
        let imposed = match accident {
            Some(Accident::LostRequest) => return unanswered,
            Some(Accident::HangBefore) => return pending().await,
            Some(Accident::Delay) => Some(Fate::Held),
            Some(Accident::Refusal) => Some(Fate::Refused("forbidden".into())),
            Some(Accident::RateLimit) => Some(Fate::Refused("too many requests".into())),
            Some(Accident::LostAnswer | Accident::HangAfter) | None => None,
        };
        let fate = self.site().receive(call, imposed);
        self.travel().await;
        match (accident, fate) {
            (Some(Accident::HangAfter), _) => pending().await,
            (Some(Accident::LostAnswer), _) | (_, Fate::Held) => unanswered,
            (Some(Accident::RateLimit), Fate::Refused(why)) => Written::Deferred { why, after: Some(RETRY_AFTER) },
            (_, Fate::Refused(why)) => Written::Refused(why),
            (_, Fate::Landed(pull)) => Written::Accepted(pull),
        }
    }
}
