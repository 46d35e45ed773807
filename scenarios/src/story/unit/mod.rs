//! The steps of a story about units.

mod bots;
mod shipyard;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde_json::{Value, json};
pub use shipyard::Shipyard;
use wardroom_core::{Fault, History, thread};
use wardroom_runtime::{
    access::Caller,
    unit::{Shipment, Units},
};
use wardroom_schema::{
    Text, UnitId,
    runtime::{EffectQuery, EffectState},
    unit::{
        AnyEffect, RebasePull, RecoverUnit, Resolution, UnitChange, UnitEffect, UnitLogQuery, UnitRecord, WakeUnit,
    },
};
use wardroom_store::Store;

use super::{
    Trouble,
    expect::{compare, subject},
    play::{Answer, Play},
    script::{Table, parse},
};
use crate::{
    forge::{self, CODER, Forge, REPO},
    rig::shipments,
};

/// A step's verb is the first of these keys that it has.
pub const VERBS: &[&str] = &[
    "expect_unit",
    "expect_forge",
    "reports_of",
    "ship",
    "rebase",
    "watch",
    "stop_unit",
    "wake",
    "recover",
    "resolve_call",
    "run",
    "codes",
    "approves",
    "objects",
    "someone",
    "plan",
    "checks",
    "reads",
    "disk",
    "next",
    "lands",
];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum UnitStep {
    Ship { ship: Value, by: Option<String> },
    Rebase { rebase: u64, model_rounds: Option<u32>, by: Option<String> },
    Watch { watch: String, by: Option<String> },
    StopUnit { stop_unit: String, by: Option<String> },
    Wake { wake: String, wait: u32, text: Text, by: Option<String> },
    Recover { recover: String, source: Text, text: Text, by: Option<String> },
    ResolveCall { resolve_call: String, result: EffectState, pr: Option<u64>, by: Option<String> },

    Run { run: String },
    Codes(bots::Coding),
    Approves(bots::Review),
    Objects(bots::Review),

    Someone(shipyard::Visit),
    Plan { plan: String },
    Checks { checks: String },
    Reads { reads: shipyard::Reads },
    Disk { disk: shipyard::Disk },
    Next(shipyard::Omen),
    Lands { lands: bool },

    ExpectUnit(Table),
    ExpectForge { expect_forge: Value },
    ReportsOf { reports_of: String, are: Value },
}

pub fn is_step(step: &Table) -> bool {
    VERBS.iter().any(|verb| step.contains_key(*verb))
}

/// The unit and kind of each event of each shipment. Times are left out, since a boot reads the forge at once.
pub fn outline(store: &Store) -> wardroom_core::Result<Vec<String>> {
    let mut outline = Vec::new();
    for (id, links) in shipments(store)? {
        let mut events = History::<Shipment>::read(id, &links)?.events;
        // A restart may shift a unit's clocks.
        events.retain(|logged| !matches!(logged.event.change, UnitChange::ClocksShifted { .. }));
        // The units of a plan settle side by side.
        events.sort_by_key(|logged| logged.event.unit_id);
        outline.extend(events.iter().map(|logged| format!("{} {}", logged.event.unit_id.n, json!(logged)["kind"])));
    }
    Ok(outline)
}

impl Play {
    fn shipyard(&self) -> Result<&Shipyard, &'static str> {
        self.shipyard.as_ref().ok_or("this story has no units")
    }

    pub fn units(&self) -> Result<Units<Forge>, &'static str> {
        Ok(Units::new(self.runtime.clone(), self.shipyard()?.forge.clone()))
    }

    async fn record(&self, label: &str) -> Result<UnitRecord, Trouble> {
        Ok(self.units()?.unit(&Caller::Operator, self.labels.unit(label)?, None).await?)
    }

    /// The calls that a unit has begun, oldest first.
    fn calls(&self, id: UnitId) -> Result<Vec<UnitEffect>, Trouble> {
        let effects = self.units()?.effects(&Caller::Operator, EffectQuery::default())?.effects.into_iter().rev();
        let own = effects.filter_map(|effect| match effect {
            AnyEffect::Unit(call) if call.unit_id == id => Some(call),
            AnyEffect::Unit(_) | AnyEffect::Turn(_) => None,
        });
        Ok(own.collect())
    }

    pub async fn unit_step(&mut self, step: UnitStep) -> Answer {
        let units = self.units()?;
        Ok(match step {
            UnitStep::Ship { ship, by } => {
                let mut body = json!({ "repo": REPO });
                json_patch::merge(&mut body, &if ship.is_string() { json!({ "task": ship }) } else { ship });
                json!(units.ship(&self.caller(by)?, parse(body)?, self.once()).await?)
            }
            UnitStep::Rebase { rebase: pr, model_rounds, by } => {
                let rebase = RebasePull { forge: None, repo: REPO.into(), pr, model_rounds };
                json!(units.rebase(&self.caller(by)?, rebase, self.once()).await?)
            }
            UnitStep::Watch { watch: base, by } => {
                let origin = self.caller(by)?.origin().map_err(Fault::from)?;
                json!(units.base_moved(&"watch".into(), origin, &forge::repo(), &base, 0).await?)
            }
            UnitStep::StopUnit { stop_unit, by } => {
                json!(units.stop(&self.caller(by)?, self.labels.unit(&stop_unit)?).await?)
            }
            UnitStep::Wake { wake, wait, text, by } => {
                json!(units.wake(&self.caller(by)?, self.labels.unit(&wake)?, WakeUnit { wait, text }).await?)
            }
            UnitStep::Recover { recover, source, text, by } => {
                let id = self.labels.unit(&recover)?;
                json!(units.recover(&self.caller(by)?, id, RecoverUnit { source, text }).await?)
            }
            UnitStep::ResolveCall { resolve_call, result, pr, by } => {
                let call = self.calls(self.labels.unit(&resolve_call)?)?.pop().ok_or("it has begun no call")?;
                let resolution = Resolution { result, why: Some("I looked.".into()), pr };
                json!(units.resolve(&self.caller(by)?, call.id, resolution).await?)
            }

            UnitStep::Run { run } => json!({ "id": self.last_run(&run).await? }),
            UnitStep::Codes(coding) => self.code(coding).await?,
            UnitStep::Approves(review) => self.review(review, true).await?,
            UnitStep::Objects(review) => self.review(review, false).await?,

            UnitStep::Someone(visit) => json!(self.shipyard()?.receive(visit)?),
            UnitStep::Plan { plan } => json!(units.outside.site().write_file("plan.md", plan)),
            UnitStep::Checks { checks } => json!(self.shipyard()?.show_checks(checks)?),
            UnitStep::Reads { reads } => json!(self.shipyard()?.answer_reads(reads)),
            UnitStep::Disk { disk } => json!(self.shipyard()?.set_disk(disk)),
            UnitStep::Next(omen) => json!(self.shipyard()?.foretell(omen)),
            UnitStep::Lands { lands } if lands && units.outside.site().land() => Value::Null,
            UnitStep::Lands { .. } => return Err("write lands = true, once a write has met a delay".into()),

            UnitStep::ExpectUnit(fields) => {
                let (label, expected) = subject("expect_unit", fields)?;
                let mut record = json!(self.record(&label).await?);
                let id = self.labels.unit(&label)?;
                record["calls"] = json!(self.calls(id)?);
                record["log"] =
                    json!(units.log(&Caller::Operator, id, UnitLogQuery { after: None, wait: None }).await?.events);
                compare(&label, &expected, record)?
            }
            UnitStep::ExpectForge { expect_forge } => compare("the forge", &expect_forge, self.shipyard()?.view())?,
            UnitStep::ReportsOf { reports_of, are } => compare("reports", &are, self.reports(reports_of)?)?,
        })
    }

    /// The texts in a requester's thread with the coder.
    fn reports(&self, requester: String) -> Answer {
        let origin = self.caller(Some(requester))?.origin().map_err(Fault::from)?;
        let thread = thread::standing(&CODER.into(), &origin).thread_id;
        match self.runtime.thread(&Caller::Operator, thread, None, None) {
            Err(fault) if fault == Fault::not_found("thread") => Ok(json!([])),
            read => Ok(read?.messages.iter().map(|line| json!(line.text)).collect()),
        }
    }
}
