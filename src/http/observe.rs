//! Each request's id, its line in the log, and its place in the metrics.

use std::time::Instant;

use actix_web::{
    HttpRequest, HttpResponse,
    http::{
        StatusCode,
        header::{HeaderName, HeaderValue},
    },
};
use tracing::Instrument;
use wardroom_core::world::World;
use wardroom_runtime::metrics::METRICS;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_REQUEST_ID_BYTES: usize = 64;

/// The request id from a proxy or a client, if it is well formed, or else a fresh one.
fn id_of(request: &HttpRequest, world: &World) -> String {
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok());
    let is_plain = |id: &&str| {
        (1..=MAX_REQUEST_ID_BYTES).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    given.filter(is_plain).map_or_else(|| world.id().to_string(), Into::into)
}

/// `route` is the path as the table has it, since the request's own path and query may hold a name or a ticket.
pub async fn observed(
    request: &HttpRequest,
    world: &World,
    route: &'static str,
    answer: impl Future<Output = HttpResponse>,
) -> HttpResponse {
    let id = id_of(request, world);
    let began = Instant::now();
    // A span at this level is there for whichever of its lines the filter lets through.
    let span = tracing::error_span!("request", request_id = %id, method = %request.method(), route);
    let mut response = answer.instrument(span.clone()).await;
    let status = response.status();
    let ms = began.elapsed().as_millis() as u64;
    METRICS.responses.with_label_values(&[status.as_str()]).inc();
    span.in_scope(|| match status {
        StatusCode::INTERNAL_SERVER_ERROR => tracing::error!(status = status.as_u16(), ms, "failed"),
        _ => tracing::debug!(status = status.as_u16(), ms, "answered"),
    });
    if let Ok(id) = HeaderValue::try_from(id) {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    response
}
