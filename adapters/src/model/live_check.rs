//! Proves each model bot with a small real request, which carries its instructions and its tools. No tool is run.

use std::future::pending;

use futures_util::future::join_all;
use wardroom_core::policy::{Bot, ROOM_BOT};
use wardroom_schema::{BotId, runtime::Tool};

use super::{
    ModelEngine,
    culprit::{Culprit, Trial, find_culprit},
    request,
    request_writer::{LearnedAdjustments, RequestContent, RequestWriter},
    toolbox,
    turn::system_prompt,
};
use crate::{
    providers::{
        AnswerObserver, Endpoint, FinishReason, ModelAnswer, ModelMessage, ProviderError, Retries,
        adjustment::Adjustment,
    },
    secrets::Redactor,
    turn::EngineSettings,
};

/// What came of one bot's request.
pub struct LiveResult {
    /// That it answered, or what to mend.
    pub verdict: Result<String, String>,
    /// What would not fail a turn, but would make the bot do worse.
    pub warnings: Vec<String>,
}

pub async fn check_live(settings: &EngineSettings) -> Vec<LiveResult> {
    let engine = ModelEngine::default();
    engine.configure(settings);
    let secrets = super::configured_keys::secrets(settings);
    let check = async |(id, bot): (&BotId, &Bot)| {
        let mut warnings = Vec::new();
        let verdict = check_bot(id, bot, settings, &engine, &secrets, &mut warnings).await;
        let subject = if &**id == ROOM_BOT { "rooms".into() } else { format!("bots.{id}") };
        let about = |words: String| secrets.redact_and_truncate(&format!("{subject}: {words}"));
        LiveResult { verdict: verdict.map(about).map_err(about), warnings: warnings.into_iter().map(about).collect() }
    };
    join_all(settings.policy.bots.iter().filter(|(_, bot)| bot.model.is_some()).map(check)).await
}

async fn check_bot(
    id: &BotId,
    bot: &Bot,
    settings: &EngineSettings,
    engine: &ModelEngine,
    secrets: &Redactor,
    warnings: &mut Vec<String>,
) -> Result<String, String> {
    let (name, model) =
        bot.model.as_ref().and_then(|name| settings.models.get_key_value(name)).expect("it was checked");
    let endpoint = Endpoint::new(name, model, &engine.clients)?;
    let tools = if &**id == ROOM_BOT {
        Vec::new()
    } else {
        toolbox::gather_for_bot(id, bot, settings, engine, secrets).await?
    };
    let prompt = match tools.len() {
        0 => "This is a check of your settings. Reply only \"OK\".".into(),
        _ => format!("This is a check of your settings. Call {} once, and do nothing else.", Tool::ListBots.as_str()),
    };
    let system = system_prompt(id, bot.instructions.as_deref());
    let learned = LearnedAdjustments::default();
    let content = RequestContent { system, tools: tools.into(), response_schema: None };
    let mut writer = RequestWriter::new(endpoint, content, &learned);
    let answer = ask(&mut writer, &[ModelMessage::User(prompt, Vec::new())]).await;
    let answer =
        answer.map_err(|error| format!("The model {name} failed: {}{}", error.message(), error.advice(name, model)))?;

    let left_out: Vec<_> = writer.left_out_tools().iter().map(|tool| tool.label()).collect();
    if !left_out.is_empty() {
        warnings.push(format!(
            "The model {name} does not take all its tools. Name those that it needs in `tools`, as \"SERVER.TOOL\". It goes \
             without {}.",
            left_out.join(", ")
        ));
    }
    let offered = writer.content.tools.len() - left_out.len();
    match answer.finish {
        FinishReason::Refused => return Err(format!("The model {name} declined to answer. Reword the bot's instructions.")),
        FinishReason::Length => {
            return Err(format!("The model {name} reached its limit of output. Raise max_tokens in [models.{name}]."));
        }
        _ if offered > 0 && answer.calls.is_empty() => warnings.push(format!(
            "The model {name} called no tool when asked to. It may need a server or a chat template that supports tools."
        )),
        _ => {}
    }
    let read = match answer.tokens.all_input() {
        0 => String::new(),
        tokens => format!(", in {tokens} tokens"),
    };
    Ok(format!("The model {name} answered a request with {offered} tools{read}."))
}

/// Asks once, and again only to get past what a turn would get past.
async fn ask(writer: &mut RequestWriter<'_>, conversation: &[ModelMessage]) -> Result<ModelAnswer, ProviderError> {
    loop {
        let error = match send(writer, conversation, &[]).await {
            Err(error @ (ProviderError::Unsupported(_) | ProviderError::TooLong { .. })) => error,
            answer => return answer,
        };
        if writer.adjust_for(error.message(), conversation) {
            continue;
        }
        let tools = writer.optional_tools();
        let trial = async |Trial { shown, .. }: Trial<'_, String>| {
            let hidden: Vec<_> = tools.iter().filter(|tool| !shown.contains(tool)).map(String::as_str).collect();
            match send(writer, conversation, &hidden).await {
                Err(ProviderError::Unsupported(_)) => Ok(true),
                answer => answer.map(|_| false),
            }
        };
        let adjustment = match error {
            ProviderError::Unsupported(_) => match find_culprit(&tools, trial).await? {
                Culprit::One(tool) => Adjustment::WithoutTool(tool),
                Culprit::Unknown => Adjustment::FewerTools,
                Culprit::Elsewhere => return Err(error),
            },
            _ => return Err(error),
        };
        if !writer.adjust(adjustment, conversation) {
            return Err(error);
        }
    }
}

async fn send(
    writer: &RequestWriter<'_>,
    conversation: &[ModelMessage],
    hidden_tools: &[&str],
) -> Result<ModelAnswer, ProviderError> {
    let observer = AnswerObserver { on_allowances: &|_| {}, on_frame: &|_| {} };
    let body = writer.body(conversation, hidden_tools);
    let mut retries = Retries::of(writer.endpoint.model);
    loop {
        match writer.endpoint.ask(body.clone(), &observer, pending::<()>()).await.0 {
            Ok(answer) => return request::unless_cut(&writer.endpoint, body.len(), answer).await,
            Err(ProviderError::Retryable { why, delay }) => match retries.next_delay(delay) {
                Ok(pause) => tokio::time::sleep(pause).await,
                Err(_) => return Err(ProviderError::Retryable { why, delay }),
            },
            Err(error) => return Err(error),
        }
    }
}
