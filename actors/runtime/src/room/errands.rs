//! Steps that go to a search provider or an image model. Like a model's step, each runs as a root of the runtime.

use std::time::Duration;

use wardroom_core::Result;
use wardroom_schema::{
    Text,
    room::{Act, Sender, Service, Source, Step},
};

use super::{
    Picture, Rooms, Searched,
    clerk::Clerk,
    jobs,
    model::{StepRef, running},
    output::Output,
    pictures,
    search::Research,
};
use crate::metrics::METRICS;

/// An amount, and its currency.
pub type Cost = Option<(f64, Text)>;

pub struct Errand {
    /// The query, or the picture's prompt.
    pub words: Text,
    pub time_left: Duration,
}

impl Clerk<'_, '_> {
    pub fn pay(&mut self, cause: Option<wardroom_schema::EventId>, cost: Cost) {
        if let Some((amount, currency)) = cost.filter(|_| self.table().ended.is_none()) {
            self.reply(Sender::Host, cause, Act::Meter { millionths: (amount * 1e6).round() as u64, currency });
        }
    }
}

impl Rooms {
    /// Counts a request before it is sent, and returns what to send. `None` means that nothing should be sent.
    pub async fn errand(&self, step: StepRef) -> Result<Option<Errand>> {
        let begun = self.act(step.room, move |clerk| {
            let service = if step.step == Step::SearchWeb { Service::Search } else { Service::Image };
            let Some((job, vendor)) = running(clerk, step.call).zip(clerk.policy.rooms.vendor(service)) else {
                return Ok(None);
            };
            let table = clerk.table();
            let task = &table.tasks[&table.maker(job).1];
            let words = match &task.research {
                Research::Asked { query, .. } => query.clone(),
                Research::Unasked | Research::Over(_) => pictures::prompt(table, &task.need),
            };
            let time_left = table.calls.deadlines[&job].since(clerk.now());
            clerk.tell(Sender::Host, Act::Consult { vendor, service: Some(service), seat: None });
            Ok(Some(Errand { words, time_left }))
        });
        begun.await
    }

    /// Finishes a search step. Every member may read an error's text, here and in `finish_drawing`.
    pub async fn found(&self, step: StepRef, searched: Result<Searched, String>, cost: Cost) -> Result<()> {
        self.bring(step, Output::Found(searched), Source::Rules, cost).await
    }

    pub async fn drawn(&self, step: StepRef, picture: Result<Picture, String>, cost: Cost) -> Result<()> {
        self.bring(step, Output::Drawn(picture), Source::Model, cost).await
    }

    async fn bring(&self, step: StepRef, output: Output, source: Source, cost: Cost) -> Result<()> {
        METRICS.paid(&cost);
        let brought = self.act(step.room, move |clerk| {
            clerk.pay(Some(step.call), cost);
            if let Some(job) = running(clerk, step.call) {
                jobs::finish(clerk, job, output, source);
            }
            Ok(())
        });
        brought.await
    }
}
