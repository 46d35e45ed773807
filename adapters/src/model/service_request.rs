//! Runs a room's web search or picture request as a turn. The turn's record holds only fixed messages.

use wardroom_core::{Fault, Result};
use wardroom_room::steps::{ServiceRequest, StepRef};
use wardroom_schema::{
    room::Step,
    runtime::{End, Ending},
};

use crate::{services::PricedResult, timeout::timeout, turn::EngineTurn};

/// If the request times out, the room has already gone on without it.
pub async fn run(EngineTurn { context, settings, .. }: &EngineTurn, step: StepRef) -> Result<End> {
    let steps = &context.room_steps;
    let Some(ServiceRequest { text: words, time_left }) = steps.begin_service_request(step).await? else {
        return Ok(End::new(Ending::Completed, "The room had gone on without it."));
    };
    let rooms = &settings.policy.rooms;
    let done = async {
        Ok::<_, Fault>(match (step.step, &rooms.search, &rooms.image) {
            (Step::SearchWeb, Some(search), _) => {
                let PricedResult { value, cost } = context.service_clients.search(search, &words).await;
                let failure = value.as_ref().err().cloned();
                steps.finish_search(step, value, cost).await.map(|()| failure)?
            }
            (Step::DrawPicture, _, Some(name)) => {
                let PricedResult { value, cost } = context.service_clients.draw(&settings.models[name], &words).await;
                let failure = value.as_ref().err().cloned();
                steps.finish_drawing(step, value, cost).await.map(|()| failure)?
            }
            _ => steps.fall_back_to_rules(step).await.map(|()| Some("the configuration has changed".into()))?,
        })
    };
    Ok(match timeout(time_left, done).await.unwrap_or(Ok(Some("the service did not answer in time".into())))? {
        None => End::new(Ending::Completed, "The room took what came back."),
        Some(why) => End::new(Ending::Failed, format!("The room went on without it: {why}.")),
    })
}
