//! A shipment's events and its units' state in plain words.

use serde::Serialize;
use serde_json::json;
use wardroom_core::BodyReader;
use wardroom_schema::{
    chain::Logged,
    unit::{UnitChange, UnitEvent, UnitRecord},
};
use wardroom_unit::{Shipment, narrate};

use super::{
    narrator::{EventDescription, StreamNarrator},
    screen::line,
};

/// Holds the number of the unit that `--json` prints. Until that unit is admitted, the shipment's first is printed.
pub struct UnitNarrator(pub u32);

impl StreamNarrator for UnitNarrator {
    type State = Shipment;

    fn describe(&mut self, shipment: &Shipment, Logged { event, .. }: &Logged<UnitEvent>) -> EventDescription {
        let record = shipment.record(event.unit_id.n);
        let who = record
            .name
            .map_or(if shipment.order.plan.is_some() { "plan" } else { "unit" }.into(), |name| name.to_string());
        let told = narrate(&event.change, &BodyReader::default()).expect("a stream is narrated with its texts whole");
        let what = told.unwrap_or_else(|| match &event.change {
            UnitChange::Moved { .. } => format!("is {}", record.state),
            UnitChange::CallBegun { effect_id } => format!("begins {effect_id}"),
            UnitChange::CallSettled { effect_id, state, .. } => format!("records {effect_id} as {state}"),
            UnitChange::WorkspacePlanned { name, .. } => format!("plans the workspace {name}"),
            UnitChange::WorkspaceReady { commit, .. } => format!("has that workspace at {commit}"),
            UnitChange::WorkspaceSettled { name, .. } => format!("removes the workspace {name}"),
            UnitChange::RunEnded { outcome, .. } => format!("sees its run end {outcome}"),
            UnitChange::Collected { commit, .. } => format!("fetches {commit} from its workspace"),
            UnitChange::ReviewSubmitted(review) => format!("is given the verdict {}", review.verdict),
            UnitChange::Reported => "has delivered its report".into(),
            other => json!(other)["kind"].as_str().unwrap_or_default().replace('_', " "),
        });
        let quote = match &event.change {
            UnitChange::Admitted { job, .. } => job.task.as_ref(),
            UnitChange::Ended { report, .. } => Some(report),
            _ => None,
        };
        EventDescription { who, what, quote: quote.map(|quote| quote.whole().to_string()) }
    }

    fn outline(&self, shipment: &Shipment) -> Vec<String> {
        shipment.records().iter().flat_map(outline).collect()
    }

    fn view(&self, shipment: &Shipment) -> impl Serialize {
        shipment.record(if shipment.has(shipment.id.unit(self.0)) { self.0 } else { 0 })
    }
}

/// A unit's state, as lines that are safe to print.
pub fn outline(unit: &UnitRecord) -> Vec<String> {
    let ending = unit.ending.map(|ending| format!(" {ending}")).unwrap_or_default();
    let name = unit.name.as_ref().map(|name| format!("{name}. ")).unwrap_or_default();
    let mut facts: Vec<_> =
        [("why", &unit.why), ("pull", &unit.pr_url), ("branch", &unit.branch), ("head", &unit.head)]
            .into_iter()
            .filter_map(|(label, fact)| Some((label, fact.as_ref()?.to_string())))
            .collect();
    facts.extend(unit.units.iter().map(|id| ("unit", id.to_string())));
    facts.extend(unit.wait.iter().map(|wait| ("wait", format!("{}: {}", wait.number, wait.why.whole()))));
    facts.extend(
        unit.findings
            .whole()
            .iter()
            .map(|finding| ("finding", format!("{} {}: {}", finding.id, finding.severity, finding.title))),
    );
    facts.extend(unit.checks.whole().iter().map(|check| ("check", format!("{}: {}", check.name, check.state))));
    facts.extend(unit.current_effect.iter().flat_map(|effect| &effect.calls).map(|call| {
        ("call", format!("{} {} {}  {}", call.id, call.label, call.state, call.hint.as_deref().unwrap_or_default()))
    }));
    facts.extend(
        unit.maintenance.last().and_then(|last| Some(("rebase", format!("{}: {}", last.outcome?, last.why.as_ref()?)))),
    );
    facts.extend(unit.workspaces.iter().map(|workspace| {
        ("workspace", format!("{}  {}", workspace.path, workspace.kept.as_deref().unwrap_or_default()))
    }));
    let heading = format!("{}  {}{ending}  {name}{}", unit.id, unit.state, line(&unit.title));
    [heading]
        .into_iter()
        .chain(facts.iter().map(|(label, fact)| format!("  {label:9}  {}", line(fact.trim_end()))))
        .collect()
}
