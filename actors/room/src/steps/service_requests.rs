//! Steps that go to a search provider or an image model. Like a model's step, each runs as a root of the runtime.

use std::time::Duration;

use wardroom_core::Result;
use wardroom_schema::{
    Text,
    room::{Act, Sender, Service, Source, Step},
};

use super::{
    Picture, Rooms, SearchResults,
    clerk::RoomTransaction,
    jobs,
    model::{StepRef, running_job},
    output::StepOutput,
    pictures,
    search::SearchProgress,
};
use crate::metrics::METRICS;

/// An amount, and its currency.
pub type ServiceCost = Option<(f64, Text)>;

pub struct ServiceRequest {
    /// The query, or the picture's prompt.
    pub text: Text,
    pub time_left: Duration,
}

impl RoomTransaction<'_, '_> {
    pub fn record_cost(&mut self, cause: Option<wardroom_schema::EventId>, cost: ServiceCost) {
        if let Some((amount, currency)) = cost.filter(|_| self.work().ended.is_none()) {
            self.emit_reply(Sender::Host, cause, Act::Meter { millionths: (amount * 1e6).round() as u64, currency });
        }
    }
}

impl Rooms {
    /// Counts a request before it is sent, and returns what to send. `None` means that nothing should be sent.
    pub async fn begin_service_request(&self, step: StepRef) -> Result<Option<ServiceRequest>> {
        let begun = self.transact(step.room, move |tx| {
            let service = if step.step == Step::SearchWeb { Service::Search } else { Service::Image };
            let Some((job, vendor)) = running_job(tx, step.call).zip(tx.policy.rooms.vendor(service)) else {
                return Ok(None);
            };
            let work = tx.work();
            let task = &work.tasks[&work.holder_and_need(job).1];
            let words = match &task.search {
                SearchProgress::Running { query, .. } => query.clone(),
                SearchProgress::NotStarted | SearchProgress::Finished(_) => pictures::prompt(work, &task.need),
            };
            let time_left = work.calls.deadlines[&job].since(tx.now());
            tx.emit_public(Sender::Host, Act::Consult { vendor, service: Some(service), seat: None });
            Ok(Some(ServiceRequest { text: words, time_left }))
        });
        begun.await
    }

    /// Finishes a search step. Every member may read an error's text, here and in `finish_drawing`.
    pub async fn finish_search(
        &self,
        step: StepRef,
        searched: Result<SearchResults, String>,
        cost: ServiceCost,
    ) -> Result<()> {
        self.finish_service_request(step, StepOutput::Found(searched), Source::Rules, cost).await
    }

    pub async fn finish_drawing(
        &self,
        step: StepRef,
        picture: Result<Picture, String>,
        cost: ServiceCost,
    ) -> Result<()> {
        self.finish_service_request(step, StepOutput::Drawn(picture), Source::Model, cost).await
    }

    async fn finish_service_request(
        &self,
        step: StepRef,
        output: StepOutput,
        source: Source,
        cost: ServiceCost,
    ) -> Result<()> {
        METRICS.record_cost(&cost);
        let brought = self.transact(step.room, move |tx| {
            tx.record_cost(Some(step.call), cost);
            if let Some(job) = running_job(tx, step.call) {
                jobs::finish(tx, job, output, source);
            }
            Ok(())
        });
        brought.await
    }
}
