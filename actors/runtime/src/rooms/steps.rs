//! `RoomSteps`: how the engine that takes a room's step asks what to send, and hands the answer back.

use std::sync::Arc;

use wardroom_core::Result;
use wardroom_room::{
    RoomTransaction, ServiceCost,
    results::{Picture, SearchResults},
    steps::{self, ServiceRequest, StepPrompt, StepRef, StepReply, StepReplyOutcome},
};
use wardroom_schema::Text;

use super::service::Rooms;
use crate::metrics::METRICS;

#[derive(Clone)]
pub struct RoomSteps {
    pub(crate) rooms: Arc<Rooms>,
}

impl RoomSteps {
    /// Counts one request to `vendor` before it is made, and returns its prompt. `None` means make no request.
    pub async fn begin_model_request(&self, step: StepRef, vendor: Text) -> Result<Option<StepPrompt>> {
        self.begin_request(step, move |tx| steps::begin_model_request(tx, step, vendor)).await
    }

    /// Records a request's cost, and publishes its answer if that is valid and still wanted.
    pub async fn receive_model_reply(&self, step: StepRef, reply: StepReply) -> Result<StepReplyOutcome> {
        self.rooms.transact(step.room, move |tx| Ok(steps::receive_model_reply(tx, step, reply))).await
    }

    /// Finishes a step by rules at once, instead of at its deadline.
    pub async fn fall_back_to_rules(&self, step: StepRef) -> Result<()> {
        let finished = self.rooms.transact(step.room, move |tx| {
            steps::fall_back_to_rules(tx, step);
            Ok(())
        });
        finished.await
    }

    /// Counts a request before it is sent, and returns what to send. `None` means that nothing should be sent.
    pub async fn begin_service_request(&self, step: StepRef) -> Result<Option<ServiceRequest>> {
        self.begin_request(step, move |tx| steps::begin_service_request(tx, step)).await
    }

    /// Runs `begin`, unless the room's opener has reached their spending limit. The rules then take the step.
    async fn begin_request<T: Send + 'static>(
        &self,
        step: StepRef,
        begin: impl FnOnce(&mut RoomTransaction) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let context = self.rooms.context.clone();
        let begun = self.rooms.transact_reading(step.room, move |tx| {
            if context.over_budget(&tx.opener, 0.0)?.is_none() {
                return Ok(begin(tx));
            }
            steps::fall_back_to_rules(tx, step);
            Ok(None)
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
        METRICS.record_cost(&cost);
        let context = self.rooms.context.clone();
        let finished = self.rooms.transact(step.room, move |tx| {
            tx.write(context.charge_service(&tx.opener, &cost));
            steps::finish_search(tx, step, searched, cost);
            Ok(())
        });
        finished.await
    }

    pub async fn finish_drawing(
        &self,
        step: StepRef,
        picture: Result<Picture, String>,
        cost: ServiceCost,
    ) -> Result<()> {
        METRICS.record_cost(&cost);
        let context = self.rooms.context.clone();
        let finished = self.rooms.transact(step.room, move |tx| {
            tx.write(context.charge_service(&tx.opener, &cost));
            steps::finish_drawing(tx, step, picture, cost);
            Ok(())
        });
        finished.await
    }
}
