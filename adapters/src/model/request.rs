//! A request to a model on behalf of a turn.

use wardroom_schema::runtime::Usage;

use crate::{
    providers::{Answer, Endpoint, Failure, Progress, Request},
    turn::Running,
};

/// One attempt, whose stream keeps the turn from stalling and whose rate limits reach the runtime.
pub async fn send(
    running: &Running,
    endpoint: &Endpoint<'_>,
    request: &Request<'_>,
    abandon: impl Future,
) -> (Result<Answer, Failure>, Option<Usage>) {
    let progress = Progress {
        on_allowances: &|allowances| running.runtime().note_allowances(endpoint.name, allowances),
        on_frame: &|| running.active(),
    };
    endpoint.ask(request, &progress, abandon).await
}
