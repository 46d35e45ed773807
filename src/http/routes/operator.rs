//! Health, metrics, the description of the API, tokens and the configuration.

use std::sync::LazyLock;

use actix_web::http::StatusCode;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use wardroom_actors::{Fault, metrics::METRICS};
use wardroom_schema::{TokenId, runtime::Empty, token::NewToken};

use super::OPERATOR;
use crate::http::{
    call::{Anyone, Call},
    download::Exposition,
    openapi,
    problem::Problem,
    table::{NoQuery, Table},
};

#[derive(Serialize, ToSchema)]
struct Okay {
    ok: bool,
}

const OKAY: Okay = Okay { ok: true };

static DOCUMENT: LazyLock<Value> = LazyLock::new(|| openapi::document(&super::table()));

pub fn add(table: &mut Table) {
    table.get("/healthz", Anyone, "Whether the process is up", async |_: Call<(), NoQuery, ()>| Ok::<_, Fault>(OKAY));
    table.get("/readyz", Anyone, "Whether it has reconciled, and can write", async |call: Call<(), NoQuery, ()>| {
        call.server.runtime.health().map(|()| OKAY)
    });
    table.get("/metrics", OPERATOR, "Metrics, for Prometheus", async |call: Call<(), NoQuery>| {
        call.blocking(|runtime, _, (), _| METRICS.scrape(runtime).map(Exposition)).await
    });
    table.get("/openapi.json", Anyone, "This document", async |_: Call<(), NoQuery, ()>| {
        Ok::<_, Fault>(DOCUMENT.clone())
    });
    table
        .post("/v1/tokens", OPERATOR, "Issue a token", async |call: Call<(), NewToken>| {
            call.server.runtime.issue_token(call.input, call.once).await
        })
        .keyed();
    table.get("/v1/tokens", OPERATOR, "List the tokens, without their secrets", async |call: Call<(), NoQuery>| {
        call.blocking(|runtime, _, (), _| runtime.list_tokens()).await
    });
    table.delete(
        "/v1/tokens/{id}",
        OPERATOR,
        "Revoke a token, and end its work",
        async |call: Call<TokenId, NoQuery>| call.server.runtime.revoke_token(call.path).await,
    );
    table.post("/v1/config/reload", OPERATOR, "Read the configuration file again", async |call: Call<(), Empty>| {
        call.server
            .reload()
            .await
            .map(|()| OKAY)
            .map_err(|error| Problem::new(StatusCode::BAD_REQUEST, "bad_config", error))
    });
}
