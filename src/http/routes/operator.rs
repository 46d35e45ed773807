//! Health, metrics, tokens and the configuration.

use actix_web::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use wardroom_core::Fault;
use wardroom_runtime::{
    RuntimeContext,
    admin::{MetricsScraper, TokenAdmin},
};
use wardroom_schema::{Refusal, TokenId, token::NewToken};

use super::callers::{ISSUERS, OPERATOR};
use crate::{
    http::{
        call::{Anyone, ApiCall},
        download::MetricsText,
        problem::Problem,
        route_table::{NoQuery, Routes},
    },
    server::{ConfigReloader, ReloadError},
};

#[derive(Serialize, ToSchema)]
struct Okay {
    ok: bool,
}

const OKAY: Okay = Okay { ok: true };

#[derive(Serialize, ToSchema)]
struct Readiness {
    ok: bool,
    /// `disk_full` while new work is refused. The server stays ready, so that a proxy still lets turns end.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'static str>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct TokenQuery {
    /// Only the tokens of this name, however old.
    name: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct RevokeQuery {
    /// End the token's work even though its holder has another live token. False by default.
    stop_work: Option<bool>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Reload {
    /// Take a file that drops what live work needs, and end that work. False by default.
    force: Option<bool>,
}

pub fn add(routes: &mut Routes) {
    routes
        .get("/healthz", Anyone, "Whether the process is up", async |_: ApiCall<(), NoQuery, ()>| Ok::<_, Fault>(OKAY));
    routes.get(
        "/readyz",
        Anyone,
        "Whether it has reconciled, and can write",
        async |context: &RuntimeContext, _: ApiCall<(), NoQuery, ()>| {
            context
                .health()
                .map(|()| Readiness { ok: true, warning: context.is_disk_full().then_some(Refusal::DiskFull.code()) })
        },
    );
    routes.get(
        "/metrics",
        OPERATOR,
        "Metrics, for Prometheus",
        async |metrics: &MetricsScraper, call: ApiCall<(), NoQuery>| {
            call.blocking(metrics, |metrics, _, (), _| metrics.scrape().map(MetricsText)).await
        },
    );
    routes
        .post("/v1/tokens", ISSUERS, "Issue a token", async |token_admin: &TokenAdmin, call: ApiCall<(), NewToken>| {
            token_admin.issue_token(&call.caller, call.input, call.idempotency_key).await
        })
        .idempotent();
    routes.get(
        "/v1/tokens",
        OPERATOR,
        "List the tokens, without their secrets",
        async |token_admin: &TokenAdmin, call: ApiCall<(), TokenQuery>| {
            call.blocking(token_admin, |token_admin, _, (), query| token_admin.list_tokens(query.name.as_deref())).await
        },
    );
    routes.delete(
        "/v1/tokens/{id}",
        ISSUERS,
        "Revoke a token. Its work ends if its holder has no other",
        async |token_admin: &TokenAdmin, call: ApiCall<TokenId, RevokeQuery>| {
            token_admin.revoke_token_as(&call.caller, call.path, call.input.stop_work.unwrap_or_default()).await
        },
    );
    routes.post("/v1/config/reload", OPERATOR, "Read the configuration file again", reload);
}

async fn reload(reloader: &ConfigReloader, ApiCall { input, .. }: ApiCall<(), Reload>) -> Result<Okay, Problem> {
    match reloader.reload(input.force.unwrap_or_default()).await {
        Ok(()) => Ok(OKAY),
        Err(ReloadError::BadFile(error)) => Err(Problem::new(StatusCode::BAD_REQUEST, "bad_config", error)),
        Err(ReloadError::Runtime(fault)) => Err(fault.into()),
    }
}
