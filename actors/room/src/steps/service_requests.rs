//! Steps that go to a search provider or an image model. Like a model's step, each runs as a root of the runtime.

use std::time::Duration;

use wardroom_schema::{
    Text,
    room::{Act, Sender, Service, Source, Step},
};

use super::{
    model::{StepRef, running_job},
    output::{self, StepOutput},
};
use crate::{
    results::{
        pictures::{self, Picture},
        search::SearchResults,
    },
    state::work_state::SearchProgress,
    transaction::{RoomTransaction, costs::ServiceCost},
};

pub struct ServiceRequest {
    /// The query, or the picture's prompt.
    pub text: Text,
    pub time_left: Duration,
}

/// Counts a request, and returns what to send. `None` means that nothing should be sent.
pub fn begin_service_request(tx: &mut RoomTransaction, step: StepRef) -> Option<ServiceRequest> {
    let service = if step.step == Step::SearchWeb { Service::Search } else { Service::Image };
    let (job, vendor) = running_job(tx, step.call).zip(tx.policy.rooms.vendor(service))?;
    let work = tx.work();
    let task = &work.tasks[&work.holder_and_need(job).1];
    let text = match &task.search {
        SearchProgress::Running { query, .. } => query.clone(),
        SearchProgress::NotStarted | SearchProgress::Finished(_) => pictures::prompt(work, &task.need),
    };
    let time_left = work.calls.deadlines[&job].since(tx.now());
    tx.emit_public(Sender::Host, Act::Consult { vendor, service: Some(service), seat: None });
    Some(ServiceRequest { text, time_left })
}

pub fn finish_search(
    tx: &mut RoomTransaction,
    step: StepRef,
    searched: Result<SearchResults, String>,
    cost: ServiceCost,
) {
    finish_request(tx, step, StepOutput::Found(searched), Source::Rules, cost);
}

pub fn finish_drawing(tx: &mut RoomTransaction, step: StepRef, picture: Result<Picture, String>, cost: ServiceCost) {
    finish_request(tx, step, StepOutput::Drawn(picture), Source::Model, cost);
}

/// The cost is recorded even if the output is no longer wanted.
fn finish_request(tx: &mut RoomTransaction, step: StepRef, output: StepOutput, source: Source, cost: ServiceCost) {
    tx.record_cost(Some(step.call), cost);
    if let Some(job) = running_job(tx, step.call) {
        output::finish(tx, job, output, source);
    }
}
