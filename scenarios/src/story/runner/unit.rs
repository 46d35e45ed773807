//! Running the steps of a story about units.

use serde_json::{Value, json};
use wardroom_core::{Fault, History, thread};
use wardroom_runtime::{access::Caller, units::UnitService};
use wardroom_schema::{
    UnitId,
    runtime::EffectQuery,
    unit::{
        AnyEffect, RebasePull, RecoverUnit, Resolution, UnitChange, UnitEffect, UnitLogQuery, UnitRecord, WakeUnit,
    },
};
use wardroom_store::Store;
use wardroom_unit::{MergeRules, Shipment};

use super::{
    expect::{compare, split_label},
    play::{StoryRunner, StoryStepResult},
};
use crate::{
    forge::{self, CODER, MemoryForge, REPO},
    rig::shipments,
    story::{StepError, fields::parse, script::unit::UnitStep, story_forge::StoryForge},
};

/// The unit and kind of each event of each shipment. Times are left out, since a boot reads the forge at once.
pub fn outline(store: &Store) -> wardroom_core::Result<Vec<String>> {
    let mut outline = Vec::new();
    for (id, links) in shipments(store)? {
        let mut events = History::<Shipment>::from_links(id, &links)?.events;
        // A restart may shift a unit's clocks.
        events.retain(|logged| !matches!(logged.event.change, UnitChange::ClocksShifted { .. }));
        // The units of a plan settle side by side.
        events.sort_by_key(|logged| logged.event.unit_id);
        outline.extend(events.iter().map(|logged| format!("{} {}", logged.event.unit_id.n, json!(logged)["kind"])));
    }
    Ok(outline)
}

impl StoryRunner {
    pub(super) fn story_forge(&self) -> Result<&StoryForge, &'static str> {
        self.story_forge.as_ref().ok_or("this story has no units")
    }

    pub fn units(&self) -> Result<UnitService<MemoryForge>, &'static str> {
        Ok(self.services.unit_service(self.story_forge()?.forge.clone()))
    }

    pub(super) async fn record(&self, label: &str) -> Result<UnitRecord, StepError> {
        Ok(self.units()?.unit(&Caller::Operator, self.labels.unit(label)?, None).await?)
    }

    /// The calls that a unit has begun, oldest first.
    fn calls(&self, id: UnitId) -> Result<Vec<UnitEffect>, StepError> {
        let effects = self.units()?.effects(&Caller::Operator, EffectQuery::default())?.effects.into_iter().rev();
        let own = effects.filter_map(|effect| match effect {
            AnyEffect::Unit(call) if call.unit_id == id => Some(call),
            AnyEffect::Unit(_) | AnyEffect::Turn(_) => None,
        });
        Ok(own.collect())
    }

    pub async fn unit_step(&mut self, step: UnitStep) -> StoryStepResult {
        let units = self.units()?;
        Ok(match step {
            UnitStep::Ship { ship, by } => {
                let mut body = json!({ "repo": REPO });
                json_patch::merge(&mut body, &if ship.is_string() { json!({ "task": ship }) } else { ship });
                json!(units.ship(&self.caller(by)?, parse(body)?, self.no_idempotency_key()).await?)
            }
            UnitStep::Rebase { rebase: pr, model_rounds, by } => {
                let rebase = RebasePull { forge: None, repo: REPO.into(), pr, model_rounds };
                json!(units.rebase(&self.caller(by)?, rebase, self.no_idempotency_key()).await?)
            }
            UnitStep::Watch { watch: base, model_rounds, by } => {
                let origin = self.caller(by)?.origin().map_err(Fault::from)?;
                let funds = model_rounds.unwrap_or(0);
                json!(units.rebase_after_base_moved(&"watch".into(), origin, &forge::repo(), &base, funds).await?)
            }
            UnitStep::StopUnit { stop_unit, by } => {
                self.json(&units.stop(&self.caller(by)?, self.labels.unit(&stop_unit)?).await?)?
            }
            UnitStep::Wake { wake, wait, text, by } => {
                self.json(&units.wake(&self.caller(by)?, self.labels.unit(&wake)?, WakeUnit { wait, text }).await?)?
            }
            UnitStep::Recover { recover, source, text, by } => {
                let id = self.labels.unit(&recover)?;
                self.json(&units.recover(&self.caller(by)?, id, RecoverUnit { source, text }).await?)?
            }
            UnitStep::ResolveCall { resolve_call, result, pr, by } => {
                let call = self.calls(self.labels.unit(&resolve_call)?)?.pop().ok_or("it has begun no call")?;
                let resolution = Resolution { result, why: Some("I looked.".into()), pr };
                self.json(&units.resolve(&self.caller(by)?, call.id, resolution).await?)?
            }

            UnitStep::Run { run } => json!({ "id": self.last_run(&run).await? }),
            UnitStep::Codes(coding) => self.code(coding).await?,
            UnitStep::Approves(review) => self.review(review, true).await?,
            UnitStep::Objects(review) => self.review(review, false).await?,

            UnitStep::Someone(visit) => json!(self.story_forge()?.apply_someone_step(visit)?),
            UnitStep::Plan { plan } => json!(units.outside.state().write_file("plan.md", plan)),
            UnitStep::Checks { checks } => json!(self.story_forge()?.set_checks(checks)?),
            UnitStep::TokenReads { token_reads } => {
                units.outside.state().check_access = token_reads;
                Value::Null
            }
            UnitStep::BaseAllows { base_allows: methods, queue } => {
                units.outside.state().merge_rules = MergeRules { methods, has_queue: queue.unwrap_or(false) };
                Value::Null
            }
            UnitStep::Reads { reads } => json!(self.story_forge()?.set_reads(reads)),
            UnitStep::Disk { disk } => json!(self.story_forge()?.set_disk(disk)),
            UnitStep::Next(obstacle) => json!(self.story_forge()?.plan_obstacle(obstacle)),
            UnitStep::Lands { lands } if lands && units.outside.state().land_held_write() => Value::Null,
            UnitStep::Lands { .. } => return Err("write lands = true, once a write has met a delay".into()),

            UnitStep::ExpectUnit(fields) => {
                let (label, expected) = split_label("expect_unit", fields)?;
                let mut record = self.json(&self.record(&label).await?)?;
                let id = self.labels.unit(&label)?;
                record["calls"] = self.json(&self.calls(id)?)?;
                record["log"] = self
                    .json(&units.log(&Caller::Operator, id, UnitLogQuery { after: None, wait: None }).await?.events)?;
                compare(&label, &expected, record)?
            }
            UnitStep::ExpectForge { expect_forge } => compare("the forge", &expect_forge, self.story_forge()?.view())?,
            UnitStep::ReportsOf { reports_of, are } => compare("reports", &are, self.reports(reports_of).await?)?,
        })
    }

    /// The texts in a requester's thread with the coder.
    async fn reports(&self, requester: String) -> StoryStepResult {
        let origin = self.caller(Some(requester))?.origin().map_err(Fault::from)?;
        let thread = thread::standing(&CODER.into(), &origin).thread_id;
        match self.services.tree_reads.thread(&Caller::Operator, thread, None, None).await {
            Err(fault) if fault == Fault::not_found("thread") => Ok(json!([])),
            read => read?.messages.iter().map(|line| self.json(&line.text)).collect(),
        }
    }
}
