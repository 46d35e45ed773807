//! One AG-UI run: a message, or the answers to interrupts.

use wardroom_core::{Fault, Result};
use wardroom_runtime::{RuntimeContext, feed::ChatRun, trees::Trees};
use wardroom_schema::{BotId, Refusal, chain::Digest};

use super::{
    bearer::bearer,
    call::ApiCall,
    run_input::{self, RunAgentInput},
    sse::{self, EventStream},
};

pub async fn run(
    trees: &Trees,
    context: &RuntimeContext,
    ApiCall { caller, path: bot, mut input, request, idempotency_key }: ApiCall<BotId, RunAgentInput>,
) -> Result<EventStream<ChatRun>> {
    let run = sse::run_ids(context.world(), input.thread_id.clone(), input.run_id.take().filter(|id| !id.is_empty()))?;
    let mut chat = match input.resume.as_deref() {
        Some([first, rest @ ..]) => ChatRun::resume(trees, caller, &bot, run, first, rest).await?,
        Some([]) | None => {
            let message = input.take_message()?;
            let message =
                message.ok_or_else(|| Refusal::invalid("a run needs a message whose role is user, or a resume"))?;
            let idempotency_key = if idempotency_key.is_keyed() {
                idempotency_key
            } else {
                // A client's ids may be longer than a key, and it may number each thread's runs from 1.
                let key = Digest::of_parts(&[&run.thread_id, &run.run_id]).to_string();
                let bearer = bearer(&request).ok_or(Fault::Bug)?;
                context
                    .idempotency_keys()
                    .keyed_by_holder(&caller, bearer, request.path(), &key, run_input::fingerprint(&message))
                    .await?
            };
            ChatRun::say(trees, caller, &bot, run, message, idempotency_key).await?
        }
    };
    chat.skip_messages(input.messages.ids);
    Ok(EventStream { run: Some(chat.started()), frames: chat })
}
