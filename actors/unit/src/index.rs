//! What a shipment's events put outside its log: index rows, claims and notices.

use std::collections::BTreeSet;

use wardroom_core::index::{Cell, Row, tables};
use wardroom_schema::{
    chain::Logged,
    notice::{NewNotice, Subject},
    unit::{CallState, Repo, UnitChange, UnitEvent},
};

use super::state::{Shipment, Unit};

/// A thing that one unit at a time may own.
pub enum ClaimTarget<'a> {
    Branch(&'a str),
    Pull(u64),
    Plan(&'a str),
}

impl ClaimTarget<'_> {
    /// The target's claim key. Forges ignore case in a repository's name. Only the key's last part can contain a space.
    pub fn key(&self, Repo { forge, name }: &Repo) -> String {
        let name = name.to_lowercase();
        match self {
            Self::Branch(branch) => format!("{forge} {name} branch {branch}"),
            Self::Pull(number) => format!("{forge} {name} pull {number}"),
            Self::Plan(path) => format!("{forge} {name} plan {path}"),
        }
    }
}

fn text(words: impl ToString) -> Cell {
    words.to_string().into()
}

pub(crate) fn rows(shipment: &Shipment, events: &[Logged<UnitEvent>]) -> Vec<Row> {
    let touched: BTreeSet<_> = events.iter().map(|logged| logged.event.unit_id.n).collect();
    touched.into_iter().flat_map(|n| rows_of(shipment, shipment.unit(n))).collect()
}

fn rows_of(Shipment { order, .. }: &Shipment, unit: &Unit) -> Vec<Row> {
    let n = unit.id.n;
    let person = || text(&order.origin.person);
    let cells = vec![
        person(),
        text(&order.repo.forge),
        text(order.repo.name.to_lowercase()),
        text(&unit.base),
        unit.pull.as_ref().map_or(Cell::Null, |pull| (pull.number as i64).into()),
        unit.pull_is_open.into(),
        text(unit.state()),
        unit.current_ending().map_or(Cell::Null, text),
        unit.is_active().into(),
    ];
    let mut rows = vec![Row { table: &tables::UNITS, n, cells: Some(cells) }];

    let plan = order.plan.as_ref().map(|plan| ClaimTarget::Plan(&plan.path));
    let targets = [
        unit.job.branch.as_deref().map(ClaimTarget::Branch).or(plan),
        unit.pull.as_ref().map(|pull| ClaimTarget::Pull(pull.number)),
    ];
    for (slot, target) in (0..).zip(targets) {
        let claimed = if unit.holds_claims() { target } else { None };
        let cells = claimed.map(|target| vec![text(unit.id), text(target.key(&order.repo))]);
        rows.push(Row { table: &tables::CLAIMS, n: 2 * n + slot, cells });
    }
    rows.extend(unit.calls.iter().filter_map(|call| {
        Some(Row {
            table: &tables::UNIT_EFFECTS,
            n: call.id.n,
            cells: Some(vec![person(), text(call.state.as_effect()?)]),
        })
    }));
    rows
}

pub(crate) fn notice(shipment: &Shipment, Logged { seq, at, event }: &Logged<UnitEvent>) -> Option<NewNotice> {
    let unit_id = event.unit_id;
    // A unit can end the same way twice in one instant, so those notices also name their event.
    let subject = match event.change {
        UnitChange::Ended { ending, .. } => Subject::UnitEnded { unit_id, ending, event: *seq },
        UnitChange::Idled { wait, .. } => Subject::UnitIdle { unit_id, wait },
        UnitChange::MaintenanceEnded { outcome, .. } => Subject::UnitMaintained { unit_id, outcome, event: *seq },
        UnitChange::CallSettled { effect_id, state: CallState::Uncertain, .. } => {
            Subject::UnitEffectUncertain { unit_id, effect_id }
        }
        _ => return None,
    };
    Some(NewNotice { at: *at, person: shipment.order.origin.person.clone(), subject })
}
