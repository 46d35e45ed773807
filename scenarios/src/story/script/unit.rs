//! The steps of a story about units, as they are written.

use serde::Deserialize;
use serde_json::Value;
use wardroom_schema::{
    Text,
    runtime::EffectState,
    unit::{MergeMethod, Severity},
};

use crate::{
    forge::{CheckAccess, Edit},
    story::{fields::StepFields, story_forge},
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
    "token_reads",
    "base_allows",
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
    Watch { watch: String, model_rounds: Option<u32>, by: Option<String> },
    StopUnit { stop_unit: String, by: Option<String> },
    Wake { wake: String, wait: u32, text: Text, by: Option<String> },
    Recover { recover: String, source: Text, text: Text, by: Option<String> },
    ResolveCall { resolve_call: String, result: EffectState, pr: Option<u64>, by: Option<String> },

    Run { run: String },
    Codes(CodingStep),
    Approves(ReviewStep),
    Objects(ReviewStep),

    Someone(story_forge::SomeoneStep),
    Plan { plan: String },
    Checks { checks: String },
    TokenReads { token_reads: CheckAccess },
    BaseAllows { base_allows: Vec<MergeMethod>, queue: Option<bool> },
    Reads { reads: story_forge::Reads },
    Disk { disk: story_forge::Disk },
    Next(story_forge::PlannedObstacle),
    Lands { lands: bool },

    ExpectUnit(StepFields),
    ExpectForge { expect_forge: Value },
    ReportsOf { reports_of: String, are: Value },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CodingStep {
    pub codes: String,
    pub given: Option<Value>,
    #[serde(default)]
    pub does: Edit,
    pub line: Option<u32>,
    pub title: Option<String>,
    pub description: Option<String>,
    #[serde(default)]
    pub fixed: Vec<String>,
    #[serde(default)]
    pub declined: Vec<String>,
    #[serde(default)]
    pub then: AfterCoding,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AfterCoding {
    /// The coder submits its work and completes its turn.
    #[default]
    Submits,
    Completes,
    Fails,
    /// The coder's turn keeps running.
    Stays,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReviewStep {
    #[serde(rename = "approves", alias = "objects")]
    pub unit: String,
    pub given: Option<Value>,
    pub findings: Option<Vec<Severity>>,
    #[serde(default)]
    pub human_gated: bool,
}

pub fn is_unit_step(step: &StepFields) -> bool {
    VERBS.iter().any(|verb| step.contains_key(*verb))
}
