//! Joining a room, and what its seats and watchers do in it. Their token names the room.

use actix_web::HttpRequest;
use serde_json::json;
use wardroom_core::{Fault, Result};
use wardroom_room::Viewer;
use wardroom_runtime::{
    RuntimeContext,
    access::{Caller, Tokens},
    rooms::Rooms,
};
use wardroom_schema::{
    EventId, RoomId, SeatId,
    chain::Digest,
    room::{
        AnswerBrief, BeginRoom, ChatLineQuery, Decide, Invitation, JoinRoom, MarkDone, NewInvitation, PreviewRoom,
        RemoveSeat, RoomLogQuery, RoomPreview, Say, Seated,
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
    server::ServerUrls,
};

type ViewerInRoom = (RoomId, Viewer);
pub type SeatInRoom = (RoomId, SeatId);

pub const VIEWERS: TokenKinds = TokenKinds(&[TokenKind::Seat, TokenKind::Watcher]);
const SEATS: TokenKinds = TokenKinds(&[TokenKind::Seat]);

fn viewer_in_room(caller: &Caller) -> Result<ViewerInRoom> {
    caller.grant().and_then(Viewer::from_grant).ok_or(Fault::Bug)
}

/// The caller's room and seat. Counts the request against `limits.seat_rate`.
fn seat_in_room(rooms: &Rooms, caller: &Caller) -> Result<SeatInRoom> {
    let (room, viewer) = viewer_in_room(caller)?;
    rooms.check_rate(room, viewer)?;
    Ok((room, viewer.seat().ok_or(Fault::Bug)?))
}

#[derive(Clone, Copy)]
enum RoomReaders {
    Log,
    /// Only seats are rate-limited here: a link's watchers share one rate, and all their pages fetch these at once.
    PageAssets,
}

impl Access for RoomReaders {
    type Principal = ViewerInRoom;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        VIEWERS.kinds()
    }

    fn authorize(self, tokens: &Tokens, rooms: &Rooms, request: &HttpRequest) -> Result<ViewerInRoom, Problem> {
        let caller = VIEWERS.check(tokens, request)?;
        let (room, viewer) = viewer_in_room(&caller)?;
        match (viewer, self) {
            (Viewer::Seat(_), _) => rooms.check_rate(room, viewer)?,
            (Viewer::Watchers, Self::Log) => rooms.check_watcher_rate(caller.token_id().ok_or(Fault::Bug)?)?,
            (Viewer::Watchers, Self::PageAssets) => {}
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

    fn authorize(self, tokens: &Tokens, rooms: &Rooms, request: &HttpRequest) -> Result<SeatInRoom, Problem> {
        Ok(seat_in_room(rooms, &SEATS.check(tokens, request)?)?)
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
        async |rooms: &Rooms, call: ApiCall<(), Decide, SeatInRoom>| {
            rooms.decide(call.caller.0, call.caller.1, call.input).await
        },
    );
    routes.post(
        "/v1/room/begin",
        SeatHolders,
        "Begin with seats still open",
        async |rooms: &Rooms, call: ApiCall<(), BeginRoom, SeatInRoom>| {
            rooms.begin(call.caller.0, call.caller.1, call.input).await
        },
    );
    routes.post(
        "/v1/room/brief",
        SeatHolders,
        "Answer or skip a question",
        async |rooms: &Rooms, call: ApiCall<(), AnswerBrief, SeatInRoom>| {
            rooms.answer_brief(call.caller.0, call.caller.1, call.input).await
        },
    );
    routes.post(
        "/v1/room/done",
        SeatHolders,
        "Mark one's own task done",
        async |rooms: &Rooms, call: ApiCall<(), MarkDone, SeatInRoom>| {
            rooms.mark_done(call.caller.0, call.caller.1, call.input).await
        },
    );
    routes.post(
        "/v1/room/finish",
        SeatHolders,
        "End the room, and erase its vaults",
        async |rooms: &Rooms, call: ApiCall<(), Empty, SeatInRoom>| rooms.finish(call.caller.0, call.caller.1).await,
    );
    routes.post(
        "/v1/room/leave",
        SeatHolders,
        "Give up one's seat and its vault",
        async |rooms: &Rooms, call: ApiCall<(), Empty, SeatInRoom>| {
            rooms.remove(call.caller.0, call.caller.1.into(), call.caller.1).await
        },
    );
    routes
        .post(
            "/v1/room/say",
            SeatHolders,
            "Say a line: privately, to the room, in the talk or as a change",
            async |rooms: &Rooms, call: ApiCall<(), Say, SeatInRoom>| {
                rooms.say(call.caller.0, call.caller.1, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    routes.post(
        "/v1/room/remove",
        SeatHolders,
        "Remove a seat, as the owner",
        async |rooms: &Rooms, call: ApiCall<(), RemoveSeat, SeatInRoom>| {
            rooms.dismiss(call.caller.0, call.caller.1, call.input.seat).await
        },
    );
    let summary = "The room's log, as this viewer may read it";
    routes.get(
        "/v1/room/events",
        RoomReaders::Log,
        summary,
        async |rooms: &Rooms, call: ApiCall<(), RoomLogQuery, ViewerInRoom>| {
            call.blocking(rooms, |rooms, &(room, viewer), (), query| rooms.events(room, viewer, query)).await
        },
    );
    routes.get(
        "/v1/room/lines",
        RoomReaders::Log,
        "A chat room's lines, a page at a time from the newest back",
        async |rooms: &Rooms, call: ApiCall<(), ChatLineQuery, ViewerInRoom>| {
            let history = rooms.chat_history(call.caller.0, call.caller.1).await?;
            call.blocking(rooms, move |_, _, (), query| history.page(query)).await
        },
    );
    routes.get(
        "/v1/room/services",
        RoomReaders::PageAssets,
        "What this server offers a room",
        async |rooms: &Rooms, call: ApiCall<(), NoQuery, ViewerInRoom>| {
            rooms.services(call.caller.0, call.caller.1).await
        },
    );
    routes.get(
        "/v1/room/media/{hash}",
        RoomReaders::PageAssets,
        "One of this room's pictures",
        async |rooms: &Rooms, call: ApiCall<Digest, NoQuery, ViewerInRoom>| {
            call.blocking(rooms, |rooms, &(room, _), hash, _| rooms.picture(room, "picture", hash))
                .await
                .map(ResultFile)
        },
    );
    let path = "/v1/room/results/{id}/export";
    routes.get(
        path,
        RoomReaders::PageAssets,
        "A result as a file",
        async |rooms: &Rooms, call: ApiCall<EventId, NoQuery, ViewerInRoom>| {
            rooms.download_result(call.caller.0, call.path).map(ResultFile)
        },
    );
}

fn invited_to(rooms: &Rooms, invite: &str) -> Result<RoomId, Problem> {
    let room = rooms.invited_to(invite.trim())?;
    room.ok_or_else(|| {
        Problem::unauthorized("this invite is unknown, or was revoked; ask someone in the room for another")
    })
}

async fn preview(rooms: &Rooms, ApiCall { input, .. }: ApiCall<(), PreviewRoom, ()>) -> Result<RoomPreview, Problem> {
    Ok(rooms.preview(invited_to(rooms, &input.invite)?).await?)
}

/// The invite is this route's credential, so the idempotency key is scoped to it.
async fn join(
    rooms: &Rooms,
    context: &RuntimeContext,
    urls: &ServerUrls,
    ApiCall { input, request, .. }: ApiCall<(), JoinRoom, ()>,
) -> Result<Seated, Problem> {
    let room = invited_to(rooms, &input.invite)?;
    let idempotency_key = call::idempotency_key(
        context,
        &request,
        call::KeyScope::Token,
        &input.invite,
        json!(input).to_string().as_bytes(),
    )
    .await?;
    let permit = rooms.join_permit(room).await?;
    // The links may have been replaced since the invite was first checked.
    invited_to(rooms, &input.invite)?;
    Ok(rooms.join(permit, input, idempotency_key, &urls.public()).await?)
}

async fn invite(
    rooms: &Rooms,
    urls: &ServerUrls,
    ApiCall { caller, request, input, idempotency_key, .. }: ApiCall<(), NewInvitation>,
) -> Result<Invitation> {
    let token = caller.token_id().zip(bearer(&request)).ok_or(Fault::Bug)?;
    rooms.invite(seat_in_room(rooms, &caller)?, token, input, idempotency_key, &urls.public()).await
}
