//! Exports OpenTelemetry traces. A thread of its own reads committed events from a stored cursor, sends the spans that they
//! end, and only then moves the cursor. So a span arrives at least once, and no commit waits for a collector.

mod collector;
mod content;
mod otlp;
mod settings;
mod spans;

use std::{sync::Arc, time::Duration};

use actix::Arbiter;
use collector::{Collector, ExportFailure, encode_request};
use futures_util::FutureExt;
use otlp::Span;
use prost::Message;
pub use settings::{TraceSettings, TraceSettingsError};
use spans::{EndedSpan, is_sampled, spans_ended_by};
use tokio::sync::watch;
use wardroom_runtime::{RuntimeContext, traces::TraceCursor};

use crate::turn::EngineSettings;

/// A request ends with the span that takes it past this size.
const REQUEST_BYTES: usize = 1 << 20;
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(30);
/// How long a server that stops waits for its last spans to be taken. The next one sends any that were not.
const FINISH_TIMEOUT: Duration = Duration::from_millis(500);

/// A handle on the exporting thread.
pub struct TraceExporter {
    stopping: watch::Sender<bool>,
}

impl TraceExporter {
    /// Sends what is left, unless the collector is failing or slow.
    pub async fn finish(self) {
        self.stopping.send_replace(true);
        tokio::time::timeout(FINISH_TIMEOUT, self.stopping.closed()).await.ok();
    }
}

/// Starts exporting if the environment asks for it. Call once the server has booted.
pub fn start(context: RuntimeContext, engines: watch::Receiver<Arc<EngineSettings>>) -> Option<TraceExporter> {
    // A mistake is reported with the environment's other problems. It keeps the cursor, so correcting it loses nothing.
    let Some(settings) = TraceSettings::from_environment().ok()? else {
        TraceCursor::forget(&context);
        return None;
    };
    let collector = Collector::new(&settings).inspect_err(|why| tracing::error!("no traces are sent: {why}")).ok()?;
    let origin = settings.url.origin().ascii_serialization();
    tracing::info!(collector = origin, content = settings.captures_content, "sending traces");
    let (stopping, is_stopping) = watch::channel(false);
    let cursor = TraceCursor::start(context.clone());
    let task = ExportTask { context, engines, settings, collector, cursor, is_stopping, last_warning: None };
    Arbiter::new().spawn(task.run().map(drop));
    Some(TraceExporter { stopping })
}

struct ExportTask {
    context: RuntimeContext,
    engines: watch::Receiver<Arc<EngineSettings>>,
    settings: TraceSettings,
    collector: Collector,
    cursor: TraceCursor,
    is_stopping: watch::Receiver<bool>,
    last_warning: Option<String>,
}

/// The server is stopping, so nothing is tried again.
struct Stopping;

impl ExportTask {
    async fn run(mut self) -> Result<(), Stopping> {
        loop {
            let paused = self.pause(self.settings.interval).await;
            while self.export_page().await? {}
            paused?;
        }
    }

    async fn pause(&mut self, length: Duration) -> Result<(), Stopping> {
        let stopping = tokio::time::timeout(length, self.is_stopping.wait_for(|is_stopping| *is_stopping)).await;
        if stopping.is_ok() { Err(Stopping) } else { Ok(()) }
    }

    /// Returns whether more events may be waiting.
    async fn export_page(&mut self) -> Result<bool, Stopping> {
        let engines = self.engines.borrow().clone();
        let mut spans = Vec::new();
        let page = self.cursor.read_page(|event| {
            if is_sampled(event.tree.id, self.settings.sample_ratio) {
                spans.extend(spans_ended_by(&event, &engines, self.settings.captures_content));
            }
        });
        let page = page.inspect_err(|fault| self.warn(format!("spans wait, since the log cannot be read: {fault}")));
        let Ok(Some(end)) = page else { return Ok(false) };
        self.send_all(spans).await?;
        while let Err(fault) = self.cursor.move_past(&end).await {
            self.warn(format!("spans wait, since their cursor cannot be stored: {fault}"));
            self.pause(self.settings.interval).await?;
        }
        Ok(end.is_full)
    }

    /// Content is read for one request at a time, which bounds the memory that it takes.
    async fn send_all(&mut self, spans: Vec<EndedSpan>) -> Result<(), Stopping> {
        let mut spans = spans.into_iter().peekable();
        while spans.peek().is_some() {
            let mut batch = Vec::new();
            let mut size = 0;
            while let Some(EndedSpan { mut span, content }) = spans.next_if(|_| size < REQUEST_BYTES) {
                if let Some(content) = content {
                    // A span is worth sending without content that is damaged or was deleted.
                    content.add_to(&mut span, self.context.store().bodies()).ok();
                }
                size += span.encoded_len();
                batch.push(span);
            }
            self.send(batch).await?;
        }
        Ok(())
    }

    /// Tries until the collector takes the spans or refuses them.
    async fn send(&mut self, spans: Vec<Span>) -> Result<(), Stopping> {
        let request = encode_request(&self.settings, spans);
        let mut delay = INITIAL_RETRY_DELAY;
        loop {
            match self.collector.post(request.clone()).await {
                Ok(()) => {
                    if self.last_warning.take().is_some() {
                        tracing::info!("the collector takes spans again");
                    }
                    return Ok(());
                }
                Err(ExportFailure::Refused { why }) => {
                    self.warn(format!("spans are dropped: {why}"));
                    return Ok(());
                }
                Err(ExportFailure::Retryable { why, retry_after }) => {
                    self.warn(format!("spans wait, and will be sent again: {why}"));
                    self.pause(delay.max(retry_after).min(MAX_RETRY_DELAY)).await?;
                    delay = (delay * 2).min(MAX_RETRY_DELAY);
                }
            }
        }
    }

    /// Logs a problem once for as long as it lasts.
    fn warn(&mut self, warning: String) {
        if self.last_warning.as_ref() != Some(&warning) {
            tracing::warn!("{warning}");
            self.last_warning = Some(warning);
        }
    }
}
