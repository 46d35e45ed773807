//! Reading AG-UI's `RunAgentInput`, as a message or as the answers to interrupts.

use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;
use wardroom_core::{Fault, Result};
use wardroom_runtime::{
    RuntimeContext,
    feed::{ChatClient, ChatRun, Chats, ClientMessages, Resumed, TextPrint},
};
use wardroom_schema::{BotId, Refusal, Text, chain::Digest, runtime::Stopped};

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
    chats: &Chats,
    context: &RuntimeContext,
    call: ApiCall<BotId, RunAgentInput>,
) -> Result<EventStream<ChatRun>> {
    let client = client_of(context, &call)?;
    let ApiCall { caller, path: bot, input, request, idempotency_key } = call;
    let chat = match input.resume.as_deref() {
        Some([first, rest @ ..]) => chats.resume(client, first, rest).await?,
        Some([]) | None => {
            let text = latest_user_text(&input.messages)?;
            let idempotency_key = if idempotency_key.is_keyed() {
                idempotency_key
            } else {
                let (route, key) = run_key(&bot, &client.run.thread_id, &client.run.run_id);
                let bearer = bearer(&request).ok_or(Fault::Bug)?;
                context.idempotency_keys().keyed_by_holder(&caller, bearer, &route, &key, Digest::of(&*text)).await?
            };
            chats.say(client, text, idempotency_key).await?
        }
    };
    Ok(EventStream { run: Some(chat.started()), frames: chat })
}

pub async fn connect(
    chats: &Chats,
    context: &RuntimeContext,
    call: ApiCall<BotId, RunAgentInput>,
) -> Result<EventStream<ChatRun>> {
    let chat = chats.connect(client_of(context, &call)?).await?;
    Ok(EventStream { run: Some(chat.started()), frames: chat })
}

pub async fn stop<P, I>(
    chats: &Chats,
    context: &RuntimeContext,
    call: &ApiCall<P, I>,
    bot: &BotId,
    thread_id: &str,
    run_id: Option<&str>,
) -> Result<Stopped> {
    let bearer = bearer(&call.request).ok_or(Fault::Bug)?;
    let stored = run_id.map(|run_id| {
        let (route, key) = run_key(bot, thread_id, run_id);
        context.idempotency_keys().read_by_holder(&call.caller, bearer, &route, &key)
    });
    chats.stop(&call.caller, bot, thread_id, stored.transpose()?).await
}

/// The route and key under which a run's message is known, whichever address it came to. A client's ids may be longer
/// than a key, and it may number each thread's runs from 1.
fn run_key(bot: &BotId, thread_id: &str, run_id: &str) -> (String, String) {
    (format!("/v1/agents/{bot}"), Digest::of_parts(&[thread_id, run_id]).to_string())
}

fn client_of(
    context: &RuntimeContext,
    ApiCall { caller, path: bot, input, .. }: &ApiCall<BotId, RunAgentInput>,
) -> Result<ChatClient> {
    let run = sse::run_ids(context.world(), input.thread_id.clone(), input.run_id.clone().filter(|id| !id.is_empty()))?;
    let latest = input.messages.iter().filter_map(|message| {
        let words = message.content.as_str().filter(|_| message.role == "assistant");
        Some((message.id.clone()?, words.map(TextPrint::of)))
    });
    Ok(ChatClient {
        caller: caller.clone(),
        bot: bot.clone(),
        run,
        messages: ClientMessages::new(input.messages.len(), latest),
    })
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
