//! Reading AG-UI's `RunAgentInput`, as a message or as the answers to interrupts.

use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;
use wardroom_core::{Fault, Result};
use wardroom_runtime::{
    RuntimeContext,
    feed::{ChatRun, Resumed},
    trees::Trees,
};
use wardroom_schema::{BotId, Refusal, Text, chain::Digest};

use super::{
    bearer::bearer,
    call::ApiCall,
    sse::{self, EventStream},
};

/// The client's tools, context and state are ignored: a bot's come from the configuration and from its thread.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunAgentInput {
    /// Any string of up to 1,024 bytes. It names one thread for each person and bot.
    thread_id: String,
    /// A repeat follows the same work, and starts none.
    run_id: Option<String>,
    /// The newest from the user is sent to the bot, unless this run resumes.
    #[serde(default)]
    messages: Vec<ChatMessage>,
    resume: Option<Vec<Resumed>>,
}

#[derive(Deserialize, ToSchema)]
struct ChatMessage {
    id: Option<String>,
    role: String,
    /// A string, or a list of text parts.
    #[serde(default)]
    content: Value,
}

pub async fn run(
    trees: &Trees,
    context: &RuntimeContext,
    ApiCall { caller, path: bot, input, request, idempotency_key }: ApiCall<BotId, RunAgentInput>,
) -> Result<EventStream<ChatRun>> {
    let RunAgentInput { thread_id, run_id, messages, resume } = input;
    let run = sse::run_ids(context.world(), thread_id, run_id.filter(|id| !id.is_empty()))?;
    let mut chat = match resume.as_deref() {
        Some([first, rest @ ..]) => ChatRun::resume(trees, caller, &bot, run, first, rest).await?,
        Some([]) | None => {
            let text = latest_user_text(&messages)?;
            let idempotency_key = if idempotency_key.is_keyed() {
                idempotency_key
            } else {
                // A client's ids may be longer than a key, and it may number each thread's runs from 1.
                let key = Digest::of_parts(&[&run.thread_id, &run.run_id]).to_string();
                let bearer = bearer(&request).ok_or(Fault::Bug)?;
                context
                    .idempotency_keys()
                    .keyed_by_holder(&caller, bearer, request.path(), &key, Digest::of(&*text))
                    .await?
            };
            ChatRun::say(trees, caller, &bot, run, text, idempotency_key).await?
        }
    };
    chat.skip_messages(messages.into_iter().filter_map(|message| message.id));
    Ok(EventStream { run: Some(chat.started()), frames: chat })
}

fn latest_user_text(messages: &[ChatMessage]) -> Result<Text, Refusal> {
    let newest = messages.iter().rfind(|message| message.role == "user");
    match &newest.ok_or_else(|| Refusal::invalid("a run needs a message whose role is user, or a resume"))?.content {
        Value::String(words) => Ok(words.as_str().into()),
        Value::Array(parts) => Ok(parts.iter().map(part_text).collect::<Result<Vec<_>, _>>()?.join("\n").into()),
        _ => Err(Refusal::invalid("a user message's content is a string, or a list of text parts")),
    }
}

/// A picture is refused and not dropped, or the bot would answer about something that it never saw.
fn part_text(part: &Value) -> Result<&str, Refusal> {
    let words = if part["type"] == "text" { part["text"].as_str() } else { None };
    words.ok_or(Refusal::Unsupported { what: "attachments in a message", instead: "send only text parts" })
}
