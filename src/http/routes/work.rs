//! Starting work, reading it, and answering it: for people and for external runtimes.

use serde::Deserialize;
use utoipa::IntoParams;
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, BotId, CardId, EffectId, RootId, ThreadId, TurnId,
    runtime::{Acknowledge, Answer, Coordinate, Decision, EffectQuery, Empty, Message, Retry, RootQuery, TreeView},
    token::TokenKind::{Operator, Person, Runtime, Worker},
    unit::Resolution,
};

use super::{
    callers::{OPERATOR, PEOPLE, REQUESTERS, RUNTIMES},
    wait::Wait,
};
use crate::http::{
    call::{ApiCall, TokenKinds},
    download::ExportDownload,
    route_table::{NoQuery, Routes},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct At {
    /// The tree as it stood after this event.
    at: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct EventQuery {
    /// Only events after this `seq`.
    after: Option<u32>,
    limit: Option<u32>,
    /// Seconds to wait while there are none.
    wait: Option<f64>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct CardQuery {
    /// The `next` of the page before.
    after: Option<CardId>,
    limit: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct ThreadQuery {
    /// The `next` of the page of newer lines.
    before: Option<AssignmentId>,
    /// How many assignments' lines to give.
    limit: Option<u32>,
}

pub fn add(routes: &mut Routes) {
    assignments(routes);
    roots(routes);
    cards_and_effects(routes);
    threads(routes);
    jobs(routes);
}

fn assignments(routes: &mut Routes) {
    routes
        .post("/v1/bots/{bot}/messages", PEOPLE, "Send a bot a message", async |call: ApiCall<BotId, Message>| {
            call.server.services.trees.message(&call.caller, call.path, call.input, call.idempotency_key).await
        })
        .idempotent_by_holder();
    let summary = "An assignment's record, once it has ended or needs input";
    routes.get("/v1/assignments/{id}", REQUESTERS, summary, async |call: ApiCall<AssignmentId, Wait>| {
        call.server.services.tree_reads.assignment(&call.caller, call.path, call.input.wait).await
    });
    routes
        .post(
            "/v1/assignments/{id}/answer",
            REQUESTERS,
            "Answer its question",
            async |call: ApiCall<AssignmentId, Answer>| {
                call.server.services.trees.answer(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
    routes.post(
        "/v1/assignments/{id}/cancel",
        REQUESTERS,
        "Stop it and all beneath it",
        async |call: ApiCall<AssignmentId, Empty>| call.server.services.trees.cancel(&call.caller, call.path).await,
    );
    routes.post(
        "/v1/assignments/{id}/release",
        OPERATOR,
        "Let a tree go on that a restore holds",
        async |call: ApiCall<AssignmentId, Empty>| call.server.services.trees.release(call.path).await,
    );
    routes
        .post(
            "/v1/assignments/{id}/retry",
            PEOPLE,
            "Try failed work again, as a new root",
            async |call: ApiCall<AssignmentId, Retry>| {
                call.server.services.trees.retry(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
    let anyone_with_bots = TokenKinds(&[Operator, Person, Runtime, Worker]);
    routes.get(
        "/v1/bots",
        anyone_with_bots,
        "Each bot's slots, queue and last claim",
        async |call: ApiCall<(), NoQuery>| Ok::<_, Fault>(call.server.services.tree_reads.bots(&call.caller)),
    );
}

fn roots(routes: &mut Routes) {
    routes.get("/v1/roots", PEOPLE, "List roots, newest first", async |call: ApiCall<(), RootQuery>| {
        call.blocking(|services, caller, (), query| services.tree_reads.roots(caller, query)).await
    });
    routes.get("/v1/roots/{id}", REQUESTERS, "A tree's records, now or at any event", tree);
    routes.get("/v1/roots/{id}/events", PEOPLE, "A tree's events", async |call: ApiCall<RootId, EventQuery>| {
        let EventQuery { after, limit, wait } = call.input;
        call.server.services.tree_reads.events(&call.caller, call.path, after.unwrap_or(0), limit, wait).await
    });
    routes.get(
        "/v1/roots/{id}/export",
        PEOPLE,
        "A tree's log, as JSON Lines",
        async |call: ApiCall<RootId, NoQuery>| {
            call.server.services.tree_reads.export(&call.caller, call.path).await.map(ExportDownload)
        },
    );
    routes.get(
        "/v1/turns/{id}/envelope",
        PEOPLE,
        "The prompt that a turn was given",
        async |call: ApiCall<TurnId, NoQuery>| {
            call.blocking(|services, caller, id, _| services.tree_reads.envelope(caller, id)).await
        },
    );
}

async fn tree(call: ApiCall<RootId, At>) -> Result<TreeView> {
    match call.input.at {
        Some(seq) => {
            call.blocking(move |services, caller, root, _| services.tree_reads.tree_at(caller, root, seq)).await
        }
        None => call.server.services.tree_reads.tree(&call.caller, call.path).await,
    }
}

fn cards_and_effects(routes: &mut Routes) {
    routes.get("/v1/cards", PEOPLE, "The cards that wait on this person", async |call: ApiCall<(), CardQuery>| {
        call.blocking(|services, caller, (), query| services.tree_reads.cards(caller, query.after, query.limit)).await
    });
    routes.get("/v1/cards/{id}", PEOPLE, "A card, with who decided it", async |call: ApiCall<CardId, NoQuery>| {
        call.server.services.tree_reads.card(&call.caller, call.path).await
    });
    routes
        .post("/v1/cards/{id}", PEOPLE, "Decide a card", async |call: ApiCall<CardId, Decision>| {
            call.server.services.trees.act_on_card(&call.caller, call.path, call.input, call.idempotency_key).await
        })
        .idempotent_by_holder();
    routes.get("/v1/effects", PEOPLE, "List effects, newest tree first", async |call: ApiCall<(), EffectQuery>| {
        call.blocking_on(|server, caller, (), query| server.units.effects(caller, query)).await
    });
    routes.post(
        "/v1/effects/{id}/resolve",
        OPERATOR,
        "Say how an uncertain effect went",
        async |call: ApiCall<EffectId, Resolution>| {
            call.server.units.resolve(&call.caller, call.path, call.input).await
        },
    );
}

fn threads(routes: &mut Routes) {
    let summary = "The transcript of this person's standing thread with a bot";
    routes.get("/v1/bots/{bot}/thread", PEOPLE, summary, async |call: ApiCall<BotId, ThreadQuery>| {
        call.blocking(|services, caller, bot, query| {
            services.tree_reads.standing_thread(caller, bot, query.before, query.limit)
        })
        .await
    });
    routes.get("/v1/threads/{id}", PEOPLE, "A thread's transcript", async |call: ApiCall<ThreadId, ThreadQuery>| {
        call.blocking(|services, caller, id, query| services.tree_reads.thread(caller, id, query.before, query.limit))
            .await
    });
    routes.post(
        "/v1/threads/{id}/stop",
        PEOPLE,
        "Stop awaiting what a thread handed out",
        async |call: ApiCall<ThreadId, Empty>| call.server.services.trees.stop_thread(&call.caller, call.path).await,
    );
}

fn jobs(routes: &mut Routes) {
    routes
        .post(
            "/v1/jobs",
            RUNTIMES,
            "Hand work to bots from an external runtime",
            async |call: ApiCall<(), Coordinate>| {
                call.server.services.jobs.job(&call.caller, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
    routes.get("/v1/inbox", RUNTIMES, "Results and questions, until acknowledged", async |call: ApiCall<(), Wait>| {
        call.server.services.jobs.inbox(&call.caller, call.input.wait).await
    });
    routes.post("/v1/inbox/ack", RUNTIMES, "Acknowledge inbox items", async |call: ApiCall<(), Acknowledge>| {
        call.server.services.jobs.acknowledge(&call.caller, call.input).await
    });
}
