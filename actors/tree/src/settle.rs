//! Ending an assignment: its outcome, its single report, and waking its requester.

use wardroom_core::write::Write;
use wardroom_schema::{
    Body, ItemId, Text,
    runtime::{CardState, Change, Outcome, Reply, WaitState},
};

use super::{Phase, TreeTransaction};

/// Which of an assignment's live children end with it.
#[derive(Clone, Copy, PartialEq)]
enum StopScope {
    /// The awaited children, since nobody is left to read their results. One-way notices continue.
    Awaited,
    All,
    Unstarted,
}

pub(crate) struct Settlement {
    outcome: Outcome,
    detail: Option<Body>,
    result: Option<Body>,
    /// Whether the assignment reported the outcome itself. Such a root needs no further report.
    self_reported: bool,
    stop_scope: StopScope,
    /// Children that continue regardless of `stop_scope`.
    spared: Vec<u32>,
}

impl Settlement {
    /// A settlement that the runtime imposes.
    pub(crate) fn by_runtime(outcome: Outcome, detail: impl Into<Body>) -> Self {
        Self { self_reported: false, ..Self::self_reported(outcome, Some(detail.into()), None) }
    }

    pub(crate) fn self_reported(outcome: Outcome, detail: Option<Body>, result: Option<Body>) -> Self {
        Self { outcome, detail, result, self_reported: true, stop_scope: StopScope::Awaited, spared: Vec::new() }
    }

    /// Spares children that were just given their default answer, although the requester will not see their results.
    pub(crate) fn sparing(self, spared: Vec<u32>) -> Self {
        Self { spared, ..self }
    }

    /// Spares the children that have started.
    pub(crate) fn sparing_started(self) -> Self {
        Self { stop_scope: StopScope::Unstarted, ..self }
    }

    fn stop(detail: &str, stop_scope: StopScope) -> Self {
        Self { stop_scope, ..Self::by_runtime(Outcome::Stopped, detail) }
    }
}

impl TreeTransaction<'_, '_> {
    /// Ends an assignment. Descendants are reported before their ancestors.
    pub(crate) fn settle(
        &mut self,
        n: u32,
        Settlement { outcome, detail, result, self_reported, stop_scope, spared }: Settlement,
    ) {
        self.stop_children(n, stop_scope, &spared);
        if let Some(turn) = self.node(n).turn() {
            self.interrupt_steps(turn);
        }
        let stopped = outcome == Outcome::Stopped;
        self.close_cards(n, if stopped { CardState::Stopped } else { CardState::Closed });
        self.emit(n, Change::Settled { status: outcome.status(), outcome, detail, result });

        let node = self.node(n);
        let id = node.id;
        let has_run = node.executions > 0;
        if node.parent().is_some() || !self_reported {
            self.emit(n, Change::Reported { inbox: node.work.is_awaited() });
        }
        if stopped {
            self.drop_lines(n);
            self.end_waits(WaitState::Stopped, |_, wait| wait.assignment_id == id);
        } else {
            self.forward_lines(n);
        }
        for child in self.node(n).awaiting.clone() {
            self.apply_default_answer(child);
        }
        // The state of work that failed is kept for its retry.
        if has_run && outcome == Outcome::Done {
            self.draft.write([Write::SetWorkerState { id, state: None }]);
        }
    }

    fn stop_children(&mut self, n: u32, stop_scope: StopScope, spared: &[u32]) {
        // A child that is stopped passes no line on, so stopping them adds no children.
        for child in self.node(n).children.clone() {
            let node = self.node(child);
            let in_scope = match stop_scope {
                StopScope::Awaited => node.work.is_awaited(),
                StopScope::All => true,
                StopScope::Unstarted => node.executions == 0,
            };
            if in_scope && node.is_live() && !spared.contains(&child) {
                self.settle(child, Settlement::stop("Stopped, because the work that it was for ended.", stop_scope));
            } else if stop_scope == StopScope::All {
                self.stop_children(child, stop_scope, &[]);
            }
        }
    }

    /// Stops an assignment and all its descendants. Those that have already ended keep their outcome.
    pub fn cancel(&mut self, n: u32) {
        if self.node(n).is_live() {
            self.settle(n, Settlement::stop("Cancelled.", StopScope::All));
        } else {
            self.stop_children(n, StopScope::All, &[]);
        }
        self.end_waits(WaitState::Stopped, |tx, wait| tx.is_within(wait.assignment_id.n, n));
    }

    /// Stops an assignment, sparing the children that have started. Returns whether it was still live.
    pub fn stop_sparing_started(&mut self, n: u32) -> bool {
        let live = self.node(n).is_live();
        if live {
            let thread = self.node(n).work.assignee.thread_id;
            self.withdraw_lines(|_, from| from == thread);
            self.settle(n, Settlement::stop("Stopped with its conversation.", StopScope::Unstarted));
        }
        live
    }

    pub(crate) fn stall(&mut self, n: u32, why: Text) {
        self.emit(n, Change::Stalled { why: why.clone() });
        self.settle(n, Settlement::by_runtime(Outcome::Stalled, why));
    }

    /// Ends live work whose access has closed. Returns whether it ended the work.
    pub(crate) fn refuse_if_closed(&mut self, n: u32) -> bool {
        let node = self.node(n);
        if !node.is_live() {
            return false;
        }
        let Some(why) = self.policy.access_closed_reason(&self.origin, &node.work) else { return false };
        self.settle(n, Settlement::by_runtime(Outcome::Refused, format!("Access closed: {why}.")));
        true
    }

    /// Moves a requester between `waiting` and `resume` as its children's results and questions come and go.
    pub(crate) fn advance(&mut self, n: u32) {
        // A requester that waits on the person can take no turn to decide its children's questions.
        if self.waits_on_person(n) {
            for child in self.node(n).asking.clone() {
                self.apply_default_answer(child);
            }
        }
        let node = self.node(n);
        let due = node.awaiting.is_empty() || !node.asking.is_empty();
        match node.phase {
            Phase::Waiting if due && !node.work.takes_turns() => {
                self.settle(n, Settlement::self_reported(Outcome::Done, None, None))
            }
            Phase::Waiting if due => self.emit(n, Change::Resume),
            Phase::Resume if !due => self.emit(n, Change::Waiting),
            _ => {}
        }
    }

    /// Acknowledges an inbox item. Returns whether it was still unacknowledged.
    pub fn acknowledge(&mut self, item_id: ItemId) -> bool {
        let Some(item) = self.inbox.get(&item_id.n) else { return false };
        debug_assert_eq!(self.node(item.node).work.reply, Reply::Poll);
        self.emit(item.node, Change::Acknowledged { item_id });
        true
    }
}
