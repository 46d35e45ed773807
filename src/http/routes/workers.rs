//! The worker engine: a bot in any language, on any machine.

use serde_json::Value;
use wardroom_core::Result;
use wardroom_schema::{
    CardId, EffectId, TurnId,
    runtime::{Claim, Effect, EffectResult, End, NewCard, NewEffect, Progress},
};

use super::{
    callers::{TURNS, WORKERS},
    wait::Wait,
};
use crate::http::{
    call::ApiCall,
    route_table::{NoQuery, Routes},
};

pub fn add(routes: &mut Routes) {
    routes
        .post(
            "/v1/turns/claim",
            WORKERS,
            "Take turns, waiting for one if asked to",
            async |call: ApiCall<(), Claim>| {
                call.server.services.turns.claim(&call.caller, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    routes.post("/v1/turns/{id}/end", TURNS, "End a turn; a repeat is harmless", async |call: ApiCall<TurnId, End>| {
        call.server.services.turns.end(&call.caller, call.path, call.input).await
    });
    routes
        .post("/v1/turns/{id}/tools/{name}", TURNS, "Call a tool; a refusal is `{ok: false, code, reason}`", call_tool)
        .idempotent();
    routes.get(
        "/v1/turns/{id}/tools",
        TURNS,
        "The tools that this turn may call",
        async |call: ApiCall<TurnId, NoQuery>| call.server.services.tools.tools(&call.caller, call.path).await,
    );
    routes.post(
        "/v1/turns/{id}/progress",
        TURNS,
        "Renew the lease, and read steering",
        async |call: ApiCall<TurnId, Progress>| {
            call.server.services.turns.progress(&call.caller, call.path, call.input).await
        },
    );
    routes
        .post(
            "/v1/turns/{id}/effects",
            TURNS,
            "Record an outward action before making it",
            async |call: ApiCall<TurnId, NewEffect>| {
                call.server.services.turns.begin_effect(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    routes.post("/v1/turns/{id}/effects/{effect}", TURNS, "Say how an outward action went", report_effect);
    routes
        .post(
            "/v1/turns/{id}/cards",
            TURNS,
            "Raise a card without ending the turn",
            async |call: ApiCall<TurnId, NewCard>| {
                call.server.services.turns.raise_card(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    routes.get(
        "/v1/turns/{id}/cards/{card}",
        TURNS,
        "Wait for a card to be decided",
        async |call: ApiCall<(TurnId, CardId), Wait>| {
            call.server.services.turns.await_card(&call.caller, call.path.0, call.path.1, call.input.wait).await
        },
    );
}

async fn call_tool(call: ApiCall<(TurnId, String), Value>) -> Result<Value> {
    call.server
        .services
        .tools
        .call_tool(&call.caller, call.path.0, &call.path.1, call.input, call.idempotency_key)
        .await
}

async fn report_effect(call: ApiCall<(TurnId, EffectId), EffectResult>) -> Result<Effect> {
    call.server.services.turns.report_effect(&call.caller, call.path.0, call.path.1, call.input).await
}
