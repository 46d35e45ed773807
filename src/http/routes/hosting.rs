//! Hosting rooms: what whoever opened a room may do with it, by its id.

use wardroom_core::{Fault, Result};
use wardroom_schema::{
    EventId, RoomId, SeatId,
    chain::Digest,
    room::{HostedLogQuery, HostedRoom, NewInvitation, NewLink, NewRoom, NewSeat, PackList, RoomAt, RoomQuery},
};

use super::callers::PEOPLE;
use crate::http::{
    call::ApiCall,
    download::ResultFile,
    route_table::{NoQuery, Routes},
};

pub fn add(routes: &mut Routes) {
    routes
        .post("/v1/rooms", PEOPLE, "Open a room, and take its owner's seat", async |call: ApiCall<(), NewRoom>| {
            call.server.rooms.open(&call.caller, call.input, call.idempotency_key, &call.server.url()).await
        })
        .idempotent();
    routes.get("/v1/rooms", PEOPLE, "List rooms, newest first", async |call: ApiCall<(), RoomQuery>| {
        call.blocking_on(|server, caller, (), query| server.services.room_hosting.list(caller, query)).await
    });
    routes.get("/v1/rooms/{id}", PEOPLE, "A room's state and results, now or at any event", read);
    routes.delete(
        "/v1/rooms/{id}",
        PEOPLE,
        "Delete a room and all of its data",
        async |call: ApiCall<RoomId, NoQuery>| call.server.services.room_hosting.delete(&call.caller, call.path).await,
    );
    routes.get("/v1/rooms/{id}/events", PEOPLE, "A room's log", async |call: ApiCall<RoomId, HostedLogQuery>| {
        call.blocking_on(|server, caller, room, query| server.services.room_hosting.hosted_events(caller, room, query))
            .await
    });
    routes.get("/v1/packs", PEOPLE, "The packs that a room can be opened with", async |call: ApiCall<(), NoQuery>| {
        Ok::<_, Fault>(PackList { packs: call.server.services.context.policy().packs.values().cloned().collect() })
    });
    routes.get(
        "/v1/rooms/{id}/media/{hash}",
        PEOPLE,
        "One of its pictures",
        async |call: ApiCall<(RoomId, Digest), NoQuery>| {
            call.blocking_on(|server, caller, (room, hash), _| {
                server.services.room_hosting.hosted_picture(caller, room, hash)
            })
            .await
            .map(ResultFile)
        },
    );
    routes.get(
        "/v1/rooms/{id}/results/{result}/export",
        PEOPLE,
        "A result as a file",
        async |call: ApiCall<(RoomId, EventId), NoQuery>| {
            call.server.services.room_hosting.hosted_file(&call.caller, call.path.0, call.path.1).await.map(ResultFile)
        },
    );
    seats(routes);
}

fn seats(routes: &mut Routes) {
    let summary = "Get links with which others can join or watch, or replace them all";
    routes
        .post("/v1/rooms/{id}/invite", PEOPLE, summary, async |call: ApiCall<RoomId, NewInvitation>| {
            call.server
                .services
                .room_hosting
                .hosted_invite(&call.caller, call.path, call.input, call.idempotency_key, &call.server.url())
                .await
        })
        .idempotent();
    routes
        .post("/v1/rooms/{id}/seats", PEOPLE, "Seat someone", async |call: ApiCall<RoomId, NewSeat>| {
            call.server
                .services
                .room_hosting
                .add_seat(&call.caller, call.path, call.input, call.idempotency_key, &call.server.url())
                .await
        })
        .idempotent();
    routes.delete(
        "/v1/rooms/{id}/seats/{seat}",
        PEOPLE,
        "Remove a seat",
        async |call: ApiCall<(RoomId, SeatId), NoQuery>| {
            call.server.services.room_hosting.remove_seat(&call.caller, call.path.0, call.path.1).await
        },
    );
    routes
        .post(
            "/v1/rooms/{id}/seats/{seat}/link",
            PEOPLE,
            "Revoke a seat's token, and give it a new one",
            async |call: ApiCall<(RoomId, SeatId), NewLink>| {
                call.server
                    .services
                    .room_hosting
                    .relink(&call.caller, call.path, call.input, call.idempotency_key, &call.server.url())
                    .await
            },
        )
        .idempotent();
}

async fn read(call: ApiCall<RoomId, RoomAt>) -> Result<HostedRoom> {
    match call.input.at {
        Some(_) => {
            call.blocking_on(|server, caller, room, query| server.services.room_hosting.read_past(caller, room, query))
                .await
        }
        None => call.server.services.room_hosting.read(&call.caller, call.path, call.input.r#as).await,
    }
}
