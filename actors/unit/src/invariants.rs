//! What must hold of every shipment's log. The events are read here by code that is separate from the fold.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_core::{BodyReader, History};
use wardroom_schema::{
    Text, UnitId,
    runtime::UnitRole,
    unit::{CallState, CallWitness, CheckState, ForgeCall, ShipOrder, UnitChange, UnitEnding, UnitStage},
};

use super::Shipment;

#[derive(Default)]
struct UnitAccount<'a> {
    /// The unit's own order, if it has one.
    order: Option<&'a ShipOrder>,
    name: Option<&'a Text>,
    after: &'a [Text],
    approved: Option<&'a Text>,
    green: Option<&'a Text>,
    /// The unit's base, if someone has changed it.
    base: Option<&'a Text>,
    reviews: u32,
    ending: Option<UnitEnding>,
    has_ended: bool,
    maintained: bool,
    held: bool,
    funded: bool,
    report_pending: bool,
    /// The numbers of the unit's calls that were logged but not begun, and of the call that may have happened.
    unstarted: BTreeSet<u32>,
    open: Option<u32>,
    uncertain: bool,
}

struct ShipmentAudit<'a> {
    order: &'a ShipOrder,
    bodies: &'a BodyReader,
    accounts: BTreeMap<UnitId, UnitAccount<'a>>,
    calls: Vec<&'a ForgeCall>,
    /// The calls that were begun, and not shown to have done nothing.
    made: BTreeSet<u32>,
}

/// Returns a message for each violation, naming its event.
pub fn check(history: &History<Shipment>, bodies: &BodyReader) -> Vec<String> {
    let UnitChange::Admitted { order: Some(order), .. } = &history.events[0].event.change else { return Vec::new() };
    let mut audit =
        ShipmentAudit { order, bodies, accounts: BTreeMap::new(), calls: Vec::new(), made: BTreeSet::new() };
    let violations = history.events.iter().filter_map(|logged| {
        Some(format!(
            "event {} breaks {}",
            logged.seq,
            audit.check_event(logged.event.unit_id, &logged.event.change).err()?
        ))
    });
    violations.collect()
}

fn require(holds: bool, violation: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(violation) }
}

impl<'a> ShipmentAudit<'a> {
    fn may_start(&self, id: UnitId) -> bool {
        let landed = |name: &Text| {
            let mut named = self.accounts.values().filter(|account| account.name == Some(name));
            self.order.plan.iter().any(|plan| plan.landed.contains(name))
                || named.any(|account| {
                    account.ending.is_some_and(UnitEnding::has_landed)
                        && account.base.is_none_or(|base| *base == self.order.base)
                })
        };
        let own = &self.accounts[&id];
        own.after.iter().all(landed) || own.name.is_some_and(landed)
    }

    fn check_event(&mut self, id: UnitId, change: &'a UnitChange) -> Result<(), &'static str> {
        if let UnitChange::Started { .. } = change {
            return require(self.may_start(id), "U6: a unit started before its dependencies had merged");
        }
        let account = self.accounts.entry(id).or_default();
        let order = account.order.unwrap_or(self.order);
        match change {
            UnitChange::Admitted { job, order } => {
                (account.order, account.name, account.after) = (order.as_deref(), job.name.as_ref(), &job.after)
            }
            UnitChange::Moved { to } => {
                require(!account.has_ended || *to == UnitStage::Ended, "U5: an ended unit went on")?
            }
            UnitChange::EffectAdmitted { calls, .. } => {
                let clear = account.open.is_none() && account.unstarted.is_empty();
                account.unstarted.extend((1..=calls.len()).map(|n| (self.calls.len() + n) as u32));
                self.calls.extend(calls);
                require(clear, "U2: an effect took the place of one that was not settled")?;
            }
            UnitChange::CallCancelled { effect_id } => {
                require(account.unstarted.remove(&effect_id.n), "U2: a begun call was cancelled")?
            }
            UnitChange::Held { .. } => account.held = true,
            UnitChange::Released => account.held = false,
            UnitChange::CallBegun { effect_id } => {
                require(!account.held, "U7: a call was begun while its unit was held")?;
                let in_turn =
                    account.unstarted.pop_first() == Some(effect_id.n) && account.open.is_none() && !account.has_ended;
                (account.open, account.uncertain) = (Some(effect_id.n), false);
                require(in_turn, "U1: a call was begun twice, out of turn or after the end")?;
                let call = self.calls[effect_id.n as usize - 1];
                let repeated = self.made.iter().any(|n| self.calls[*n as usize - 1] == call);
                self.made.insert(effect_id.n);
                require(!repeated, "U1: a write that may have happened was made again")?;
                if let ForgeCall::Merge { head, .. } = call {
                    let granted = order.merge && order.plan.is_some() && !account.maintained;
                    require(
                        granted && account.approved == Some(head) && account.green == Some(head),
                        "U3: a merge lacked its grant, approval or checks",
                    )?;
                }
            }
            UnitChange::CallSettled { effect_id, state, by, .. } => {
                let was_open = account.open == Some(effect_id.n);
                let was_uncertain = account.uncertain;
                account.uncertain = *state == CallState::Uncertain;
                if !account.uncertain {
                    account.open = None;
                }
                require(was_open, "U2: a call was settled that was not open")?;
                let exact =
                    matches!(self.calls[effect_id.n as usize - 1], ForgeCall::Push { .. } | ForgeCall::Merge { .. });
                let witnessed = match by {
                    CallWitness::Forge => !was_uncertain,
                    CallWitness::Runtime => *state == CallState::Uncertain,
                    CallWitness::Observed => was_uncertain && exact && *state == CallState::Accepted,
                    CallWitness::Operator => was_uncertain,
                };
                if *state == CallState::Refused {
                    self.made.remove(&effect_id.n);
                }
                require(witnessed, "U2: a call was settled by a witness who could not know")?;
            }
            UnitChange::Judged { head, approved, .. } => {
                account.approved = approved.then_some(head);
                account.reviews += u32::from(!account.maintained);
                require(account.reviews <= order.rounds, "U4: it had more reviews than its bound")?;
            }
            UnitChange::Saw { base, .. } if account.base.unwrap_or(&self.order.base) != base => {
                (account.base, account.approved) = (Some(base), None)
            }
            UnitChange::ApprovalKept { head } => account.approved = Some(head),
            UnitChange::Checked { head, checks } => {
                let checks = self.bodies.read(checks).map_err(|_| "U3: its checks cannot be read")?;
                let ran: Vec<_> = checks.iter().filter(|check| check.state != CheckState::Skipped).collect();
                account.green =
                    (!ran.is_empty() && ran.iter().all(|check| check.state == CheckState::Passed)).then_some(head);
            }
            UnitChange::RunBegan { role: UnitRole::Resolve, .. } => {
                require(account.funded, "U4: a model resolved a conflict unfunded")?
            }
            UnitChange::Ended { ending, root_id, .. } => {
                let first = account.ending.replace(*ending).is_none() && !account.maintained;
                (account.has_ended, account.report_pending) = (true, root_id.is_some());
                require(first, "U5: a report was frozen twice, or by maintenance")?;
            }
            UnitChange::Reported => {
                require(std::mem::take(&mut account.report_pending), "U5: a report was delivered twice")?
            }
            UnitChange::Recovered { .. } => {
                let settled = account.has_ended && account.open.is_none() && !account.report_pending;
                (account.has_ended, account.ending) = (false, None);
                require(settled, "U5: a unit was recovered with something outstanding")?;
            }
            UnitChange::MaintenanceBegan { model_rounds, .. } => {
                (account.has_ended, account.maintained, account.funded) = (false, true, *model_rounds > 0)
            }
            UnitChange::MaintenanceEnded { .. } => {
                (account.has_ended, account.maintained, account.funded) = (true, false, false)
            }
            _ => {}
        }
        Ok(())
    }
}
