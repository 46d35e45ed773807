//! A unit's events in plain words.

use std::time::Duration;

use wardroom_core::{BodyReader, Result};
use wardroom_schema::{
    Body,
    runtime::UnitRole,
    time::Period,
    unit::{CallState, CallWitness, CheckState, Finding, ForgeCall, MergeMethod, RunAttempt, UnitChange},
};

use super::short_commit;

fn titles(findings: &Body<Vec<Finding>>, bodies: &BodyReader) -> Result<String> {
    Ok(bodies.read(findings)?.iter().map(|finding| format!("; {}: {}", finding.severity, finding.title)).collect())
}

fn call(call: &ForgeCall) -> String {
    match call {
        ForgeCall::Push { branch, to, .. } => format!("push {} to {branch}", short_commit(to)),
        ForgeCall::OpenPull { base, .. } => format!("open a pull request into {base}"),
        ForgeCall::Comment { pr, .. } => format!("comment on #{pr}"),
        ForgeCall::UpdatePull { pr, .. } => format!("update the title and description of #{pr}"),
        ForgeCall::Merge { pr, head, method } => {
            let verb = match method {
                MergeMethod::Merge => "merge",
                MergeMethod::Squash => "squash and merge",
                MergeMethod::Rebase | MergeMethod::RebaseMerge => "rebase and merge",
                MergeMethod::FastForward => "fast-forward its base to",
            };
            format!("{verb} #{pr} at {}", short_commit(head))
        }
    }
}

/// Describes an event, or returns `None` for bookkeeping events. Text from people and bots is not escaped.
pub fn narrate(change: &UnitChange, bodies: &BodyReader) -> Result<Option<String>> {
    Ok(Some(match change {
        UnitChange::Admitted { job, .. } => {
            format!("is admitted: {}{}", job.name.iter().map(|name| format!("{name}. ")).collect::<String>(), job.title)
        }
        UnitChange::Started { deadline } => format!("starts, with a lease until {deadline}"),
        UnitChange::Saw { head: Some(head), foreign: true, .. } => {
            format!("finds its branch at {}, which it did not push", short_commit(head))
        }
        UnitChange::Troubled { why } => format!("will try again: {why}"),
        UnitChange::WorkspaceSettled { name, kept: Some(why) } => format!("keeps the workspace {name}: {why}"),
        UnitChange::RunBegan { root_id, role, bot, attempt, .. } => {
            let what = match (role, attempt) {
                (_, RunAttempt::Again) => "try once more",
                (_, RunAttempt::Renewed) => "go on",
                (_, RunAttempt::Reminded) => "put that right",
                (UnitRole::Resolve, _) => "resolve the conflicts",
                (role, _) => role.as_str(),
            };
            format!("asks {bot} to {what}, in {root_id}")
        }
        UnitChange::WorkSubmitted(work) => format!("is given work: {}", work.title),
        UnitChange::RunEnded { outcome, detail: Some(detail), .. } => {
            format!("sees its run end {outcome}: {}", bodies.read(detail)?)
        }
        UnitChange::Reminded { why } => format!("holds the work back. {why}"),
        UnitChange::Doubted => "is told that the forge cannot merge it as yet".into(),
        UnitChange::Requested { findings } => format!("takes collaborators' requests{}", titles(findings, bodies)?),
        UnitChange::Judged { head, approved, findings } => {
            format!(
                "has {} {}{}",
                short_commit(head),
                if *approved { "approved" } else { "sent back" },
                titles(findings, bodies)?
            )
        }
        UnitChange::Checked { checks, .. } => {
            let checks = bodies.read(checks)?;
            let count = |state| checks.iter().filter(|check| check.state == state).count();
            let [passed, pending, failed] = [CheckState::Passed, CheckState::Pending, CheckState::Failed].map(count);
            let skipped = count(CheckState::Skipped);
            format!("reads its checks: {passed} passed, {pending} pending, {failed} failed, {skipped} skipped")
        }
        UnitChange::ApprovalKept { head } => format!("keeps its approval at {}", short_commit(head)),
        UnitChange::EffectAdmitted { calls, .. } if !calls.is_empty() => {
            format!("is to {}", calls.iter().map(call).collect::<Vec<_>>().join(", and then "))
        }
        UnitChange::CallSettled { pull: Some(pull), .. } => format!("has the pull request {}", pull.url),
        UnitChange::CallSettled { state: CallState::Accepted, by: CallWitness::Forge, .. } => return Ok(None),
        UnitChange::CallSettled { effect_id, state, by, why, .. } => {
            format!("records {effect_id} as {state} ({by}): {}", why.as_deref().unwrap_or_default())
        }
        UnitChange::Hinted { effect_id, hint } => format!("has a hint for {effect_id}: {hint}"),
        UnitChange::Idled { wait, why } => format!("idles, in wait {wait}. {}", bodies.read(why)?),
        UnitChange::Woken { wait, text } => format!("is woken from wait {wait}: {}", bodies.read(text)?),
        UnitChange::Held { taken_at } => format!("is held, since it was unfinished in a backup of {taken_at}"),
        UnitChange::Released => "is no longer held".into(),
        UnitChange::ClocksShifted { millis: millis @ 1.. } => {
            format!(
                "is given back {}, in which the server may not have run",
                Period(Duration::from_millis(millis.unsigned_abs()))
            )
        }
        UnitChange::ClocksShifted { .. } => "finds that the clock was set back".into(),
        UnitChange::StopAsked => "is asked to stop".into(),
        UnitChange::Ended { ending, why, .. } => format!("ends {ending}. {why}"),
        UnitChange::Recovered { text, .. } => format!("is recovered: {}", bodies.read(text)?),
        UnitChange::RebaseQueued(rebase) => {
            format!("hears from {} that its base moved, and queues a rebase", rebase.by)
        }
        UnitChange::RebaseDropped { why } => format!("drops its queued rebase. {why}"),
        UnitChange::MaintenanceBegan { by, .. } => format!("begins a rebase, by {by}"),
        UnitChange::MaintenanceAwaitsChecks { .. } => "waits for its checks".into(),
        UnitChange::EndingRevised { ending: Some(ending), why } => format!("is now {ending}. {why}"),
        UnitChange::EndingRevised { ending: None, .. } => "has the ending of its report again".into(),
        UnitChange::MaintenanceEnded { outcome, why } => format!("ends its rebase {outcome}. {why}"),
        _ => return Ok(None),
    }))
}
