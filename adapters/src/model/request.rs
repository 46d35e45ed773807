//! A request to a model on behalf of a turn.

use serde_json::json;
use wardroom_schema::runtime::Usage;
use wardroom_tree::StepOutcome;

use super::answer::RecordedAnswer;
use crate::{
    providers::{AnswerObserver, Endpoint, ModelAnswer, ProviderError},
    secrets::Redactor,
    turn::EngineTurn,
};

/// One attempt, whose stream keeps the turn from stalling and whose rate limits reach the runtime.
pub async fn send(
    running: &EngineTurn,
    endpoint: &Endpoint<'_>,
    body: Vec<u8>,
    abandon: impl Future,
) -> (Result<ModelAnswer, ProviderError>, Option<Usage>) {
    let observer = AnswerObserver {
        on_allowances: &|allowances| running.context.tools.note_allowances(endpoint.name, allowances),
        on_frame: &|| running.mark_active(),
    };
    endpoint.ask(body, &observer, abandon).await
}

/// How an attempt's step ends, but for its usage.
pub fn outcome(answer: &Result<RecordedAnswer, ProviderError>, secrets: &Redactor) -> StepOutcome {
    match answer {
        Ok(answer) => StepOutcome::done(json!(answer)),
        Err(ProviderError::Abandoned) => StepOutcome::interrupted(),
        Err(failure) => StepOutcome::failed(secrets.redact_and_truncate(&failure.clone().into_message())),
    }
}
