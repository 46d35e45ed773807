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
    call::Call,
    table::{NoQuery, Table},
};

pub fn add(table: &mut Table) {
    table
        .post("/v1/turns/claim", WORKERS, "Take turns, waiting for one if asked to", async |call: Call<(), Claim>| {
            call.server.runtime.claim(&call.caller, call.input, call.once).await
        })
        .keyed();
    table.post("/v1/turns/{id}/end", TURNS, "End a turn; a repeat is harmless", async |call: Call<TurnId, End>| {
        call.server.runtime.end(&call.caller, call.path, call.input).await
    });
    table
        .post("/v1/turns/{id}/tools/{name}", TURNS, "Call a tool; a refusal is `{ok: false, code, reason}`", call_tool)
        .keyed();
    table.get(
        "/v1/turns/{id}/tools",
        TURNS,
        "The tools that this turn may call",
        async |call: Call<TurnId, NoQuery>| call.server.runtime.tools(&call.caller, call.path).await,
    );
    table.post(
        "/v1/turns/{id}/progress",
        TURNS,
        "Renew the lease, and read steering",
        async |call: Call<TurnId, Progress>| call.server.runtime.progress(&call.caller, call.path, call.input).await,
    );
    table
        .post(
            "/v1/turns/{id}/effects",
            TURNS,
            "Record an outward action before making it",
            async |call: Call<TurnId, NewEffect>| {
                call.server.runtime.begin_effect(&call.caller, call.path, call.input, call.once).await
            },
        )
        .keyed();
    table.post("/v1/turns/{id}/effects/{effect}", TURNS, "Say how an outward action went", report_effect);
    table
        .post(
            "/v1/turns/{id}/cards",
            TURNS,
            "Raise a card without ending the turn",
            async |call: Call<TurnId, NewCard>| {
                call.server.runtime.raise_card(&call.caller, call.path, call.input, call.once).await
            },
        )
        .keyed();
    table.get(
        "/v1/turns/{id}/cards/{card}",
        TURNS,
        "Wait for a card to be decided",
        async |call: Call<(TurnId, CardId), Wait>| {
            call.server.runtime.await_card(&call.caller, call.path.0, call.path.1, call.input.wait).await
        },
    );
}

async fn call_tool(call: Call<(TurnId, String), Value>) -> Result<Value> {
    call.server.runtime.call_tool(&call.caller, call.path.0, &call.path.1, call.input, call.once).await
}

async fn report_effect(call: Call<(TurnId, EffectId), EffectResult>) -> Result<Effect> {
    call.server.runtime.report_effect(&call.caller, call.path.0, call.path.1, call.input).await
}
