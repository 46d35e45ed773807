//! Starting work, reading it, and answering it: for people and for external runtimes.

use serde::Deserialize;
use utoipa::IntoParams;
use wardroom_core::{Fault, Result};
use wardroom_runtime::trees::{Jobs, TreeReads, Trees};
use wardroom_schema::{
    AssignmentId, BotId, CardId, EffectId, RootId, ThreadId, TurnId,
    runtime::{
        Acknowledge, Answer, Coordinate, Decision, EffectQuery, Empty, Message, Retry, RootQuery, ThreadListQuery,
        TreeView,
    },
    token::TokenKind::{Operator, Person, Runtime, Worker},
    unit::Resolution,
};

use super::{
    callers::{OPERATOR, PEOPLE, REQUESTERS, RUNTIMES},
    wait::WaitQuery,
};
use crate::{
    http::{
        call::{ApiCall, TokenKinds},
        download::ExportDownload,
        route_table::{NoQuery, Routes},
    },
    server::Units,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct TreeAtQuery {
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
        .post(
            "/v1/bots/{bot}/messages",
            PEOPLE,
            "Send a bot a message",
            async |trees: &Trees, call: ApiCall<BotId, Message>| {
                trees.message(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .takes_attachments()
        .idempotent_by_holder();
    let summary = "An assignment's record, once it has ended or needs input";
    routes.get(
        "/v1/assignments/{id}",
        REQUESTERS,
        summary,
        async |reads: &TreeReads, call: ApiCall<AssignmentId, WaitQuery>| {
            reads.assignment(&call.caller, call.path, call.input.wait).await
        },
    );
    routes
        .post(
            "/v1/assignments/{id}/answer",
            REQUESTERS,
            "Answer its question",
            async |trees: &Trees, call: ApiCall<AssignmentId, Answer>| {
                trees.answer(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
    routes.post(
        "/v1/assignments/{id}/cancel",
        REQUESTERS,
        "Stop it and all beneath it",
        async |trees: &Trees, call: ApiCall<AssignmentId, Empty>| trees.cancel(&call.caller, call.path).await,
    );
    routes.post(
        "/v1/assignments/{id}/release",
        OPERATOR,
        "Let a tree go on that a restore holds",
        async |trees: &Trees, call: ApiCall<AssignmentId, Empty>| trees.release(call.path).await,
    );
    routes
        .post(
            "/v1/assignments/{id}/retry",
            PEOPLE,
            "Try failed work again, as a new root",
            async |trees: &Trees, call: ApiCall<AssignmentId, Retry>| {
                trees.retry(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
    routes.get(
        "/v1/assignments/{id}/actions",
        PEOPLE,
        "Whether it can be retried now, and its retry if it has one",
        async |trees: &Trees, call: ApiCall<AssignmentId, NoQuery>| {
            trees.assignment_actions(&call.caller, call.path).await
        },
    );
    let anyone_with_bots = TokenKinds(&[Operator, Person, Runtime, Worker]);
    routes.get(
        "/v1/bots",
        anyone_with_bots,
        "Each bot's slots, queue and last claim",
        async |reads: &TreeReads, call: ApiCall<(), NoQuery>| Ok::<_, Fault>(reads.bots(&call.caller)),
    );
}

fn roots(routes: &mut Routes) {
    routes.get(
        "/v1/roots",
        PEOPLE,
        "List roots, newest first",
        async |reads: &TreeReads, call: ApiCall<(), RootQuery>| {
            call.blocking(reads, |reads, caller, (), query| reads.roots(caller, query)).await
        },
    );
    routes.get("/v1/roots/{id}", REQUESTERS, "A tree's records, now or at any event", tree);
    routes.get(
        "/v1/roots/{id}/events",
        PEOPLE,
        "A tree's events",
        async |reads: &TreeReads, call: ApiCall<RootId, EventQuery>| {
            let EventQuery { after, limit, wait } = call.input;
            reads.events(&call.caller, call.path, after.unwrap_or(0), limit, wait).await
        },
    );
    routes.get(
        "/v1/roots/{id}/export",
        PEOPLE,
        "A tree's log, as JSON Lines",
        async |reads: &TreeReads, call: ApiCall<RootId, NoQuery>| {
            reads.export(&call.caller, call.path).map(ExportDownload)
        },
    );
    routes.get(
        "/v1/turns/{id}/envelope",
        PEOPLE,
        "The prompt that a turn was given",
        async |reads: &TreeReads, call: ApiCall<TurnId, NoQuery>| reads.envelope(&call.caller, call.path).await,
    );
}

async fn tree(reads: &TreeReads, call: ApiCall<RootId, TreeAtQuery>) -> Result<TreeView> {
    match call.input.at {
        Some(seq) => reads.tree_at(&call.caller, call.path, seq).await,
        None => reads.tree(&call.caller, call.path).await,
    }
}

fn cards_and_effects(routes: &mut Routes) {
    routes.get(
        "/v1/cards",
        PEOPLE,
        "The cards that wait on this person",
        async |reads: &TreeReads, call: ApiCall<(), CardQuery>| {
            call.blocking(reads, |reads, caller, (), query| reads.cards(caller, query.after, query.limit)).await
        },
    );
    routes.get(
        "/v1/cards/{id}",
        PEOPLE,
        "A card, with who decided it",
        async |reads: &TreeReads, call: ApiCall<CardId, NoQuery>| reads.card(&call.caller, call.path).await,
    );
    routes
        .post("/v1/cards/{id}", PEOPLE, "Decide a card", async |trees: &Trees, call: ApiCall<CardId, Decision>| {
            trees.act_on_card(&call.caller, call.path, call.input, call.idempotency_key).await
        })
        .idempotent_by_holder();
    routes.get(
        "/v1/effects",
        PEOPLE,
        "List effects, newest tree first",
        async |units: &Units, call: ApiCall<(), EffectQuery>| {
            call.blocking(units, |units, caller, (), query| units.effects(caller, query)).await
        },
    );
    routes.post(
        "/v1/effects/{id}/resolve",
        OPERATOR,
        "Say how an uncertain effect went",
        async |units: &Units, call: ApiCall<EffectId, Resolution>| {
            units.resolve(&call.caller, call.path, call.input).await
        },
    );
}

fn threads(routes: &mut Routes) {
    routes.get(
        "/v1/threads",
        PEOPLE,
        "The caller's conversations, latest first",
        async |reads: &TreeReads, call: ApiCall<(), ThreadListQuery>| {
            call.blocking(reads, |reads, caller, (), query| reads.conversations(caller, query)).await
        },
    );
    let summary = "The transcript of this person's standing thread with a bot";
    routes.get(
        "/v1/bots/{bot}/thread",
        PEOPLE,
        summary,
        async |reads: &TreeReads, call: ApiCall<BotId, ThreadQuery>| {
            reads.standing_thread(&call.caller, call.path, call.input.before, call.input.limit).await
        },
    );
    routes.get(
        "/v1/threads/{id}",
        PEOPLE,
        "A thread's transcript",
        async |reads: &TreeReads, call: ApiCall<ThreadId, ThreadQuery>| {
            reads.thread(&call.caller, call.path, call.input.before, call.input.limit).await
        },
    );
    routes.get(
        "/v1/threads/{id}/actions",
        PEOPLE,
        "Whether the caller can write in a thread now",
        async |trees: &Trees, call: ApiCall<ThreadId, NoQuery>| trees.thread_actions(&call.caller, call.path),
    );
    routes.post(
        "/v1/threads/{id}/stop",
        PEOPLE,
        "Stop awaiting what a thread handed out",
        async |trees: &Trees, call: ApiCall<ThreadId, Empty>| trees.stop_thread(&call.caller, call.path).await,
    );
}

fn jobs(routes: &mut Routes) {
    routes
        .post(
            "/v1/jobs",
            RUNTIMES,
            "Hand work to bots from an external runtime",
            async |jobs: &Jobs, call: ApiCall<(), Coordinate>| {
                jobs.job(&call.caller, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
    routes.get(
        "/v1/inbox",
        RUNTIMES,
        "Results and questions, until acknowledged",
        async |jobs: &Jobs, call: ApiCall<(), WaitQuery>| jobs.inbox(&call.caller, call.input.wait).await,
    );
    routes.post(
        "/v1/inbox/ack",
        RUNTIMES,
        "Acknowledge inbox items",
        async |jobs: &Jobs, call: ApiCall<(), Acknowledge>| jobs.acknowledge(&call.caller, call.input).await,
    );
}
