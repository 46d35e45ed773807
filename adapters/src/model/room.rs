//! Runs a room's step as a turn: fetch the prompt, ask the model, and hand the room its answer. The turn's result is
//! a fixed message, since a provider's message could quote a vault.

use futures_util::FutureExt;
use serde_json::Value;
use wardroom_core::{Fault, Result};
use wardroom_room::steps::{StepRef, StepReply, StepReplyOutcome};
use wardroom_schema::runtime::{End, Ending, StepKind};
use wardroom_tree::{StepOutcome, StepStart};

use super::{
    ModelEngine,
    answer::{Finish, RecordedAnswer},
    configured_keys, request,
    request_writer::{RequestContent, RequestWriter},
    service_request,
};
use crate::{
    providers::{Endpoint, ModelMessage, ProviderError, adjustment::Adjustment},
    timeout::timeout,
    turn::{EngineTurn, StepLog},
};

/// A second request follows an answer that was invalid or outdated.
const MAX_ATTEMPTS: usize = 2;

pub async fn run_step(running: &EngineTurn, engine: &ModelEngine) -> Result<End> {
    let step: StepRef = serde_json::from_str(running.turn.brief.whole()).map_err(|_| Fault::Bug)?;
    if step.step.is_service_request() {
        return tokio::select! {
            biased;
            () = running.over() => Err(Fault::Unavailable),
            ended = service_request::run(running, step) => ended,
        };
    }
    let ended = attempt(running, engine, step).await?;
    if running.over().now_or_never().is_some() {
        return Err(Fault::Unavailable);
    }
    Ok(match ended {
        Ok(how) => End::new(Ending::Completed, how),
        Err(why) => {
            running.context.room_steps.fall_back_to_rules(step).await?;
            tracing::warn!(room = %step.room, step = %step.step, root = %running.turn.root_id, "the rules took a step; its tree says why");
            End::new(Ending::Failed, format!("The rules took the step: {why}."))
        }
    })
}

async fn attempt(running: &EngineTurn, engine: &ModelEngine, step: StepRef) -> Result<Result<&'static str, String>> {
    let steps = &running.context.room_steps;
    let settings = &running.settings;
    let Some((name, model)) = running.bot().model.as_ref().and_then(|name| settings.models.get_key_value(name)) else {
        return Ok(Err("rooms have no model any more".into()));
    };
    let endpoint = match Endpoint::new(name, model, &engine.clients) {
        Ok(endpoint) => endpoint,
        Err(why) => return Ok(Err(why)),
    };
    let content = RequestContent { system: String::new(), tools: [].into(), response_schema: None };
    let mut writer = RequestWriter::new(endpoint, content, &engine.adjustments);
    let secrets = configured_keys::secrets(settings);
    let log = StepLog::new(running);
    let mut faults = Vec::<String>::new();
    while faults.len() < MAX_ATTEMPTS {
        let Some(prompt) = steps.begin_model_request(step, name.clone()).await? else {
            return Ok(Ok("No model was needed."));
        };
        let again = faults.last().map(|why| format!("\n\nAn earlier answer could not be used: {why}."));
        writer.content.system = prompt.system.clone() + &again.unwrap_or_default();
        writer.content.response_schema = Some(prompt.answer_schema.clone());
        let conversation = [ModelMessage::User(prompt.user.clone(), Vec::new())];
        let sent = writer.body(&conversation, &[]);
        // A prompt that draws on a vault leaves no content, and any other's goes when its room does.
        let input = if prompt.private {
            Value::Null
        } else {
            secrets.redact_json(serde_json::from_slice(&sent).map_err(|_| Fault::Bug)?)
        };
        let start = StepStart { room: Some(step.room), ..StepStart::new(StepKind::Model, &*model.model, input) };
        let id = log.begin(start, None).await?.step.id;
        let (size, abandon) = (sent.len(), timeout(prompt.time_left, running.over()));
        let (answer, usage) = request::send(running, &writer.endpoint, sent, size, &|_| {}, abandon).await;
        if answer.is_ok() {
            writer.keep_last_guess();
        }
        let answer = answer.map(|answer| RecordedAnswer::of(answer, writer.endpoint.source(), &secrets));
        let mut outcome = StepOutcome { usage: usage.clone(), ..request::outcome(&answer, &secrets) };
        if prompt.private {
            (outcome.output, outcome.error) = (Value::Null, None);
        }
        log.end(id, outcome);
        log.flush().await?;
        let whole = answer.as_ref().ok().filter(|answer| answer.finish == Finish::Done);
        let text = whole.map(|answer| answer.text.clone());
        match (steps.receive_model_reply(step, StepReply { prompt: prompt.digest(), text, usage }).await?, answer) {
            (StepReplyOutcome::Accepted, _) => return Ok(Ok("The room took the model's answer.")),
            (_, Err(ProviderError::Abandoned)) => return Ok(Err("the model did not answer in time".into())),
            (StepReplyOutcome::Unwanted, _) => return Ok(Ok("The room had gone on without it.")),
            (_, Err(ProviderError::Unsupported(why))) if writer.adjust_for(&why, &conversation) => {}
            (_, Err(ProviderError::Unsupported(_))) if writer.adjust(Adjustment::NoResponseSchema, &conversation) => {
                writer.doubt_last_guess();
            }
            (_, Err(ProviderError::TooLong { .. })) if writer.adjust(Adjustment::LowerDefaultLimit, &conversation) => {
                writer.doubt_last_guess();
            }
            (_, Err(failure)) => {
                if !prompt.private {
                    tracing::warn!(model = %name, "a request failed: {}", secrets.redact_and_truncate(failure.message()));
                }
                return Ok(Err("the request to the model failed".into()));
            }
            (StepReplyOutcome::Outdated, _) => faults.push("the room changed while the model answered".into()),
            (StepReplyOutcome::Invalid(why), _) => faults.push(why),
        }
    }
    Ok(Err(faults.join(", and then ")))
}
