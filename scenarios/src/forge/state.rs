//! The forge's one repository, and what people and Wardroom's writes do to it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use wardroom_schema::{
    Text,
    unit::{Check, CheckState, Finding, ForgeCall, MergeMethod, PullLink, Severity},
};
use wardroom_unit::{ChecksVerdict, MergeBlock, MergeRules, OutsideError, OutsideResult, Pull, PullState};

use super::{MAIN, graph::CommitGraph, ledger::ForgeLedger, workspaces::MemoryWorkspace};

/// The base that someone may give a pull request in place of `main`.
const OTHER_BASE: &str = "release";

pub struct ForgeState {
    pub graph: CommitGraph,
    pub branches: BTreeMap<Text, Text>,
    /// Every commit that a branch has ever pointed to.
    pub(super) published: BTreeSet<Text>,
    /// The pull requests in order, from number 1.
    pub pulls: Vec<Pull>,
    pub comments: Vec<(u64, Text)>,
    pub(super) change_requests: Vec<(u64, Finding)>,
    /// The workspaces, by path.
    pub workspaces: BTreeMap<Text, MemoryWorkspace>,
    pub ledger: ForgeLedger,
    pub merge_rules: MergeRules,
    pub check_access: CheckAccess,
}

/// Which checks Wardroom's token can read.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckAccess {
    All,
    /// The others have passed.
    Some,
    /// One of the others has not passed.
    OnlyPassed,
    /// The forge does not say whether the others have passed.
    Undecided,
    Nothing,
}

impl CheckAccess {
    /// Whether some checks are hidden. Fails if all are.
    pub(super) fn is_partial(self) -> OutsideResult<bool> {
        match self {
            Self::All => Ok(false),
            Self::Some | Self::OnlyPassed | Self::Undecided => Ok(true),
            Self::Nothing => Err(OutsideError::Denied("The token needs a permission to read checks.".into())),
        }
    }
}

/// What someone other than Wardroom does to a pull request.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deed {
    Pushes,
    Merges,
    Closes,
    Drafts,
    /// Sets a rule on the base that the pull request does not meet, and that Wardroom's token could bypass.
    Blocks,
    Retargets,
    Retitles,
    /// Adds a line to the description.
    Describes,
    DeletesBranch,
    RequestsChanges,
}

impl ForgeState {
    pub(super) fn new() -> Self {
        Self {
            graph: CommitGraph::new(),
            branches: [MAIN, OTHER_BASE].map(|name| (name.into(), CommitGraph::ROOT.into())).into(),
            published: [CommitGraph::ROOT.into()].into(),
            pulls: Vec::new(),
            comments: Vec::new(),
            change_requests: Vec::new(),
            workspaces: BTreeMap::new(),
            ledger: ForgeLedger::default(),
            merge_rules: MergeRules { methods: MergeMethod::ALL.to_vec(), has_queue: false },
            check_access: CheckAccess::All,
        }
    }

    fn move_branch(&mut self, branch: &str, to: Text) {
        let open = self.pulls.iter_mut().filter(|pull| pull.state == PullState::Open && &*pull.branch == branch);
        for pull in open {
            pull.head = to.clone();
        }
        self.published.insert(to.clone());
        self.branches.insert(branch.into(), to);
    }

    /// Pushes one commit to `branch`. A branch that does not exist is created from `main`.
    pub fn push(&mut self, branch: &str, line: Option<u32>) {
        let commit = self.graph.commit(self.branches.get(branch).unwrap_or(&self.branches[MAIN]), line);
        self.move_branch(branch, commit);
    }

    pub fn write_file(&mut self, path: &str, text: String) {
        let commit = self.graph.write(&self.branches[MAIN], path, text);
        self.move_branch(MAIN, commit);
    }

    /// Opens a pull request of one commit, as someone other than Wardroom.
    pub fn open_external_pull(&mut self, line: Option<u32>, fork: bool) {
        let branch: Text = format!("topic-{}", self.pulls.len() + 1).into();
        self.push(&branch, line);
        self.open(&branch, &MAIN.into(), &"Someone's work".into(), &Text::default(), fork);
    }

    fn open(&mut self, branch: &Text, base: &Text, title: &Text, body: &Text, fork: bool) -> PullLink {
        let number = self.pulls.len() as u64 + 1;
        let link = PullLink { number, url: format!("https://forge.test/pulls/{number}").into() };
        self.pulls.push(Pull {
            link: link.clone(),
            title: title.clone(),
            body: body.clone(),
            state: PullState::Open,
            branch: branch.clone(),
            head: self.branches[branch].clone(),
            base: base.clone(),
            fork,
            draft: false,
            mergeable: true,
            block: None,
            checks_verdict: ChecksVerdict::Unknown,
            is_behind: false,
        });
        link
    }

    pub fn pull(&self, number: u64) -> Option<Pull> {
        let pull = self.pulls.get((number as usize).checked_sub(1)?)?;
        let base = &self.branches[&pull.base];
        Some(Pull {
            mergeable: !self.graph.conflict(&pull.head, base),
            checks_verdict: match self.check_access {
                CheckAccess::OnlyPassed => ChecksVerdict::NotPassed,
                CheckAccess::Undecided => ChecksVerdict::Unknown,
                _ => ChecksVerdict::Passed,
            },
            is_behind: !self.graph.descends(&pull.head, base),
            ..pull.clone()
        })
    }

    fn open_pull(&self, number: u64) -> Result<Pull, String> {
        self.pull(number).filter(|pull| pull.state == PullState::Open).ok_or(format!("#{number} is not open"))
    }

    fn merge(&mut self, number: u64) -> Result<(), String> {
        let pull = self.open_pull(number)?;
        if pull.draft || !pull.mergeable {
            return Err(format!("#{number} cannot be merged"));
        }
        let commit = self.graph.squash_onto(&pull.head, &self.branches[&pull.base]);
        self.move_branch(&pull.base, commit);
        self.pulls[number as usize - 1].state = PullState::Merged;
        Ok(())
    }

    pub fn apply_deed(&mut self, deed: Deed, number: u64) -> Result<(), String> {
        let branch = self.open_pull(number)?.branch;
        let at = number as usize - 1;
        match deed {
            Deed::Pushes => self.push(&branch, None),
            Deed::Merges => self.merge(number)?,
            Deed::Closes => self.pulls[at].state = PullState::Closed,
            Deed::Drafts => self.pulls[at].draft = true,
            Deed::Blocks => self.pulls[at].block = Some(MergeBlock::Protection),
            Deed::Retargets => self.pulls[at].base = OTHER_BASE.into(),
            Deed::Retitles => self.pulls[at].title = "Someone's title".into(),
            Deed::Describes => self.pulls[at].body = format!("{}\nSomeone's words", self.pulls[at].body).into(),
            Deed::DeletesBranch => drop(self.branches.remove(&branch)),
            Deed::RequestsChanges => {
                let request = finding(format!("review-{}", self.change_requests.len() + 1), Severity::Major, false);
                self.change_requests.push((number, request));
            }
        }
        Ok(())
    }

    /// Applies a write. Like a real forge, this accepts the same comment repeatedly, and merges whatever the checks
    /// say.
    pub(super) fn apply(&mut self, call: &ForgeCall) -> Result<Option<PullLink>, String> {
        match call {
            ForgeCall::Push { branch, from, .. } if self.branches.get(branch) != from.as_ref() => {
                return Err("stale info".into());
            }
            ForgeCall::Push { branch, to, .. } => self.move_branch(branch, to.clone()),
            ForgeCall::OpenPull { branch, base, title, body } => {
                let taken = self.pulls.iter().any(|pull| pull.state == PullState::Open && pull.branch == *branch);
                if taken || !self.branches.contains_key(branch) {
                    return Err(format!("{branch} has a pull request, or does not exist"));
                }
                return Ok(Some(self.open(branch, base, title, body.whole(), false)));
            }
            ForgeCall::Comment { pr, body } => self.comments.push((*pr, body.whole().clone())),
            ForgeCall::UpdatePull { pr, title, body } => {
                let pull = &mut self.pulls[*pr as usize - 1];
                (pull.title, pull.body) = (title.clone(), body.whole().clone());
            }
            ForgeCall::Merge { pr, head, .. } if self.open_pull(*pr)?.head != *head => {
                return Err("the head moved".into());
            }
            ForgeCall::Merge { pr, .. } => self.merge(*pr)?,
        }
        Ok(None)
    }
}

pub fn finding(id: String, severity: Severity, human_gated: bool) -> Finding {
    let title = format!("The matter of {id}").into();
    Finding { id: id.into(), severity, file: Text::default(), line: None, title, detail: None, human_gated }
}

/// The checks of a head. Unless all are skipped, one always passes, which tests that green needs all of them to pass.
pub(super) fn checks(state: CheckState) -> Vec<Check> {
    let output = (state == CheckState::Failed).then(|| "2 tests failed".into());
    let lint = if state == CheckState::Skipped { state } else { CheckState::Passed };
    vec![
        Check { name: "lint".into(), state: lint, url: None, output: None },
        Check { name: "tests".into(), state, url: Some("https://forge.test/checks".into()), output },
    ]
}
