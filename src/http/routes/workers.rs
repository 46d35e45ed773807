//! The worker engine: a bot in any language, on any machine.

use serde_json::Value;
use wardroom_core::Result;
use wardroom_runtime::{Tools, turns::Turns};
use wardroom_schema::{
    CardId, EffectId, StepId, TurnId,
    runtime::{Claim, Effect, EffectResult, End, NewCard, NewEffect, NewStep, Progress, StepResult},
};

use super::{
    callers::{TURNS, WORKERS},
    wait::WaitQuery,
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
            async |turns: &Turns, call: ApiCall<(), Claim>| {
                turns.claim(&call.caller, call.input, call.idempotency_key).await
            },
        )
        .long_poll()
        .idempotent();
    routes.post(
        "/v1/turns/{id}/end",
        TURNS,
        "End a turn; a repeat is harmless",
        async |turns: &Turns, call: ApiCall<TurnId, End>| turns.end(&call.caller, call.path, call.input).await,
    );
    routes
        .post("/v1/turns/{id}/tools/{name}", TURNS, "Call a tool; a refusal is `{ok: false, code, reason}`", call_tool)
        .idempotent();
    routes.get(
        "/v1/turns/{id}/tools",
        TURNS,
        "The tools that this turn may call",
        async |tools: &Tools, call: ApiCall<TurnId, NoQuery>| tools.tools(&call.caller, call.path).await,
    );
    routes.post(
        "/v1/turns/{id}/progress",
        TURNS,
        "Renew the lease, and read steering",
        async |turns: &Turns, call: ApiCall<TurnId, Progress>| {
            turns.progress(&call.caller, call.path, call.input).await
        },
    );
    routes
        .post(
            "/v1/turns/{id}/effects",
            TURNS,
            "Record an outward action before making it",
            async |turns: &Turns, call: ApiCall<TurnId, NewEffect>| {
                turns.begin_effect(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    routes.post("/v1/turns/{id}/effects/{effect}", TURNS, "Say how an outward action went", report_effect);
    routes.post(
        "/v1/turns/{id}/steps",
        TURNS,
        "Begin a step, or read what it gave if it has finished; a repeat is harmless",
        async |turns: &Turns, call: ApiCall<TurnId, NewStep>| {
            turns.begin_step(&call.caller, call.path, call.input).await
        },
    );
    routes.post(
        "/v1/turns/{id}/steps/{step}",
        TURNS,
        "End a step; a repeat is harmless",
        async |turns: &Turns, call: ApiCall<(TurnId, StepId), StepResult>| {
            turns.end_step(&call.caller, call.path.0, call.path.1, call.input).await
        },
    );
    routes
        .post(
            "/v1/turns/{id}/cards",
            TURNS,
            "Raise a card without ending the turn",
            async |turns: &Turns, call: ApiCall<TurnId, NewCard>| {
                turns.raise_card(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent();
    routes.get(
        "/v1/turns/{id}/cards/{card}",
        TURNS,
        "Wait for a card to be decided",
        async |turns: &Turns, call: ApiCall<(TurnId, CardId), WaitQuery>| {
            turns.await_card(&call.caller, call.path.0, call.path.1, call.input.wait).await
        },
    );
}

async fn call_tool(tools: &Tools, call: ApiCall<(TurnId, String), Value>) -> Result<Value> {
    tools.call_tool(&call.caller, call.path.0, &call.path.1, call.input, call.idempotency_key).await
}

async fn report_effect(turns: &Turns, call: ApiCall<(TurnId, EffectId), EffectResult>) -> Result<Effect> {
    turns.report_effect(&call.caller, call.path.0, call.path.1, call.input).await
}
