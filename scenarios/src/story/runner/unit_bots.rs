//! A coder's or a reviewer's whole turn as one step.

use serde_json::{Value, json};
use wardroom_runtime::access::Caller;
use wardroom_schema::{
    RootId, Text, TurnId,
    runtime::{End, Ending},
    unit::{ReviewVerdict, Severity},
};

use super::{
    play::{StoryRunner, StoryStepResult},
    workers::Claimant,
};
use crate::{
    forge::finding,
    story::{
        StepError, pattern,
        script::unit::{AfterCoding, CodingStep, ReviewStep},
    },
};

impl StoryRunner {
    pub(super) async fn last_run(&self, label: &str) -> Result<RootId, StepError> {
        let record = self.record(label).await?;
        Ok(record.runs.last().ok_or(format!("{label} has had no run; it is {}", record.state))?.root_id)
    }

    /// The turn of a unit's latest run, and its workspace. `given` is a pattern for its brief.
    async fn take_run(&mut self, label: &str, given: Option<Value>) -> Result<(TurnId, Text), StepError> {
        let run = self.last_run(label).await?.to_string();
        let turn = self.turn_of(&run, None, Claimant::default()).await?;
        given.map_or(Ok(()), |given| pattern::check("given", &given, &json!(turn.brief)))?;
        Ok((turn.id, turn.workspace.ok_or("the turn has no workspace")?))
    }

    async fn finish(&self, turn: TurnId, ending: Ending) -> StoryStepResult {
        Ok(json!(self.services.turns.end(&Caller::Turn(turn), turn, End::new(ending, "That is all.")).await?))
    }

    pub(super) async fn code(
        &mut self,
        CodingStep { codes, given, does, line, title, description, fixed, declined, then }: CodingStep,
    ) -> StoryStepResult {
        let (turn, path) = self.take_run(&codes, given).await?;
        self.story_forge()?.forge.state().edit(&path, does, line).ok_or("the workspace is gone")?;
        match then {
            AfterCoding::Submits => {
                let fixed = fixed.iter().map(|id| json!({"id": id, "disposition": "fixed"}));
                let declined = declined.iter().map(|id| json!({"id": id, "disposition": "declined", "note": "No."}));
                let work = json!({
                    "title": title.as_deref().unwrap_or("The work"),
                    "description": description,
                    "dispositions": Vec::from_iter(fixed.chain(declined)),
                });
                self.call_tool(turn, "submit_work", work).await?;
                self.finish(turn, Ending::Completed).await
            }
            AfterCoding::Completes => self.finish(turn, Ending::Completed).await,
            AfterCoding::Fails => self.finish(turn, Ending::Failed).await,
            AfterCoding::Stays => Ok(Value::Null),
        }
    }

    pub(super) async fn review(&mut self, review: ReviewStep, approves: bool) -> StoryStepResult {
        let ReviewStep { unit, given, findings, human_gated } = review;
        let (turn, path) = self.take_run(&unit, given).await?;
        let severities = findings.unwrap_or(if approves { Vec::new() } else { vec![Severity::Major] });
        let findings: Vec<_> =
            (1..).zip(&severities).map(|(n, severity)| finding(format!("F{n}"), *severity, human_gated)).collect();
        let verdict = if approves { ReviewVerdict::Approve } else { ReviewVerdict::RequestChanges };
        self.call_tool(turn, "submit_review", json!({"verdict": verdict, "findings": findings})).await?;
        self.story_forge()?.forge.state().record_review(&path, verdict, &findings);
        self.finish(turn, Ending::Completed).await
    }
}
