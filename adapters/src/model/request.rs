//! A request to a model on behalf of a turn.

use wardroom_schema::runtime::Usage;

use crate::{
    providers::{AnswerObserver, Endpoint, ModelAnswer, ModelRequest, ProviderError},
    turn::EngineTurn,
};

/// One attempt, whose stream keeps the turn from stalling and whose rate limits reach the runtime.
pub async fn send(
    running: &EngineTurn,
    endpoint: &Endpoint<'_>,
    request: &ModelRequest<'_>,
    abandon: impl Future,
) -> (Result<ModelAnswer, ProviderError>, Option<Usage>) {
    let observer = AnswerObserver {
        on_allowances: &|allowances| running.context.tools.note_allowances(endpoint.name, allowances),
        on_frame: &|| running.mark_active(),
    };
    endpoint.ask(request, &observer, abandon).await
}
