//! What a coder is told of a failed check. It cannot open the check's link, so this has the annotations and the log's end.
//!
//! A part that cannot be read is left out or noted, and never holds up the finding.

use serde_json::Value;
use wardroom_core::text::{MAX_NOTE_BYTES, truncate};
use wardroom_schema::{
    Text,
    unit::{Check, CheckState},
};
use wardroom_unit::{MAX_FAILED_CHECKS, OutsideResult};

use super::runs::CheckRun;
use crate::forge::api::{ForgeApi, text};

/// Actions keeps up to 50 annotations of a job.
const MAX_ANNOTATIONS: u32 = 50;
/// What stands before a log, which gets the rest of the room.
const MAX_BYTES_BEFORE_LOG: usize = MAX_NOTE_BYTES / 3;

/// An annotation as a compiler would print it. Actions puts one that is about no file at `.github`.
fn annotation_line(annotation: &Value) -> Option<Text> {
    let place = match text(&annotation["path"]) {
        Some(path) if &*path != ".github" => format!("{path}:{}: ", annotation["start_line"]),
        _ => String::new(),
    };
    let title = text(&annotation["title"]).map(|title| format!("{title}: ")).unwrap_or_default();
    Some(format!("{place}{title}{}", text(&annotation["message"])?).into())
}

/// What a listing already says of a failure.
fn listed_lines(run: &CheckRun) -> Vec<Text> {
    let conclusion = run.progress.conclusion.as_deref().filter(|conclusion| *conclusion != "failure");
    let conclusion = conclusion.map(|conclusion| format!("Its conclusion is {conclusion}.").into());
    let failed_steps = run.steps.as_array().into_iter().flatten().filter(|step| step["conclusion"] == "failure");
    let failed_steps =
        failed_steps.filter_map(|step| Some(format!("The step {} failed.", text(&step["name"])?).into()));
    let output = ["title", "summary", "text"].into_iter().filter_map(|part| text(&run.output[part]));
    conclusion.into_iter().chain(failed_steps).chain(output).collect()
}

fn without_log(summary: &Text, why: &str) -> Text {
    let output =
        format!("{}\nIts log could not be read: {why}", truncate(summary, MAX_NOTE_BYTES - MAX_BYTES_BEFORE_LOG));
    truncate(&output.trim().into(), MAX_NOTE_BYTES)
}

/// What names the job in a link to one.
fn job_path(url: &Option<Text>) -> Option<&str> {
    Some(url.as_ref()?.split_once("/actions/runs/")?.1)
}

impl ForgeApi<'_> {
    pub(super) async fn failure_output(&self, run: &CheckRun) -> Option<Text> {
        let mut lines = listed_lines(run);
        // A job that was read without the Checks API has no count, and its annotations cannot be read either.
        if let (Some(id), Some(1..)) = (run.id, run.output["annotations_count"].as_u64()) {
            lines.extend(self.annotations(id).await);
        }
        let summary = lines.join("\n").into();
        match run.id {
            Some(id) if run.is_actions_job() => Some(self.with_log(&summary, id).await),
            _ => (!lines.is_empty()).then(|| truncate(&summary, MAX_NOTE_BYTES)),
        }
    }

    /// A check run's failures, or else its warnings and notices.
    async fn annotations(&self, id: u64) -> Vec<Text> {
        let page = self.first_page(&format!("/check-runs/{id}/annotations"), MAX_ANNOTATIONS).await.unwrap_or_default();
        let (failures, others): (Vec<_>, Vec<_>) =
            page.as_array().into_iter().flatten().partition(|annotation| annotation["annotation_level"] == "failure");
        if failures.is_empty() { others } else { failures }.into_iter().filter_map(annotation_line).collect()
    }

    /// `summary`, and then as much of the end of a job's log as fits in a note.
    async fn with_log(&self, summary: &Text, job_id: u64) -> Text {
        let heading = format!("{}\nThe end of its log:\n", truncate(summary, MAX_BYTES_BEFORE_LOG));
        match self.job_log_end(job_id, MAX_NOTE_BYTES - heading.len()).await {
            Ok(log) => (heading + &log).trim().into(),
            Err(why) => without_log(summary, &why),
        }
    }

    /// Gitea Actions reports a job as a commit status, which only its link ties to the job.
    pub(super) async fn add_gitea_job_logs(&self, head: &str, checks: &mut [Check]) {
        let failed = checks.iter_mut().filter(|check| check.state == CheckState::Failed).take(MAX_FAILED_CHECKS);
        let failed: Vec<_> = failed.filter(|check| job_path(&check.url).is_some()).collect();
        if failed.is_empty() {
            return;
        }
        let jobs = self.gitea_jobs(head).await;
        for check in failed {
            let summary = check.output.clone().unwrap_or_default();
            let is_linked = |job: &&CheckRun| job_path(&job.html_url) == job_path(&check.url);
            match jobs.as_ref().map(|jobs| jobs.iter().find(is_linked)?.id) {
                Ok(Some(id)) => check.output = Some(self.with_log(&summary, id).await),
                Ok(None) => {}
                Err(error) => check.output = Some(without_log(&summary, error.why())),
            }
        }
    }

    /// Gitea lists a repository's runs only to its owner.
    async fn gitea_jobs(&self, head: &str) -> OutsideResult<Vec<CheckRun>> {
        let mut jobs = Vec::new();
        for run_id in self.workflow_runs(head).await?.iter().filter_map(|run| run["id"].as_u64()) {
            jobs.extend(self.jobs(run_id).await?);
        }
        Ok(jobs)
    }
}
