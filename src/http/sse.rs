//! AG-UI events as a response.

use actix_web::{HttpResponse, http::header};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::json;
use wardroom_core::{Result, world::World};
use wardroom_runtime::{
    LongTexts, feed,
    feed::{AgUiRun, ChatRun, FeedConnection, TreeFeed},
    metrics::METRICS,
};
use wardroom_schema::{Refusal, room::RoomState};

use super::{
    content::{Content, Schemas},
    handler::IntoResponse,
    problem::Problem,
};

const MEDIA_TYPE: &str = "text/event-stream";
/// A run's ids are held in memory for as long as its stream is open.
const MAX_ID_BYTES: usize = 1024;

/// Where a stream's events come from.
pub trait FrameSource: 'static {
    /// What the events are, for `/openapi.json`.
    fn describe(schemas: &mut Schemas) -> &'static str;

    /// The next frames or a part of one, or `None` at the end of the stream.
    async fn next_frame(&mut self) -> Result<Option<Bytes>>;
}

impl FrameSource for FeedConnection {
    fn describe(schemas: &mut Schemas) -> &'static str {
        schemas.json::<RoomState>();
        "AG-UI events: a STATE_SNAPSHOT of a RoomState, and then a STATE_DELTA for each change"
    }

    async fn next_frame(&mut self) -> Result<Option<Bytes>> {
        if self.is_finished() { Ok(None) } else { self.next().await.map(Some) }
    }
}

impl FrameSource for TreeFeed {
    fn describe(_: &mut Schemas) -> &'static str {
        "AG-UI events: a STATE_SNAPSHOT of a TreeView, and then a STATE_DELTA for each change and a text message for each reply that is being written"
    }

    async fn next_frame(&mut self) -> Result<Option<Bytes>> {
        self.next().await
    }
}

impl FrameSource for ChatRun {
    fn describe(_: &mut Schemas) -> &'static str {
        "One AG-UI run: the bot's words as text messages, its tool calls, and its teammates as subagents"
    }

    async fn next_frame(&mut self) -> Result<Option<Bytes>> {
        self.next().await
    }
}

/// A run's ids. A client that names no run gets a fresh one.
pub fn run_ids(world: &World, thread_id: String, run_id: Option<String>) -> Result<AgUiRun, Refusal> {
    let run_id = run_id.unwrap_or_else(|| world.id().to_string());
    if thread_id.len().max(run_id.len()) > MAX_ID_BYTES {
        return Err(Refusal::TooLarge { what: "a threadId or runId", limit: MAX_ID_BYTES });
    }
    Ok(AgUiRun { thread_id, run_id })
}

/// Counts a stream among the open ones for as long as it lasts.
struct OpenFeedGuard;

impl OpenFeedGuard {
    fn new() -> Self {
        METRICS.feeds.inc();
        Self
    }
}

impl Drop for OpenFeedGuard {
    fn drop(&mut self) {
        METRICS.feeds.dec();
    }
}

pub struct EventStream<F> {
    pub frames: F,
    /// The `RUN_STARTED` of a stream that is framed as a run.
    pub run: Option<Bytes>,
}

impl<F: FrameSource> IntoResponse for EventStream<F> {
    const IS_FEED: bool = true;

    fn content(schemas: &mut Schemas) -> Content {
        // OpenAPI 3.1 cannot describe a sequence, so tools read this as the schema of each event.
        let schema = json!({
            "type": "object",
            "description": F::describe(schemas),
            "required": ["data"],
            "properties": { "data": { "type": "string" }, "id": { "type": "string" } },
        });
        Content { media_type: MEDIA_TYPE, schema }
    }

    fn respond(self, _: &LongTexts) -> HttpResponse {
        let is_run = self.run.is_some();
        let start = (self.frames, OpenFeedGuard::new(), true);
        let frames = stream::unfold(Some(start), move |state| async move {
            let (mut frames, open, is_between_frames) = state?;
            match frames.next_frame().await {
                Ok(bytes) => bytes.map(|bytes| (Ok(bytes.clone()), Some((frames, open, bytes.ends_with(b"\n\n"))))),
                // No event can follow half a frame, so the connection is broken off.
                Err(fault) if !is_between_frames => Some((Err(fault), None)),
                // The stock client takes a stream that just ends for a run that succeeded.
                Err(fault) => is_run.then(|| {
                    let Problem { code, detail, .. } = fault.into();
                    (Ok(feed::run_error(code, &detail)), None)
                }),
            }
        });
        HttpResponse::Ok()
            .content_type(MEDIA_TYPE)
            .insert_header((header::CACHE_CONTROL, "no-cache, no-store, no-transform"))
            // Otherwise nginx holds events back until its buffer fills.
            .insert_header(("x-accel-buffering", "no"))
            .streaming(stream::iter(self.run.map(Ok)).chain(frames))
    }
}
