//! Following a room. These requests do not count against `limits.seat_rate`, so that thousands of watchers on one token
//! can all reconnect at once. Feeds are bounded by their number instead.

use actix_web::HttpRequest;
use wardroom_core::{Fault, Result, world::World};
use wardroom_runtime::{
    access::{Caller, Tokens},
    feed::FeedConnection,
    rooms::Rooms,
};
use wardroom_schema::{
    room::{FeedQuery, FeedRun, FeedTicket},
    runtime::Empty,
    token::TokenKind,
};

use super::rooms::VIEWERS;
use crate::{
    http::{
        call,
        call::{Access, ApiCall},
        problem::Problem,
        route_table::Routes,
        sharers::record_caller,
        sse,
        sse::EventStream,
    },
    server::ServerUrls,
};

/// A viewer's token or, since `EventSource` cannot send a header, a ticket.
#[derive(Clone, Copy)]
struct TicketHolders;

impl Access for TicketHolders {
    type Principal = Caller;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        VIEWERS.kinds()
    }

    fn authorize(self, tokens: &Tokens, _: &Rooms, request: &HttpRequest) -> Result<Caller, Problem> {
        let Ok(FeedQuery { ticket: Some(ticket) }) = call::query(request) else {
            return VIEWERS.check(tokens, request);
        };
        let caller = tokens.identify_ticket(&ticket)?.ok_or_else(|| {
            Problem::unauthorized("this ticket is unknown or has expired; POST /v1/feed/tickets gives another")
        })?;
        record_caller(request, &caller);
        Ok(caller)
    }
}

pub fn add(routes: &mut Routes) {
    routes.get("/v1/feed", TicketHolders, "Follow the room", async |rooms: &Rooms, call: ApiCall<(), FeedQuery>| {
        let (_, frames) = rooms.follow_as(&call.caller).await?;
        Ok::<_, Fault>(EventStream { frames, run: None })
    });
    routes.post("/v1/feed", VIEWERS, "Follow the room until it has ended, as an AG-UI run", run);
    routes.post("/v1/feed/tickets", VIEWERS, "Make a ticket that opens the feed for a minute", ticket);
}

async fn run(
    rooms: &Rooms,
    world: &World,
    ApiCall { caller, input, .. }: ApiCall<(), FeedRun>,
) -> Result<EventStream<FeedConnection>> {
    let (room, connection) = rooms.follow_as(&caller).await?;
    let run = sse::run_ids(world, input.thread_id.unwrap_or_else(|| room.to_string()), input.run_id)?;
    Ok(EventStream { run: Some(run.started(None)), frames: connection.framed_as_run(run) })
}

async fn ticket(tokens: &Tokens, urls: &ServerUrls, ApiCall { caller, .. }: ApiCall<(), Empty>) -> Result<FeedTicket> {
    let (ticket, expires_at) = tokens.ticket(caller.token_id().ok_or(Fault::Bug)?);
    Ok(FeedTicket { url: format!("{}/v1/feed?ticket={ticket}", urls.public()), ticket, expires_at })
}
