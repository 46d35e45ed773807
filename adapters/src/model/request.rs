//! A request to a model on behalf of a turn.

use serde_json::json;
use wardroom_schema::runtime::Usage;
use wardroom_tree::StepOutcome;

use super::answer::RecordedAnswer;
use crate::{
    providers::{AnswerObserver, Endpoint, ModelAnswer, ProviderError, estimate_unreported, small_context_advice},
    secrets::Redactor,
    turn::EngineTurn,
};

/// One attempt, whose stream keeps the turn from stalling and whose rate limits reach the runtime.
pub async fn send(
    running: &EngineTurn,
    endpoint: &Endpoint<'_>,
    body: Vec<u8>,
    text_bytes: usize,
    on_words: &dyn Fn(&str),
    abandon: impl Future,
) -> (Result<ModelAnswer, ProviderError>, Option<Usage>) {
    let observer = AnswerObserver {
        on_allowances: &|allowances| running.context.tools.note_allowances(endpoint.name, allowances),
        on_frame: &|words| {
            running.mark_active();
            if !words.is_empty() {
                on_words(words);
            }
        },
    };
    let (answer, mut usage) = endpoint.ask(body, &observer, abandon).await;
    // A provider may charge for a request that was given up before it began to answer.
    if matches!(answer, Err(ProviderError::Abandoned)) && endpoint.model.price_in.is_some() {
        usage.get_or_insert_with(|| Usage { model_calls: 1, undercounted_calls: 1, ..Usage::default() });
    }
    if let Some(usage) = &mut usage {
        estimate_unreported(usage, endpoint.model, text_bytes, 0);
    }
    match answer {
        Ok(answer) => (unless_cut(endpoint, text_bytes, answer).await, usage),
        failed => (failed, usage),
    }
}

/// Fails if the server answered only a part of a request that had `text_bytes` of text.
pub async fn unless_cut(
    endpoint: &Endpoint<'_>,
    text_bytes: usize,
    answer: ModelAnswer,
) -> Result<ModelAnswer, ProviderError> {
    let context = endpoint.context_that_cut(text_bytes, &answer).await;
    context.map_or(Ok(answer), |context| Err(ProviderError::Fatal(small_context_advice(context))))
}

/// How an attempt's step ends, but for its usage.
pub fn outcome(answer: &Result<RecordedAnswer, ProviderError>, secrets: &Redactor) -> StepOutcome {
    match answer {
        Ok(answer) => StepOutcome::done(json!(answer)),
        Err(ProviderError::Abandoned) => StepOutcome::interrupted(),
        Err(failure) => StepOutcome::failed(secrets.redact_and_truncate(failure.message())),
    }
}
