//! Routes for a room's members that are not people: bots, outside agents and devices.

use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;
use wardroom_core::{Fault, Result};
use wardroom_runtime::room::Viewer;
use wardroom_schema::{
    DeviceId,
    room::{ApproveDevice, MintDevice, PostReading, ReadingTaken, RoomEvent, SeatBot, StartGoal},
    runtime::Empty,
    token::{Grant, TokenKind},
};

use super::rooms::{Seats, Sitting};
use crate::http::{
    call::{Call, Tokens},
    table::Table,
};

/// Kept as it was sent, since its signature covers exactly that.
#[derive(Deserialize, ToSchema)]
#[schema(value_type = RoomEvent)]
struct SignedEvent(Value);

pub fn add(table: &mut Table) {
    table.post(
        "/v1/room/events",
        Seats,
        "Send an outside agent's signed event",
        async |call: Call<(), SignedEvent, Sitting>| {
            call.server.rooms.take(call.caller.0, call.caller.1, &call.input.0).await
        },
    );
    table.post(
        "/v1/room/bots",
        Seats,
        "Seat a configured bot, as the owner",
        async |call: Call<(), SeatBot, Sitting>| {
            call.server.rooms.seat_bot(call.caller.0, call.caller.1, call.input.bot).await
        },
    );
    table
        .post(
            "/v1/room/goal",
            Seats,
            "Start a goal run among the room's bots",
            async |call: Call<(), StartGoal, Sitting>| {
                call.server.rooms.start_goal(call.caller.0, call.caller.1, call.input, call.once).await
            },
        )
        .keyed();
    table.post(
        "/v1/room/stop",
        Seats,
        "Stop bots' turns: all of them, as the owner",
        async |call: Call<(), Empty, Sitting>| call.server.rooms.stop(call.caller.0, call.caller.1).await,
    );
    table
        .post("/v1/room/devices", Seats, "Mint a device", async |call: Call<(), MintDevice, Sitting>| {
            call.server.rooms.mint(call.caller.0, call.caller.1, call.input, call.once).await
        })
        .keyed();
    let summary = "Approve a device's manifest, and get its token";
    table
        .post("/v1/room/devices/{id}/approve", Seats, summary, async |call: Call<DeviceId, ApproveDevice, Sitting>| {
            call.server.rooms.approve(call.caller, call.path, call.input, call.once).await
        })
        .keyed();
    table.post("/v1/room/devices/{id}/readings", Tokens(&[TokenKind::Device]), "Report a reading", report);
}

async fn report(Call { server, caller, path, input, .. }: Call<DeviceId, PostReading>) -> Result<ReadingTaken> {
    let Some(&Grant::Device { room_id, seat }) = caller.grant() else { return Err(Fault::Bug) };
    server.rooms.pace(room_id, Viewer::Seat(seat))?;
    server.rooms.report(room_id, seat, path, input).await
}
