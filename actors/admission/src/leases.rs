//! A running turn's two timeouts, on the monotonic clock: its worker's lease, and its activity window.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use wardroom_core::policy::Policy;
use wardroom_schema::{TokenId, TurnId, runtime::CutCause};

use super::{SupervisorAction, state::RETRY_DELAY};

struct Lease {
    worker: Option<TokenId>,
    renewed_at: Duration,
    active_at: Duration,
    waits_on_card: bool,
    /// Whether the turn is from before this server's boot, and has not been heard of since.
    is_inherited: bool,
    /// When the lease is next checked. A renewal leaves this unchanged, so it costs no reordering.
    check_at: Duration,
}

#[derive(Default)]
pub struct Leases {
    leases: BTreeMap<TurnId, Lease>,
    check_order: BTreeSet<(Duration, TurnId)>,
}

impl Lease {
    fn expiry(&self, turn: TurnId, policy: &Policy) -> (Duration, SupervisorAction) {
        let lapses = self.renewed_at + policy.limits.worker_lease.0;
        let stalls = self.active_at + policy.limits.turn_stall.0;
        if self.worker.is_some_and(|worker| policy.stopped_tokens.contains(&worker)) {
            (Duration::ZERO, SupervisorAction::Cut(turn, CutCause::WorkerRevoked))
        } else if stalls < lapses && !self.waits_on_card {
            (stalls, SupervisorAction::Stall(turn))
        } else if self.is_inherited {
            (lapses, SupervisorAction::Cut(turn, CutCause::Restart))
        } else {
            (lapses, SupervisorAction::Cut(turn, CutCause::LeaseLapsed))
        }
    }
}

impl Leases {
    /// Starts a turn's timeouts, or records that it started or stopped waiting on a card.
    pub fn set(&mut self, turn: TurnId, worker: Option<TokenId>, on_card: bool, now: Duration, policy: &Policy) {
        let lease = self.leases.entry(turn).or_insert(Lease {
            worker,
            renewed_at: now,
            active_at: now,
            waits_on_card: on_card,
            is_inherited: false,
            check_at: now,
        });
        lease.waits_on_card = on_card;
        lease.active_at = now;
        let at = lease.expiry(turn, policy).0;
        self.schedule_check(turn, at);
    }

    /// Marks every lease as that of a turn which the last server began.
    pub fn mark_inherited(&mut self) {
        for lease in self.leases.values_mut() {
            lease.is_inherited = true;
        }
    }

    pub fn remove(&mut self, turn: TurnId) {
        if let Some(lease) = self.leases.remove(&turn) {
            self.check_order.remove(&(lease.check_at, turn));
        }
    }

    pub fn renew(&mut self, turn: TurnId, activity: bool, now: Duration) {
        if let Some(lease) = self.leases.get_mut(&turn) {
            (lease.renewed_at, lease.is_inherited) = (now, false);
            if activity {
                lease.active_at = now;
            }
        }
    }

    /// Schedules every lease to be checked immediately, because the policy changed.
    pub fn recheck_all(&mut self) {
        for lease in self.leases.values_mut() {
            lease.check_at = Duration::ZERO;
        }
        self.check_order = self.leases.keys().map(|&turn| (Duration::ZERO, turn)).collect();
    }

    /// Adds an action for each expired lease. The lease stays scheduled until the summary of its turn's end removes it,
    /// in case that commit fails.
    pub fn expire(&mut self, now: Duration, policy: &Policy, actions: &mut Vec<SupervisorAction>) {
        while let Some(&(_, turn)) = self.check_order.first().filter(|(at, _)| *at <= now) {
            let (ends, action) = self.leases[&turn].expiry(turn, policy);
            actions.extend((ends <= now).then_some(action));
            self.schedule_check(turn, if ends <= now { now + RETRY_DELAY } else { ends });
        }
    }

    pub fn next_check(&self) -> Option<Duration> {
        self.check_order.first().map(|(at, _)| *at)
    }

    fn schedule_check(&mut self, turn: TurnId, at: Duration) {
        if let Some(lease) = self.leases.get_mut(&turn) {
            self.check_order.remove(&(std::mem::replace(&mut lease.check_at, at), turn));
            self.check_order.insert((at, turn));
        }
    }
}
