//! `wardroom ship`: asking for a unit or a plan, and following it to its end.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use serde::Serialize;
use wardroom_schema::{
    Text, UnitId,
    time::Period,
    unit::{
        CallState, ReportDelivery, Ship, Shipped, UnitChange, UnitLog, UnitLogQuery, UnitRecord, UnitState, Upkeep,
    },
};

use super::{
    args::one_of,
    client::{ApiClient, ApiError, RemoteArgs},
    retry::{IdempotentPost, retry_until_answered},
    screen::{self, note},
};

/// Well within the client's request timeout.
const LONG_POLL_SECS: f64 = 30.0;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("work").required(true).multiple(true).args(["task", "pr", "plan"])))]
pub struct ShipArgs {
    /// The repository, as owner/name
    repo: Text,
    /// What to do
    task: Option<Text>,
    /// Take this pull request to review, after doing the task if there is one
    #[arg(long, value_name = "NUMBER")]
    pr: Option<u64>,
    /// Run the units of this Markdown file in the repository
    #[arg(long, value_name = "PATH", conflicts_with_all = ["task", "pr"])]
    plan: Option<Text>,
    /// Only these of the plan's units, such as U1,U3. While the plan runs, this adds to them, with its own --merge and bounds
    #[arg(long, value_name = "UNITS", value_delimiter = ',', requires = "plan", conflicts_with_all = ["task", "pr"])]
    select: Option<Vec<Text>>,
    /// Merge each of the plan's units once it is approved and its checks are green
    #[arg(long, requires = "plan", conflicts_with_all = ["task", "pr"])]
    merge: bool,
    /// A [forges.NAME] [default: the only one]
    #[arg(long)]
    forge: Option<Text>,
    /// The branch to go into [default: the repository's]
    #[arg(long, value_name = "BRANCH")]
    base: Option<Text>,
    /// The most reviews of one unit [default: 8]
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,
    /// The longest that one unit takes [default: 24h]
    #[arg(long, value_name = "TIME")]
    lease: Option<Period>,
    /// How often an unfinished coding round may go on [default: 0]
    #[arg(long, value_name = "N")]
    renewals: Option<u32>,
    /// Where the report goes, besides the record [default: thread]
    #[arg(long, value_parser = one_of(ReportDelivery::ALL))]
    deliver: Option<ReportDelivery>,
    /// Print the id, and do not follow the work
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl ShipArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let Self { repo, task, pr, plan, select, merge, forge, base, rounds, lease, renewals, deliver, detach, remote } =
            self;
        let ship = Ship { forge, repo, base, task, pr, plan, select, merge, rounds, lease, renewals, deliver };
        let mut client = remote.client()?;
        let Shipped { id, .. } = start(&mut client, &["units"], &ship)?;
        if detach { screen::print(id) } else { follow(client, &remote, id, false) }
    }
}

/// Posts a request that starts work. Once it may have been sent, it is retried under the same idempotency key until the
/// server answers, so the work starts once.
pub fn start(client: &mut ApiClient, path: &[&str], body: &impl Serialize) -> Result<Shipped, ApiError> {
    let post = IdempotentPost::new(path, body);
    match post.try_once(client) {
        Err(ApiError::Unanswered { .. }) => post.send_with_retries(client),
        answered => answered,
    }
}

/// Prints progress on stderr, and then the report, or the outcome of a rebase, on stdout.
pub fn follow(mut client: ApiClient, remote: &RemoteArgs, id: UnitId, rebase: bool) -> anyhow::Result<()> {
    let name = id.to_string();
    let mut after = 0;
    let mut wait = 0.0;
    // What a plan calls each of its units.
    let mut names = BTreeMap::new();
    // A rebase after the last report decides the pull request's final state.
    let mut rebased_since_report = false;
    note(&name);
    let unit = loop {
        let unit: UnitRecord = retry_until_answered(&mut client, |client| client.get(&["units", &name], &()))?;
        let ended = unit.state == UnitState::Ended;
        let query = UnitLogQuery { after: Some(after), wait: Some(if ended { 0.0 } else { wait }) };
        let log: UnitLog = retry_until_answered(&mut client, |client| client.get(&["units", &name, "events"], &query))?;
        let earlier = log
            .events
            .iter()
            .rposition(|entry| rebase && matches!(entry.event.change, UnitChange::MaintenanceBegan { .. }));
        for entry in &log.events[earlier.unwrap_or(0)..] {
            let part = entry.event.unit_id;
            match entry.event.change {
                UnitChange::Ended { .. } if part == id => rebased_since_report = false,
                UnitChange::MaintenanceEnded { .. } if part == id => rebased_since_report = true,
                _ => {}
            }
            if part != id && !names.contains_key(&part) {
                let record: UnitRecord =
                    retry_until_answered(&mut client, |client| client.get(&["units", &part.to_string()], &()))?;
                names.insert(part, record.name.unwrap_or_default());
            }
            let who = names.get(&part).map(|name| format!("{}: ", screen::line(name))).unwrap_or_default();
            if let Some(told) = &entry.told {
                note(format!("{}  {who}{}", &entry.at.to_string()[11..19], screen::line(told)));
            }
            if let Some(advice) = advice(entry.event.unit_id, &entry.event.change) {
                note(format!("  {advice}{}", remote.flags()));
            }
        }
        if ended && log.events.is_empty() {
            break unit;
        }
        (after, wait) = (log.next, LONG_POLL_SECS);
    };
    if (rebase || unit.report.is_none())
        && let Some(done) = unit.maintenance.last()
    {
        let printed = screen::print(screen::block(done.why.as_deref().unwrap_or_default()));
        ensure!(
            matches!(done.outcome, Some(Upkeep::Rebased | Upkeep::UpToDate)),
            "the pull request still needs someone"
        );
        return printed;
    }
    let printed = screen::print(screen::block(unit.report.unwrap_or_default().whole()));
    // A failed unit is reported even if stdout was closed.
    if rebased_since_report
        && let Some(last) = unit.maintenance.last()
        && let Some(outcome @ (Upkeep::ChangesRequested | Upkeep::Conflict)) = last.outcome
    {
        let why = screen::line(last.why.as_deref().unwrap_or_default());
        bail!("since that report, a rebase of {id} ended {outcome}. {why}");
    }
    match unit.ending {
        Some(ending) if !ending.is_success() => bail!("{id} ended {ending}"),
        _ => printed,
    }
}

fn advice(unit: UnitId, change: &UnitChange) -> Option<String> {
    match change {
        UnitChange::Held { .. } => Some(format!("Unless the original has done it, run: wardroom release {unit}")),
        UnitChange::Idled { wait, .. } => Some(format!("Answer with: wardroom units wake {unit} {wait} TEXT")),
        UnitChange::CallSettled { effect_id, state: CallState::Uncertain, .. } => Some(format!(
            "Unless it is observed, look at the forge and run: wardroom effects resolve {effect_id} accepted|refused --why TEXT"
        )),
        _ => None,
    }
}
