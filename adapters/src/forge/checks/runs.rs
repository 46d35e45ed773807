//! Check runs and the runs of Actions' workflows, as GitHub lists them.

use serde::Deserialize;
use serde_json::Value;
use wardroom_schema::{Text, unit::CheckState};

#[derive(Clone, Default, Deserialize)]
pub(super) struct Progress {
    pub status: Option<String>,
    pub conclusion: Option<String>,
}

impl Progress {
    pub fn is_finished(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }

    pub fn is_cancelled(&self) -> bool {
        self.conclusion.as_deref() == Some("cancelled")
    }

    /// A conclusion that is not known to be good counts as failed.
    pub fn state(&self) -> CheckState {
        match self.conclusion.as_deref() {
            _ if !self.is_finished() => CheckState::Pending,
            Some("success" | "neutral") => CheckState::Passed,
            Some("skipped") => CheckState::Skipped,
            _ => CheckState::Failed,
        }
    }
}

/// A check run, or a job. A job of Actions is also a check run, with the same id.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct CheckRun {
    /// `None` where this stands for a whole workflow run.
    pub id: Option<u64>,
    pub name: Text,
    #[serde(flatten)]
    pub progress: Progress,
    pub html_url: Option<Text>,
    /// GitHub's times are in UTC and of one length, so they compare as text.
    pub started_at: Option<String>,
    pub completed_at: Option<String>,

    // Only a check run has these.
    pub app: Value,
    pub check_suite: Value,
    pub output: Value,

    // Only a job has these.
    pub run_id: Option<u64>,
    pub steps: Value,
}

impl CheckRun {
    pub fn is_actions_job(&self) -> bool {
        self.run_id.is_some() || self.app["slug"] == "github-actions"
    }

    pub fn is_in(&self, run: &WorkflowRun) -> bool {
        self.run_id == Some(run.id) || run.check_suite_id.is_some_and(|suite| self.check_suite["id"] == suite)
    }
}

#[derive(Deserialize)]
pub(super) struct WorkflowRun {
    pub id: u64,
    pub workflow_id: u64,
    pub check_suite_id: Option<u64>,
    pub name: Option<Text>,
    pub event: String,
    pub head_branch: Option<String>,
    #[serde(flatten)]
    pub progress: Progress,
    pub html_url: Option<Text>,
    /// When its latest attempt began.
    pub run_started_at: Option<String>,
}

impl WorkflowRun {
    /// GitHub calls a run completed that only waits for a maintainer's approval.
    pub fn state(&self) -> CheckState {
        match self.progress.conclusion.as_deref() {
            Some("action_required") => CheckState::Pending,
            _ => self.progress.state(),
        }
    }
}
