//! Joining a room, and what its seats and watchers do in it. Their token names the room.

use actix_web::HttpRequest;
use serde_json::json;
use wardroom_core::{Fault, Result};
use wardroom_runtime::{access::Caller, room::Viewer};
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
        call::{self, Access, Anyone, Call, Tokens},
        download::ResultFile,
        problem::Problem,
        table::{NoQuery, Table},
    },
    server::Server,
};

type Viewing = (RoomId, Viewer);
pub type Sitting = (RoomId, SeatId);

pub const VIEWERS: Tokens = Tokens(&[TokenKind::Seat, TokenKind::Watcher]);
const SEATS: Tokens = Tokens(&[TokenKind::Seat]);

fn viewing(caller: &Caller) -> Result<Viewing> {
    caller.grant().and_then(Viewer::of).ok_or(Fault::Bug)
}

/// The caller's room and seat. Counts the request against `limits.seat_rate`.
fn sitting(server: &Server, caller: &Caller) -> Result<Sitting> {
    let (room, viewer) = viewing(caller)?;
    server.rooms.pace(room, viewer)?;
    Ok((room, viewer.seat().ok_or(Fault::Bug)?))
}

#[derive(Clone, Copy)]
enum Readers {
    OfTheLog,
    /// A link's watchers share one rate, and every one of their pages fetches these at once. So only seats are paced.
    OfThePage,
}

impl Access for Readers {
    type Who = Viewing;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        VIEWERS.kinds()
    }

    fn admit(self, server: &Server, request: &HttpRequest) -> Result<Viewing, Problem> {
        let caller = VIEWERS.admit(server, request)?;
        let (room, viewer) = viewing(&caller)?;
        match (viewer, self) {
            (Viewer::Seat(_), _) => server.rooms.pace(room, viewer)?,
            (Viewer::Watchers, Self::OfTheLog) => server.rooms.pace_watcher(caller.token_id().ok_or(Fault::Bug)?)?,
            (Viewer::Watchers, Self::OfThePage) => {}
        }
        Ok((room, viewer))
    }
}

#[derive(Clone, Copy)]
pub struct Seats;

impl Access for Seats {
    type Who = Sitting;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        SEATS.kinds()
    }

    fn admit(self, server: &Server, request: &HttpRequest) -> Result<Sitting, Problem> {
        Ok(sitting(server, &SEATS.admit(server, request)?)?)
    }
}

pub fn add(table: &mut Table) {
    table.post("/v1/room/preview", Anyone, "Read a room's goal before joining it, with an invite", preview);
    table
        .post("/v1/room/invite", SEATS, "Get links with which others can join or watch, or replace them all", invite)
        .keyed();
    table.post("/v1/room/join", Anyone, "Take an open seat, with an invite", join).keyed();
    table.post("/v1/room/decide", Seats, "Answer an entry of mine.asks", async |call: Call<(), Decide, Sitting>| {
        call.server.rooms.decide(call.caller.0, call.caller.1, call.input).await
    });
    table.post("/v1/room/begin", Seats, "Begin with seats still open", async |call: Call<(), BeginRoom, Sitting>| {
        call.server.rooms.begin(call.caller.0, call.caller.1, call.input).await
    });
    table.post("/v1/room/brief", Seats, "Answer or skip a question", async |call: Call<(), AnswerBrief, Sitting>| {
        call.server.rooms.brief(call.caller.0, call.caller.1, call.input).await
    });
    table.post("/v1/room/done", Seats, "Mark one's own task done", async |call: Call<(), MarkDone, Sitting>| {
        call.server.rooms.done(call.caller.0, call.caller.1, call.input).await
    });
    table.post(
        "/v1/room/finish",
        Seats,
        "End the room, and erase its vaults",
        async |call: Call<(), Empty, Sitting>| call.server.rooms.finish(call.caller.0, call.caller.1).await,
    );
    table.post("/v1/room/leave", Seats, "Give up one's seat and its vault", async |call: Call<(), Empty, Sitting>| {
        call.server.rooms.remove(call.caller.0, call.caller.1.into(), call.caller.1).await
    });
    table
        .post(
            "/v1/room/say",
            Seats,
            "Say a line: privately, to the room, in the talk or as a change",
            async |call: Call<(), Say, Sitting>| {
                call.server.rooms.say(call.caller.0, call.caller.1, call.input, call.once).await
            },
        )
        .keyed();
    table.post("/v1/room/remove", Seats, "Remove a seat, as the owner", async |call: Call<(), RemoveSeat, Sitting>| {
        call.server.rooms.dismiss(call.caller.0, call.caller.1, call.input.seat).await
    });
    let summary = "The room's log, as this viewer may read it";
    table.get("/v1/room/events", Readers::OfTheLog, summary, async |call: Call<(), RoomLogQuery, Viewing>| {
        call.blocking_on(|server, &(room, viewer), (), query| server.rooms.events(room, viewer, query)).await
    });
    table.get(
        "/v1/room/services",
        Readers::OfThePage,
        "What this server offers a room",
        async |call: Call<(), NoQuery, Viewing>| call.server.rooms.services(call.caller.0, call.caller.1).await,
    );
    table.get(
        "/v1/room/media/{hash}",
        Readers::OfThePage,
        "One of this room's pictures",
        async |call: Call<Digest, NoQuery, Viewing>| {
            call.blocking_on(|server, &(room, _), hash, _| server.rooms.picture(room, "picture", hash))
                .await
                .map(ResultFile)
        },
    );
    let path = "/v1/room/results/{id}/export";
    table.get(path, Readers::OfThePage, "A result as a file", async |call: Call<EventId, NoQuery, Viewing>| {
        call.server.rooms.file(call.caller.0, call.path).await.map(ResultFile)
    });
}

fn invited_to(server: &Server, invite: &str) -> Result<RoomId, Problem> {
    let room = server.rooms.invited_to(invite.trim())?;
    room.ok_or_else(|| {
        Problem::unauthorized("this invite is unknown, or was revoked; ask someone in the room for another")
    })
}

async fn preview(Call { server, input, .. }: Call<(), PreviewRoom, ()>) -> Result<RoomPreview, Problem> {
    Ok(server.rooms.preview(invited_to(&server, &input.invite)?).await?)
}

/// The invite is this route's credential, so the idempotency key is scoped to it.
async fn join(Call { server, input, request, .. }: Call<(), JoinRoom, ()>) -> Result<Seated, Problem> {
    let room = invited_to(&server, &input.invite)?;
    let once = call::once(&server, &request, call::KeyScope::Token, &input.invite, json!(input).to_string().as_bytes())
        .await?;
    let admission = server.rooms.admission(room).await?;
    // The links may have been replaced since the invite was first checked.
    invited_to(&server, &input.invite)?;
    Ok(server.rooms.join(admission, input, once, &server.url()).await?)
}

async fn invite(Call { server, caller, request, input, once, .. }: Call<(), NewInvitation>) -> Result<Invitation> {
    let token = caller.token_id().zip(bearer(&request)).ok_or(Fault::Bug)?;
    server.rooms.invite(sitting(&server, &caller)?, token, input, once, &server.url()).await
}
