//! Following a room. These requests do not count against `limits.seat_rate`, so that thousands of watchers on one token
//! can all reconnect at once. Feeds are bounded by their number instead.

use actix_web::HttpRequest;
use wardroom_core::{Fault, Result};
use wardroom_runtime::{access::Caller, feed::FeedConnection};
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
        sse,
        sse::EventStream,
    },
    server::Server,
};

/// A viewer's token or, since `EventSource` cannot send a header, a ticket.
#[derive(Clone, Copy)]
struct TicketHolders;

impl Access for TicketHolders {
    type Principal = Caller;

    fn kinds(self) -> Option<&'static [TokenKind]> {
        VIEWERS.kinds()
    }

    fn authorize(self, server: &Server, request: &HttpRequest) -> Result<Caller, Problem> {
        let Ok(FeedQuery { ticket: Some(ticket) }) = call::query(request) else {
            return VIEWERS.authorize(server, request);
        };
        server.services.context.tokens().identify_ticket(&ticket)?.ok_or_else(|| {
            Problem::unauthorized("this ticket is unknown or has expired; POST /v1/feed/tickets gives another")
        })
    }
}

pub fn add(routes: &mut Routes) {
    routes.get("/v1/feed", TicketHolders, "Follow the room", async |call: ApiCall<(), FeedQuery>| {
        let (_, frames) = call.server.rooms.follow_as(&call.caller).await?;
        Ok::<_, Fault>(EventStream { frames, run: None })
    });
    routes.post("/v1/feed", VIEWERS, "Follow the room until it has ended, as an AG-UI run", run);
    routes.post("/v1/feed/tickets", VIEWERS, "Make a ticket that opens the feed for a minute", ticket);
}

async fn run(ApiCall { server, caller, input, .. }: ApiCall<(), FeedRun>) -> Result<EventStream<FeedConnection>> {
    let (room, connection) = server.rooms.follow_as(&caller).await?;
    let run = sse::run(&server, input.thread_id.unwrap_or_else(|| room.to_string()), input.run_id)?;
    Ok(EventStream { run: Some(run.started(None)), frames: connection.framed_as_run(run) })
}

async fn ticket(ApiCall { server, caller, .. }: ApiCall<(), Empty>) -> Result<FeedTicket> {
    let (ticket, expires_at) = server.services.context.tokens().ticket(caller.token_id().ok_or(Fault::Bug)?);
    Ok(FeedTicket { url: format!("{}/v1/feed?ticket={ticket}", server.url()), ticket, expires_at })
}
