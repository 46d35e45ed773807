//! Hosting rooms: what whoever opened a room may do with it, by its id.

use wardroom_core::{Fault, Result};
use wardroom_runtime::{
    RuntimeContext,
    rooms::{RoomHosting, Rooms},
};
use wardroom_schema::{
    EventId, RoomId, SeatId,
    chain::Digest,
    room::{
        ChatLineQuery, HostedLogQuery, HostedRoom, NewInvitation, NewLink, NewRoom, NewSeat, PackList, RoomAt,
        RoomQuery,
    },
};

use super::callers::STAFF;
use crate::{
    http::{
        call::ApiCall,
        download::ResultFile,
        route_table::{NoQuery, Routes},
    },
    server::ServerUrls,
};

pub fn add(routes: &mut Routes) {
    routes
        .post(
            "/v1/rooms",
            STAFF,
            "Open a room, and take its owner's seat",
            async |rooms: &Rooms, urls: &ServerUrls, call: ApiCall<(), NewRoom>| {
                rooms.open(&call.caller, call.input, call.idempotency_key, &urls.public()).await
            },
        )
        .idempotent();
    routes.get(
        "/v1/rooms",
        STAFF,
        "List rooms, newest first",
        async |rooms: &RoomHosting, call: ApiCall<(), RoomQuery>| {
            call.blocking(rooms, |rooms, caller, (), query| rooms.list(caller, query)).await
        },
    );
    routes.get("/v1/rooms/{id}", STAFF, "A room's state and results, now or at any event", read);
    routes.delete(
        "/v1/rooms/{id}",
        STAFF,
        "Delete a room and all of its data",
        async |rooms: &RoomHosting, call: ApiCall<RoomId, NoQuery>| rooms.delete(&call.caller, call.path).await,
    );
    routes.get(
        "/v1/rooms/{id}/events",
        STAFF,
        "A room's log",
        async |rooms: &RoomHosting, call: ApiCall<RoomId, HostedLogQuery>| {
            call.blocking(rooms, |rooms, caller, room, query| rooms.hosted_events(caller, room, query)).await
        },
    );
    routes.get(
        "/v1/rooms/{id}/lines",
        STAFF,
        "A chat room's public lines, a page at a time from the newest back",
        async |rooms: &RoomHosting, call: ApiCall<RoomId, ChatLineQuery>| {
            let history = rooms.hosted_chat_history(&call.caller, call.path).await?;
            call.blocking(rooms, move |_, _, _, query| history.page(query)).await
        },
    );
    routes.get(
        "/v1/packs",
        STAFF,
        "The packs that a room can be opened with",
        async |context: &RuntimeContext, _: ApiCall<(), NoQuery>| {
            Ok::<_, Fault>(PackList { packs: context.policy().packs.values().cloned().collect() })
        },
    );
    routes.get(
        "/v1/rooms/{id}/media/{hash}",
        STAFF,
        "One of its pictures",
        async |rooms: &RoomHosting, call: ApiCall<(RoomId, Digest), NoQuery>| {
            call.blocking(rooms, |rooms, caller, (room, hash), _| rooms.hosted_picture(caller, room, hash))
                .await
                .map(ResultFile)
        },
    );
    routes.get(
        "/v1/rooms/{id}/results/{result}/export",
        STAFF,
        "A result as a file",
        async |rooms: &RoomHosting, call: ApiCall<(RoomId, EventId), NoQuery>| {
            rooms.hosted_file(&call.caller, call.path.0, call.path.1).await.map(ResultFile)
        },
    );
    seats(routes);
}

fn seats(routes: &mut Routes) {
    let summary = "Get links with which others can join or watch, or replace them all";
    routes
        .post(
            "/v1/rooms/{id}/invite",
            STAFF,
            summary,
            async |rooms: &RoomHosting, urls: &ServerUrls, call: ApiCall<RoomId, NewInvitation>| {
                rooms.hosted_invite(&call.caller, call.path, call.input, call.idempotency_key, &urls.public()).await
            },
        )
        .idempotent();
    routes
        .post(
            "/v1/rooms/{id}/seats",
            STAFF,
            "Seat someone",
            async |rooms: &RoomHosting, urls: &ServerUrls, call: ApiCall<RoomId, NewSeat>| {
                rooms.add_seat(&call.caller, call.path, call.input, call.idempotency_key, &urls.public()).await
            },
        )
        .idempotent();
    routes.delete(
        "/v1/rooms/{id}/seats/{seat}",
        STAFF,
        "Remove a seat",
        async |rooms: &RoomHosting, call: ApiCall<(RoomId, SeatId), NoQuery>| {
            rooms.remove_seat(&call.caller, call.path.0, call.path.1).await
        },
    );
    routes
        .post(
            "/v1/rooms/{id}/seats/{seat}/link",
            STAFF,
            "Revoke a seat's token, and give it a new one",
            async |rooms: &RoomHosting, urls: &ServerUrls, call: ApiCall<(RoomId, SeatId), NewLink>| {
                rooms.relink(&call.caller, call.path, call.input, call.idempotency_key, &urls.public()).await
            },
        )
        .idempotent();
}

async fn read(rooms: &RoomHosting, call: ApiCall<RoomId, RoomAt>) -> Result<HostedRoom> {
    match call.input.at {
        Some(_) => call.blocking(rooms, |rooms, caller, room, query| rooms.read_past(caller, room, query)).await,
        None => rooms.read(&call.caller, call.path, call.input.r#as).await,
    }
}
