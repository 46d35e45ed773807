//! Watches the server from outside: it reads the database after each commit, and hears what the clients were told.

mod deliveries;
mod marks;
mod occupancy;
mod operator_changes;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use deliveries::Deliveries;
pub use marks::{LogMark, MarkCounts};
use occupancy::Occupancy;
use operator_changes::OperatorChanges;
use steps::StepLedger;
use wardroom_core::{Fold, Log, Result, decode, policy::Policy};
use wardroom_schema::{
    AssignmentId, RootId, Text,
    chain::{Link, Logged},
    runtime::{Change, CutCause, Event, Reconciled, Turn},
};
use wardroom_store::Store;
use wardroom_tree::{Node, Tree};

use super::Tally;

pub struct Observer {
    store: Store,
    /// The trees as committed. Clients pick from these what to act on.
    pub trees: BTreeMap<RootId, Tree>,
    pub marks: MarkCounts,
    pub deliveries: Deliveries,
    pub occupancy: Occupancy,
    pub steps: StepLedger,
    pub operator_changes: OperatorChanges,
    /// The assignments whose workers were told that their state was saved.
    pub saved_state: BTreeSet<AssignmentId>,
    pub log: Vec<Link>,
    pub tally: Tally,
    pub violations: Vec<String>,
}

/// What the earlier attempts at an assignment left behind.
#[derive(Default)]
pub struct Attempts {
    /// The labels of the earlier attempts' effects, but for those that a program took under a key.
    pub actions: Vec<Text>,
    pub may_repeat: bool,
    has_state: bool,
}

impl Observer {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            trees: BTreeMap::new(),
            marks: MarkCounts::default(),
            deliveries: Deliveries::default(),
            occupancy: Occupancy::default(),
            steps: StepLedger::default(),
            operator_changes: OperatorChanges::default(),
            saved_state: BTreeSet::new(),
            log: Vec::new(),
            tally: Tally::default(),
            violations: Vec::new(),
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.trees.values().flat_map(|tree| &tree.nodes)
    }

    pub fn attempts(&self, latest: AssignmentId) -> Attempts {
        let retry_of = |id: AssignmentId| self.trees.get(&id.root)?.find(id).ok()?.work.retry_of.as_ref();
        let may_repeat = retry_of(latest).is_some_and(|attempt| attempt.repeat_effects);
        let mut attempts = Attempts { may_repeat, ..Attempts::default() };
        for earlier in std::iter::successors(retry_of(latest), |attempt| retry_of(attempt.assignment_id)) {
            let id = earlier.assignment_id;
            let steps = self.trees[&id.root].steps.iter().map(|record| &record.step);
            let effects = steps.filter(|step| step.assignment_id == id && step.key.is_none());
            attempts.actions.extend(effects.map(|step| step.name.clone()));
            attempts.has_state |= self.saved_state.contains(&id);
        }
        attempts
    }

    pub fn record_policy(&mut self, policy: &Policy) {
        self.occupancy.record_policy(policy);
    }

    pub fn record_idle(&mut self) {
        self.occupancy.record_idle();
    }

    /// Reads what a commit added. An ended tree holds nothing that others wait for, so it is read only on demand.
    pub fn read_commit(&mut self) -> Result<()> {
        let mut live: BTreeSet<_> = self.store.trees().live_roots()?.into_iter().collect();
        live.extend(self.trees.values().filter(|tree| !tree.live.is_empty()).map(|tree| tree.id));
        for id in live {
            self.read(id)?;
            self.violations.extend(self.trees.get(&id).and_then(deliveries::hanging_question));
        }
        Ok(())
    }

    pub fn has_logged(&mut self, mark: &LogMark) -> Result<bool> {
        if !self.marks.has(mark) {
            self.read_all()?;
        }
        Ok(self.marks.has(mark))
    }

    /// Checks the contents of a turn that a worker was just given.
    pub fn check_claimed_turn(&mut self, turn: &Turn) {
        self.violations.extend(self.deliveries.check_claimed_turn(turn).err());
        if self.attempts(turn.assignment_id).has_state && turn.state.0.get() == "null" {
            self.violations.push(format!("{} was not given the state of its earlier attempt", turn.id));
        }
    }

    /// The checks that only the end of a run can make.
    pub fn check_final_state(&mut self) -> Result<()> {
        self.read_all()?;
        self.violations.extend(self.marks.excesses().chain(self.deliveries.undelivered(&self.trees)));
        Ok(())
    }

    fn read_all(&mut self) -> Result<()> {
        let streams = self.store.audit().stream_ids("", u32::MAX)?;
        streams.iter().filter_map(|stream| stream.parse().ok()).try_for_each(|id| self.read(id))
    }

    fn read(&mut self, id: RootId) -> Result<()> {
        let stream = id.to_string();
        let seq = self.trees.get(&id).map_or(0, |tree| tree.seq);
        if self.store.streams().head(&stream)?.is_none_or(|head| head.version == seq) {
            return Ok(());
        }
        for link in self.store.streams().checked_links(Log::Assignments, &stream, seq, u32::MAX)? {
            let has_body = link.seal.is_some();
            let link = self.store.bodies().whole_link(link)?;
            let logged = decode::<Tree>(id, &link)?;
            if has_body {
                self.tally.count("with a body", logged.event.change.kind());
            }
            self.trees.extend(Tree::initial_state(id, &logged.event).map(|tree| (id, tree)));
            self.apply_and_check(id, &logged);
            self.log.push(link);
        }
        Ok(())
    }

    fn apply_and_check(&mut self, id: RootId, logged: &Logged<Event>) {
        let tree = self.trees.get_mut(&id).expect("a stream begins with its root");
        let Event { assignment_id, change } = &logged.event;
        let before = tree.find(*assignment_id).ok().map(Node::status);
        tree.apply(logged);
        let node = tree.node(assignment_id.n);

        self.marks.observe(tree, node, change);
        let checks = [
            self.occupancy.observe(tree, node, change),
            self.deliveries.observe(tree, node, change),
            self.steps.observe(node, change),
            self.operator_changes.check(tree, node, change),
        ];
        let broken = checks.into_iter().filter_map(Result::err);
        self.violations.extend(broken.map(|what| format!("{assignment_id} at event {} {what}", logged.seq)));

        let tally = &mut self.tally;
        let status = node.status();
        tally.count("event", change.kind());
        if let Some(row) = self.steps.row_of(node.id, change) {
            tally.count("step row", row);
        }
        if before != Some(status) {
            tally.count("status", status.as_str());
        }
        match change {
            Change::Started { turn_kind, .. } => tally.count("turn", turn_kind.as_str()),
            Change::WaitEnded { state, .. } => tally.count("wait", state.as_str()),
            Change::Settled { outcome, .. } => tally.count("outcome", outcome.as_str()),
            Change::RestartReconciled { cause: CutCause::Restart, action, .. } => {
                tally.count("restart row", action.as_str());
                if *action == Reconciled::Kept {
                    tally.count("kept at restart", status.as_str());
                }
            }
            Change::RestartReconciled { cause, action, .. } => tally.count(cause.as_str(), action.as_str()),
            _ => {}
        }
    }
}
