//! A running turn's two timeouts, on the monotonic clock: its worker's lease, and its activity window.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use wardroom_core::policy::Policy;
use wardroom_schema::{TokenId, TurnId, runtime::CutCause};

use super::{Action, state::RETRY};

struct Lease {
    worker: Option<TokenId>,
    called: Duration,
    active: Duration,
    on_card: bool,
    /// When the lease is next checked. A renewal leaves this unchanged, so it costs no reordering.
    armed: Duration,
}

#[derive(Default)]
pub struct Leases {
    leases: BTreeMap<TurnId, Lease>,
    armed: BTreeSet<(Duration, TurnId)>,
}

impl Lease {
    fn ends(&self, turn: TurnId, policy: &Policy) -> (Duration, Action) {
        let lapses = self.called + policy.limits.worker_lease.0;
        let stalls = self.active + policy.limits.turn_stall.0;
        if self.worker.is_some_and(|worker| policy.stopped_tokens.contains(&worker)) {
            (Duration::ZERO, Action::Cut(turn, CutCause::WorkerRevoked))
        } else if stalls < lapses && !self.on_card {
            (stalls, Action::Stall(turn))
        } else {
            (lapses, Action::Cut(turn, CutCause::LeaseLapsed))
        }
    }
}

impl Leases {
    /// Starts a turn's timeouts, or records that it started or stopped waiting on a card.
    pub fn set(&mut self, turn: TurnId, worker: Option<TokenId>, on_card: bool, now: Duration, policy: &Policy) {
        let lease = self.leases.entry(turn).or_insert(Lease { worker, called: now, active: now, on_card, armed: now });
        (lease.on_card, lease.active) = (on_card, now);
        let at = lease.ends(turn, policy).0;
        self.arm(turn, at);
    }

    pub fn remove(&mut self, turn: TurnId) {
        if let Some(lease) = self.leases.remove(&turn) {
            self.armed.remove(&(lease.armed, turn));
        }
    }

    pub fn renew(&mut self, turn: TurnId, activity: bool, now: Duration) {
        if let Some(lease) = self.leases.get_mut(&turn) {
            (lease.called, lease.active) = (now, if activity { now } else { lease.active });
        }
    }

    /// Schedules every lease to be checked immediately, because the policy changed.
    pub fn rearm(&mut self) {
        for lease in self.leases.values_mut() {
            lease.armed = Duration::ZERO;
        }
        self.armed = self.leases.keys().map(|&turn| (Duration::ZERO, turn)).collect();
    }

    /// Adds an action for each expired lease. The lease stays scheduled until the summary of its turn's end removes it,
    /// in case that commit fails.
    pub fn expire(&mut self, now: Duration, policy: &Policy, actions: &mut Vec<Action>) {
        while let Some(&(_, turn)) = self.armed.first().filter(|(at, _)| *at <= now) {
            let (ends, action) = self.leases[&turn].ends(turn, policy);
            actions.extend((ends <= now).then_some(action));
            self.arm(turn, if ends <= now { now + RETRY } else { ends });
        }
    }

    pub fn next(&self) -> Option<Duration> {
        self.armed.first().map(|(at, _)| *at)
    }

    fn arm(&mut self, turn: TurnId, at: Duration) {
        if let Some(lease) = self.leases.get_mut(&turn) {
            self.armed.remove(&(std::mem::replace(&mut lease.armed, at), turn));
            self.armed.insert((at, turn));
        }
    }
}
