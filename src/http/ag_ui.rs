//! The handlers of AG-UI's runs.

use wardroom_core::{Fault, Result};
use wardroom_runtime::{
    RuntimeContext,
    feed::{ChatClient, ChatRun, Chats},
};
use wardroom_schema::{BotId, Refusal, chain::Digest, runtime::Stopped};

use super::{
    bearer::bearer,
    call::ApiCall,
    run_input::{self, RunAgentInput},
    sse::{self, EventStream},
};

type RunCall = ApiCall<BotId, RunAgentInput>;

/// A run answers interrupts, or gives the results of the page's tools, or else sends its newest user message.
pub async fn run(chats: &Chats, context: &RuntimeContext, mut call: RunCall) -> Result<EventStream<ChatRun>> {
    let client = client_of(context, &mut call)?;
    let ApiCall { caller, path: bot, mut input, request, idempotency_key } = call;
    chats.take_tool_results(&client, &input.messages.earlier_tool_results).await?;
    let answered_call = chats.take_tool_results(&client, &input.messages.tool_results).await?;
    let chat = match (input.resume.as_deref(), answered_call) {
        (Some([first, rest @ ..]), _) => chats.resume(client, first, rest).await?,
        (_, Some(card)) => chats.follow_after_call(client, &card).await?,
        (Some([]) | None, None) => {
            let message = input.take_message()?.ok_or_else(|| {
                Refusal::invalid("a run needs a message whose role is user, or a resume; /connect restores a chat")
            })?;
            let idempotency_key = if idempotency_key.is_keyed() {
                idempotency_key
            } else {
                let (route, key) = run_key(&bot, &client.run.thread_id, &client.run.run_id);
                let (bearer, fingerprint) = (bearer(&request).ok_or(Fault::Bug)?, run_input::fingerprint(&message));
                context.idempotency_keys().keyed_by_holder(&caller, bearer, &route, &key, fingerprint).await?
            };
            chats.say(client, message, idempotency_key).await?
        }
    };
    Ok(EventStream { run: Some(chat.started()), frames: chat })
}

pub async fn connect(chats: &Chats, context: &RuntimeContext, mut call: RunCall) -> Result<EventStream<ChatRun>> {
    let chat = chats.connect(client_of(context, &mut call)?)?;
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
    ApiCall { caller, path: bot, input, request, .. }: &mut RunCall,
) -> Result<ChatClient> {
    let run = sse::run_ids(context.world(), input.thread_id.clone(), input.run_id.take().filter(|id| !id.is_empty()))?;
    Ok(ChatClient {
        caller: caller.clone(),
        bot: bot.clone(),
        run,
        messages: input.messages.take_known(),
        // CopilotKit's chat shows no interrupt unless a page draws it, and sends nothing until it is answered.
        asks_in_text: request.path().starts_with("/v1/copilotkit/"),
        waits_for_staff: input.forwarded("wait_for_staff")?.unwrap_or(true),
    })
}
