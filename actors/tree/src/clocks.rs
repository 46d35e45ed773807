//! A tree's timeouts: the queue limit, the stall window, the wait for the person, and stalled turns.

use wardroom_schema::{
    Timestamp, TurnId,
    runtime::{Card, Change, Clocks, Event, Outcome},
    time::Period,
};

use super::{
    MAX_NARROW_TREE_ASSIGNMENTS, Node, Phase, RaisedCard, Tree, TreeTransaction, TurnState, settle::Settlement,
};

enum DeadlineKind {
    NeverStarted,
    Remind,
    Unanswered,
}

impl Tree {
    /// When the tree's next timeout or wait expires.
    pub(crate) fn next_deadline(&self) -> Option<Timestamp> {
        self.open_waits().map(|wait| wait.deadline).chain(self.next_work_deadline()).min()
    }

    /// Whether the tree would be overdue at `now` under `clocks`, although it is not under its own.
    pub fn would_expire_under(&self, clocks: Clocks, now: Timestamp) -> bool {
        let is_overdue = |tree: &Self| tree.next_work_deadline().is_some_and(|deadline| deadline <= now);
        let under_them = || {
            let mut tree = Self { clocks, ..self.clone() };
            tree.index_deadlines();
            tree
        };
        clocks != self.clocks && !is_overdue(self) && is_overdue(&under_them())
    }

    fn next_work_deadline(&self) -> Option<Timestamp> {
        let own = self.deadlines.first().map(|&(at, _)| at);
        if self.hold.is_some() { None } else { own.into_iter().chain(self.stalls_at()).min() }
    }

    /// An assignment's entry in `deadlines`, if it should have one.
    pub(crate) fn deadline_key(&self, n: u32) -> Option<(Timestamp, u32)> {
        Some((self.own_deadline(self.nodes.get(n as usize)?)?.0, n))
    }

    pub(crate) fn index_deadlines(&mut self) {
        self.deadlines = self.live.iter().filter_map(|&n| self.deadline_key(n)).collect();
    }

    /// Updates the entry of the assignment `n`, which was `before`.
    pub(crate) fn reindex_deadline(&mut self, n: u32, before: Option<(Timestamp, u32)>) {
        if let Some(before) = before {
            self.deadlines.remove(&before);
        }
        self.deadlines.extend(self.deadline_key(n));
    }

    /// When an assignment's wait times out, as currently known.
    pub(crate) fn deadline(&self, node: &Node) -> Option<Timestamp> {
        let own = self.own_deadline(node).and_then(|(at, kind)| match kind {
            DeadlineKind::Remind => {
                Some(self.card(*node.open_cards.first()?).card.raised_at + self.clocks.input_wait.0?.0)
            }
            DeadlineKind::NeverStarted | DeadlineKind::Unanswered => Some(at),
        });
        let shows_stall_window = node.parent().is_none() || self.nodes.len() <= MAX_NARROW_TREE_ASSIGNMENTS;
        own.into_iter().chain(self.stalls_at().filter(|_| shows_stall_window)).min()
    }

    fn stalls_at(&self) -> Option<Timestamp> {
        if self.stall_window.pausers > 0 || self.live.is_empty() {
            return None;
        }
        self.stall_window.from.map(|from| from + self.clocks.stall.0)
    }

    fn own_deadline(&self, node: &Node) -> Option<(Timestamp, DeadlineKind)> {
        match node.phase {
            _ if node.waits_for_missing_bot() => None,
            Phase::Queued if node.executions == 0 => {
                Some((node.queued_from + self.clocks.queue.0, DeadlineKind::NeverStarted))
            }
            // Nobody waits on a root, so it may wait on the person for ever.
            Phase::Parked { .. } | Phase::Running { .. }
                if node.parent().is_some() && self.question_for_requester(node.id.n).is_none() =>
            {
                let RaisedCard { card: Card { raised_at, reminded_at, .. }, downtime, .. } =
                    *self.card(*node.open_cards.first()?);
                let [wait, remind] = [self.clocks.input_wait, self.clocks.input_remind].map(|clock| Some(clock.0?.0));
                let remind = remind.filter(|&remind| wait.is_none_or(|wait| remind < wait));
                Some(match (remind, reminded_at) {
                    (None, _) => (raised_at + wait?, DeadlineKind::Unanswered),
                    (Some(remind), None) => (raised_at + remind, DeadlineKind::Remind),
                    // The rest of the window runs from the reminder, however late that came, and excludes downtime.
                    (Some(remind), Some(reminded_at)) => {
                        (reminded_at + downtime + (wait? - remind), DeadlineKind::Unanswered)
                    }
                })
            }
            _ => None,
        }
    }
}

impl TreeTransaction<'_, '_> {
    /// Logs server downtime ahead of the tree's next event, so that it counts against no timeout.
    pub(crate) fn credit_downtime(&mut self) {
        let downtime = self.environment.downtime_between(self.last_event_at, self.draft.now());
        if !downtime.is_zero() && self.is_unfinished() {
            let assignment_id = self.id.assignment();
            self.draft.emit(Event { assignment_id, change: Change::Downtime { length: Period(downtime) } });
        }
    }

    /// Handles every expired timeout, earliest first, since one may count as progress and so postpone the rest.
    pub fn expire(&mut self) {
        self.credit_downtime();
        self.expire_waits();
        while let Some(deadline) = self.next_work_deadline().filter(|&deadline| deadline <= self.draft.now()) {
            let due = self.deadlines.range((deadline, 0)..=(deadline, u32::MAX));
            let due: Vec<_> = due.filter_map(|&(_, n)| Some((n, self.own_deadline(self.node(n))?.1))).collect();
            if due.is_empty() {
                self.stall_tree();
            }
            for (n, kind) in due.into_iter().rev() {
                let (queue, wait) = (self.clocks.queue, self.clocks.input_wait);
                match kind {
                    DeadlineKind::Remind => self.emit(n, Change::Reminded),
                    DeadlineKind::NeverStarted => self.settle(
                        n,
                        Settlement::by_runtime(Outcome::Expired, format!("It never started in {queue} of waiting.")),
                    ),
                    DeadlineKind::Unanswered => {
                        let detail =
                            format!("Nobody answered in {wait}. It was not run, and nothing was approved or refused.");
                        self.settle(n, Settlement::by_runtime(Outcome::Expired, detail));
                    }
                }
            }
            self.propagate();
        }
    }

    fn stall_tree(&mut self) {
        let why = format!("Nothing in its tree finished for {}.", self.clocks.stall);
        while let Some(&n) = self.live.last() {
            self.stall(n, why.as_str().into());
        }
    }

    /// Stalls a turn that the supervisor found inactive for its whole activity window.
    pub fn stall_turn(&mut self, id: TurnId) {
        let turn = self.turn(id.n);
        if turn.state == TurnState::Live && self.node(turn.node).open_cards.is_empty() {
            self.stall(turn.node, format!("Its turn showed no activity for {}.", self.policy.limits.turn_stall).into());
        }
    }
}
