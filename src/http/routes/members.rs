//! Routes for a room's members that are not people: bots, outside agents and devices.

use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;
use wardroom_core::{Fault, Result};
use wardroom_room::Viewer;
use wardroom_runtime::rooms::Rooms;
use wardroom_schema::{
    DeviceId,
    room::{ApproveDevice, MintDevice, PostReading, ReadingTaken, RoomEvent, SeatBot, StartGoal},
    runtime::Empty,
    token::{Grant, TokenKind},
};

use super::rooms::{SeatHolders, SeatInRoom};
use crate::http::{
    call::{ApiCall, TokenKinds},
    route_table::Routes,
};

/// Kept as it was sent, since its signature covers exactly that.
#[derive(Deserialize, ToSchema)]
#[schema(value_type = RoomEvent)]
struct SignedEvent(Value);

pub fn add(routes: &mut Routes) {
    routes.post(
        "/v1/room/events",
        SeatHolders,
        "Send an outside agent's signed event",
        async |rooms: &Rooms, call: ApiCall<(), SignedEvent, SeatInRoom>| {
            rooms.accept_event(call.caller.0, call.caller.1, &call.input.0).await
        },
    );
    routes.post(
        "/v1/room/bots",
        SeatHolders,
        "Seat a configured bot, as the owner",
        async |rooms: &Rooms, call: ApiCall<(), SeatBot, SeatInRoom>| {
            rooms.seat_bot(call.caller.0, call.caller.1, call.input.bot).await
        },
    );
    routes
        .post(
            "/v1/room/goal",
            SeatHolders,
            "Start a goal run among the room's bots",
            async |rooms: &Rooms, call: ApiCall<(), StartGoal, SeatInRoom>| {
                rooms.start_goal(call.caller.0, call.caller.1, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    routes.post(
        "/v1/room/stop",
        SeatHolders,
        "Stop bots' turns: all of them, as the owner",
        async |rooms: &Rooms, call: ApiCall<(), Empty, SeatInRoom>| rooms.stop(call.caller.0, call.caller.1).await,
    );
    routes
        .post(
            "/v1/room/devices",
            SeatHolders,
            "Mint a device",
            async |rooms: &Rooms, call: ApiCall<(), MintDevice, SeatInRoom>| {
                rooms.mint(call.caller.0, call.caller.1, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    let summary = "Approve a device's manifest, and get its token";
    routes
        .post(
            "/v1/room/devices/{id}/approve",
            SeatHolders,
            summary,
            async |rooms: &Rooms, call: ApiCall<DeviceId, ApproveDevice, SeatInRoom>| {
                rooms.approve(call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    routes.post("/v1/room/devices/{id}/readings", TokenKinds(&[TokenKind::Device]), "Report a reading", report);
}

async fn report(
    rooms: &Rooms,
    ApiCall { caller, path, input, .. }: ApiCall<DeviceId, PostReading>,
) -> Result<ReadingTaken> {
    let Some(&Grant::Device { room_id, seat }) = caller.grant() else { return Err(Fault::Bug) };
    rooms.check_rate(room_id, Viewer::Seat(seat))?;
    rooms.report_reading(room_id, seat, path, input).await
}
