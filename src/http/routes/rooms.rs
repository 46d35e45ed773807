//! Joining a room, and what its seats and watchers do in it. Their token names the room.

use actix_web::HttpRequest;
use serde_json::json;
use wardroom_core::{Fault, Result};
use wardroom_room::Viewer;
use wardroom_runtime::access::Caller;
use wardroom_schema::{
    EventId, RoomId, SeatId,
    chain::Digest,
    room::{
        AnswerBrief, BeginRoom, Decide, Invitation, JoinRoom, MarkDone, NewInvitation, PreviewRoom, RemoveSeat,
        RoomLogQuery, RoomPreview, Say, Seated,
    },
    runtime::Empty,
    token::TokenKind,
};

use crate::{
    http::{
        bearer::bearer,
        call,
        call::{Access, Anyone, ApiCall, TokenKinds},
        download::ResultFile,
        problem::Problem,
        route_table::{NoQuery, Routes},
    },
    server::Server,
};

type ViewerInRoom = (RoomId, Viewer);
pub type SeatInRoom = (RoomId, SeatId);

pub const VIEWERS: TokenKinds = TokenKinds(&[TokenKind::Seat, TokenKind::Watcher]);
const SEATS: TokenKinds = TokenKinds(&[TokenKind::Seat]);

fn viewer_in_room(caller: &Caller) -> Result<ViewerInRoom> {
    caller.grant().and_then(Viewer::from_grant).ok_or(Fault::Bug)
}

/// The caller's room and seat. Counts the request against `limits.seat_rate`.
fn seat_in_room(server: &Server, caller: &Caller) -> Result<SeatInRoom> {
    let (room, viewer) = viewer_in_room(caller)?;
    server.rooms.check_rate(room, viewer)?;
    Ok((room, viewer.seat().ok_or(Fault::Bug)?))
}

#[derive(Clone, Copy)]
enum RoomReaders {
    OfTheLog,
    /// A link's watchers share one rate, and every one of their pages fetches these at once. So only seats are paced.
    OfThePage,
}

impl Access for RoomReaders {
    type Principal = ViewerInRoom;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        VIEWERS.kinds()
    }

    fn authorize(self, server: &Server, request: &HttpRequest) -> Result<ViewerInRoom, Problem> {
        let caller = VIEWERS.authorize(server, request)?;
        let (room, viewer) = viewer_in_room(&caller)?;
        match (viewer, self) {
            (Viewer::Seat(_), _) => server.rooms.check_rate(room, viewer)?,
            (Viewer::Watchers, Self::OfTheLog) => {
                server.rooms.check_watcher_rate(caller.token_id().ok_or(Fault::Bug)?)?
            }
            (Viewer::Watchers, Self::OfThePage) => {}
        }
        Ok((room, viewer))
    }
}

#[derive(Clone, Copy)]
pub struct SeatHolders;

impl Access for SeatHolders {
    type Principal = SeatInRoom;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        SEATS.kinds()
    }

    fn authorize(self, server: &Server, request: &HttpRequest) -> Result<SeatInRoom, Problem> {
        Ok(seat_in_room(server, &SEATS.authorize(server, request)?)?)
    }
}

pub fn add(routes: &mut Routes) {
    routes.post("/v1/room/preview", Anyone, "Read a room's goal before joining it, with an invite", preview);
    routes
        .post("/v1/room/invite", SEATS, "Get links with which others can join or watch, or replace them all", invite)
        .idempotent();
    routes.post("/v1/room/join", Anyone, "Take an open seat, with an invite", join).idempotent();
    routes.post(
        "/v1/room/decide",
        SeatHolders,
        "Answer an entry of mine.asks",
        async |call: ApiCall<(), Decide, SeatInRoom>| {
            call.server.rooms.decide(call.caller.0, call.caller.1, call.input).await
        },
    );
    routes.post(
        "/v1/room/begin",
        SeatHolders,
        "Begin with seats still open",
        async |call: ApiCall<(), BeginRoom, SeatInRoom>| {
            call.server.rooms.begin(call.caller.0, call.caller.1, call.input).await
        },
    );
    routes.post(
        "/v1/room/brief",
        SeatHolders,
        "Answer or skip a question",
        async |call: ApiCall<(), AnswerBrief, SeatInRoom>| {
            call.server.rooms.answer_brief(call.caller.0, call.caller.1, call.input).await
        },
    );
    routes.post(
        "/v1/room/done",
        SeatHolders,
        "Mark one's own task done",
        async |call: ApiCall<(), MarkDone, SeatInRoom>| {
            call.server.rooms.mark_done(call.caller.0, call.caller.1, call.input).await
        },
    );
    routes.post(
        "/v1/room/finish",
        SeatHolders,
        "End the room, and erase its vaults",
        async |call: ApiCall<(), Empty, SeatInRoom>| call.server.rooms.finish(call.caller.0, call.caller.1).await,
    );
    routes.post(
        "/v1/room/leave",
        SeatHolders,
        "Give up one's seat and its vault",
        async |call: ApiCall<(), Empty, SeatInRoom>| {
            call.server.rooms.remove(call.caller.0, call.caller.1.into(), call.caller.1).await
        },
    );
    routes
        .post(
            "/v1/room/say",
            SeatHolders,
            "Say a line: privately, to the room, in the talk or as a change",
            async |call: ApiCall<(), Say, SeatInRoom>| {
                call.server.rooms.say(call.caller.0, call.caller.1, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    routes.post(
        "/v1/room/remove",
        SeatHolders,
        "Remove a seat, as the owner",
        async |call: ApiCall<(), RemoveSeat, SeatInRoom>| {
            call.server.rooms.dismiss(call.caller.0, call.caller.1, call.input.seat).await
        },
    );
    let summary = "The room's log, as this viewer may read it";
    routes.get(
        "/v1/room/events",
        RoomReaders::OfTheLog,
        summary,
        async |call: ApiCall<(), RoomLogQuery, ViewerInRoom>| {
            call.blocking_on(|server, &(room, viewer), (), query| server.rooms.events(room, viewer, query)).await
        },
    );
    routes.get(
        "/v1/room/services",
        RoomReaders::OfThePage,
        "What this server offers a room",
        async |call: ApiCall<(), NoQuery, ViewerInRoom>| call.server.rooms.services(call.caller.0, call.caller.1).await,
    );
    routes.get(
        "/v1/room/media/{hash}",
        RoomReaders::OfThePage,
        "One of this room's pictures",
        async |call: ApiCall<Digest, NoQuery, ViewerInRoom>| {
            call.blocking_on(|server, &(room, _), hash, _| server.rooms.picture(room, "picture", hash))
                .await
                .map(ResultFile)
        },
    );
    let path = "/v1/room/results/{id}/export";
    routes.get(
        path,
        RoomReaders::OfThePage,
        "A result as a file",
        async |call: ApiCall<EventId, NoQuery, ViewerInRoom>| {
            call.server.rooms.download_result(call.caller.0, call.path).await.map(ResultFile)
        },
    );
}

fn invited_to(server: &Server, invite: &str) -> Result<RoomId, Problem> {
    let room = server.rooms.invited_to(invite.trim())?;
    room.ok_or_else(|| {
        Problem::unauthorized("this invite is unknown, or was revoked; ask someone in the room for another")
    })
}

async fn preview(ApiCall { server, input, .. }: ApiCall<(), PreviewRoom, ()>) -> Result<RoomPreview, Problem> {
    Ok(server.rooms.preview(invited_to(&server, &input.invite)?).await?)
}

/// The invite is this route's credential, so the idempotency key is scoped to it.
async fn join(ApiCall { server, input, request, .. }: ApiCall<(), JoinRoom, ()>) -> Result<Seated, Problem> {
    let room = invited_to(&server, &input.invite)?;
    let idempotency_key = call::idempotency_key(
        &server,
        &request,
        call::KeyScope::Token,
        &input.invite,
        json!(input).to_string().as_bytes(),
    )
    .await?;
    let admission = server.rooms.join_permit(room).await?;
    // The links may have been replaced since the invite was first checked.
    invited_to(&server, &input.invite)?;
    Ok(server.rooms.join(admission, input, idempotency_key, &server.url()).await?)
}

async fn invite(
    ApiCall { server, caller, request, input, idempotency_key, .. }: ApiCall<(), NewInvitation>,
) -> Result<Invitation> {
    let token = caller.token_id().zip(bearer(&request)).ok_or(Fault::Bug)?;
    server.rooms.invite(seat_in_room(&server, &caller)?, token, input, idempotency_key, &server.url()).await
}
