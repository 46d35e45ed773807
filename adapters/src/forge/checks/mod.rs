//! A head's checks: its commit statuses and, on GitHub, its check runs.
//!
//! A fine-grained token cannot read a private repository's check runs. The jobs of Actions then stand in for them, and
//! the rules are told that other apps' checks may be missing.

mod failure;
mod job_log;
mod replaced;
mod runs;

use futures_util::{StreamExt, stream};
use reqwest::Url;
use runs::{CheckRun, WorkflowRun};
use serde::de::DeserializeOwned;
use serde_json::Value;
use wardroom_core::text::{MAX_NOTE_BYTES, truncate};
use wardroom_schema::{
    Text,
    unit::{Check, CheckState},
};
use wardroom_unit::{HeadChecks, MAX_FAILED_CHECKS, OutsideError, OutsideResult};

use super::api::{ForgeApi, MAX_NAME_BYTES, text, unless_denied, unreadable};

/// How many failed checks have their annotations and logs read at once.
const MAX_CONCURRENT_FAILURE_READS: usize = 4;
const STATUSES_PERMISSION: &str = "Commit statuses: read";
const ACTIONS_PERMISSION: &str = "Actions: read";

/// Names the GitHub permission that a denied read of checks needs.
fn needing<T>(permission: &str, read: OutsideResult<T>) -> OutsideResult<T> {
    read.map_err(|error| match error {
        OutsideError::Denied(why) | OutsideError::Missing(why) => OutsideError::Denied(format!(
            "the token cannot read checks; give it the repository permission \"{permission}\" ({why})"
        )),
        error => error,
    })
}

fn parse<T: DeserializeOwned>(what: &str, items: Vec<Value>) -> OutsideResult<Vec<T>> {
    serde_json::from_value(items.into()).map_err(|_| unreadable(what))
}

impl ForgeApi<'_> {
    /// Reads as little as shows that `checks` will be allowed. On Gitea, whoever reads the code reads its statuses.
    pub async fn probe_checks(&self, commit: &str) -> OutsideResult<()> {
        if self.dialect.has_check_runs() {
            if unless_denied(self.first_page(&format!("/commits/{commit}/check-runs"), 1).await)?.is_none() {
                needing(ACTIONS_PERMISSION, self.first_page("/actions/runs", 1).await)?;
            }
            needing(STATUSES_PERMISSION, self.first_page(&format!("/commits/{commit}/status"), 1).await)?;
        }
        Ok(())
    }

    pub async fn checks(&self, head: &str) -> OutsideResult<HeadChecks> {
        let statuses = self.list(&format!("/commits/{head}/status"), &[], "/statuses").await;
        let statuses = if self.dialect.has_check_runs() { needing(STATUSES_PERMISSION, statuses) } else { statuses };
        let mut checks: Vec<_> = statuses?.iter().map(|status| self.check_of_status(status)).collect();
        checks.sort_by(|one, other| one.name.cmp(&other.name));
        if !self.dialect.has_check_runs() {
            self.add_gitea_job_logs(head, &mut checks).await;
            return Ok(HeadChecks { checks, is_partial: false });
        }
        let (mut runs, is_partial) = self.current_check_runs(head).await?;
        // One failure may cancel many other jobs, which must not crowd it out of the findings.
        runs.sort_by_key(|run| (run.progress.is_cancelled(), run.name.clone()));
        let mut failures = 0;
        let of_runs = runs.iter().map(|run| {
            let state = run.progress.state();
            failures += usize::from(state == CheckState::Failed);
            let is_finding = state == CheckState::Failed && failures <= MAX_FAILED_CHECKS;
            async move {
                let output = if is_finding { self.failure_output(run).await } else { None };
                Check { name: truncate(&run.name, MAX_NAME_BYTES), state, url: run.html_url.clone(), output }
            }
        });
        checks.extend(stream::iter(of_runs).buffered(MAX_CONCURRENT_FAILURE_READS).collect::<Vec<_>>().await);
        Ok(HeadChecks { checks, is_partial })
    }

    /// A state that is not known to be good or unfinished counts as failed.
    fn check_of_status(&self, status: &Value) -> Check {
        let state = match status["state"].as_str().or(status["status"].as_str()) {
            Some("success") => CheckState::Passed,
            Some("skipped") => CheckState::Skipped,
            Some("pending") => CheckState::Pending,
            _ => CheckState::Failed,
        };
        let output = if state == CheckState::Failed { text(&status["description"]) } else { None };
        Check {
            name: truncate(&text(&status["context"]).unwrap_or_default(), MAX_NAME_BYTES),
            state,
            url: text(&status["target_url"]).map(|link| self.absolute_url(link)),
            output: output.map(|output| truncate(&output, MAX_NOTE_BYTES)),
        }
    }

    /// Gitea links to its own jobs by their path alone.
    fn absolute_url(&self, link: Text) -> Text {
        match Url::parse(&self.access.forge.url).and_then(|forge| forge.join(&link)) {
            Ok(url) if link.starts_with('/') => url.as_str().into(),
            _ => link,
        }
    }

    /// The check runs that no newer one replaces, and whether they are only those of Actions.
    async fn current_check_runs(&self, head: &str) -> OutsideResult<(Vec<CheckRun>, bool)> {
        let check_runs = unless_denied(self.check_runs(head).await)?;
        // The workflow runs are read second, so that whatever cancelled one of those check runs is among them.
        let workflow_runs = self.workflow_runs(head).await.and_then(|runs| parse("list of workflow runs", runs));
        match check_runs {
            Some(check_runs) => {
                let workflow_runs = unless_denied(workflow_runs)?.unwrap_or_default();
                Ok((replaced::current(check_runs, &workflow_runs), false))
            }
            None => {
                let workflow_runs = needing(ACTIONS_PERMISSION, workflow_runs)?;
                Ok((replaced::current(self.jobs_worth_reading(&workflow_runs).await?, &workflow_runs), true))
            }
        }
    }

    /// By default GitHub lists only the latest check runs. If another app's is skipped, it may have failed before.
    async fn check_runs(&self, head: &str) -> OutsideResult<Vec<CheckRun>> {
        let (path, what) = (format!("/commits/{head}/check-runs"), "list of check runs");
        let mut runs: Vec<CheckRun> = parse(what, self.list(&path, &[], "/check_runs").await?)?;
        if runs.iter().any(|run| !run.is_actions_job() && run.progress.state() == CheckState::Skipped) {
            let all: Vec<CheckRun> = parse(what, self.list(&path, &[("filter", "all")], "/check_runs").await?)?;
            runs.retain(CheckRun::is_actions_job);
            runs.extend(all.into_iter().filter(|run| !run.is_actions_job()));
        }
        Ok(runs)
    }

    async fn workflow_runs(&self, head: &str) -> OutsideResult<Vec<Value>> {
        self.list("/actions/runs", &[("head_sha", head)], "/workflow_runs").await
    }

    async fn jobs(&self, run_id: u64) -> OutsideResult<Vec<CheckRun>> {
        parse("list of jobs", self.list(&format!("/actions/runs/{run_id}/jobs"), &[], "/jobs").await?)
    }

    /// Each run's jobs cost a request at every poll. So while any run is unfinished, only a failing workflow's are read.
    async fn jobs_worth_reading(&self, runs: &[WorkflowRun]) -> OutsideResult<Vec<CheckRun>> {
        let all_finished = runs.iter().all(|run| run.progress.is_finished());
        let mut jobs = Vec::new();
        for run in runs.iter().filter(|run| run.progress.is_finished()) {
            let fails =
                |other: &WorkflowRun| other.workflow_id == run.workflow_id && other.state() == CheckState::Failed;
            if all_finished || runs.iter().any(fails) {
                jobs.extend(self.jobs(run.id).await?);
            }
        }
        Ok(jobs)
    }
}
