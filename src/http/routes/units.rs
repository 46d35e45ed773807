//! Shipping code, and the signed pushes that start its maintenance.

use actix_web::http::header::CONTENT_TYPE;
use bytes::Bytes;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;
use wardroom_core::Fault;
use wardroom_schema::{
    Refusal, Text, UnitId, lossy_json,
    runtime::{Empty, Lineage, Origin},
    unit::{RebasePull, RecoverUnit, Repo, Ship, UnitLogQuery, UnitQuery, WakeUnit},
};

use super::{
    callers::{OPERATOR, STAFF, STAFF_AND_RUNTIMES},
    triggers::hooks::check_secret,
    wait::WaitQuery,
};
use crate::{
    http::{
        call::{ApiCall, WebhookSenders},
        problem::Problem,
        route_table::{NoQuery, Routes},
    },
    server::{CurrentConfig, Units},
};

#[derive(Serialize, ToSchema)]
struct Rebasing {
    /// The units that began to rebase their pull requests, or will when they end.
    units: Vec<UnitId>,
}

pub fn add(routes: &mut Routes) {
    routes
        .post(
            "/v1/units",
            STAFF_AND_RUNTIMES,
            "Ship a task, a pull request or a plan",
            async |units: &Units, call: ApiCall<(), Ship>| {
                units.ship(&call.caller, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
    routes.get(
        "/v1/units",
        STAFF,
        "List units and plans, newest first",
        async |units: &Units, call: ApiCall<(), UnitQuery>| {
            call.blocking(units, |units, caller, (), query| units.list(caller, query)).await
        },
    );
    routes.get(
        "/v1/units/{id}",
        STAFF_AND_RUNTIMES,
        "A unit, once it has ended or needs a person",
        async |units: &Units, call: ApiCall<UnitId, WaitQuery>| {
            units.unit(&call.caller, call.path, call.input.wait).await
        },
    );
    routes.get(
        "/v1/units/{id}/events",
        STAFF_AND_RUNTIMES,
        "A unit's events",
        async |units: &Units, call: ApiCall<UnitId, UnitLogQuery>| units.log(&call.caller, call.path, call.input).await,
    );
    routes.get(
        "/v1/units/{id}/actions",
        STAFF_AND_RUNTIMES,
        "Whether a unit can be recovered or rebased now",
        async |units: &Units, call: ApiCall<UnitId, NoQuery>| units.actions(&call.caller, call.path).await,
    );
    routes.post(
        "/v1/units/{id}/stop",
        STAFF_AND_RUNTIMES,
        "Stop a unit, or a whole plan",
        async |units: &Units, call: ApiCall<UnitId, Empty>| units.stop(&call.caller, call.path).await,
    );
    routes.post(
        "/v1/units/{id}/release",
        OPERATOR,
        "Let a unit or a plan go on that a restore holds",
        async |units: &Units, call: ApiCall<UnitId, Empty>| units.release(call.path).await,
    );
    routes.post(
        "/v1/units/{id}/wake",
        STAFF_AND_RUNTIMES,
        "Answer an idle unit's wait",
        async |units: &Units, call: ApiCall<UnitId, WakeUnit>| units.wake(&call.caller, call.path, call.input).await,
    );
    routes.post(
        "/v1/units/{id}/recover",
        STAFF_AND_RUNTIMES,
        "Have an ended unit go on",
        async |units: &Units, call: ApiCall<UnitId, RecoverUnit>| {
            units.recover(&call.caller, call.path, call.input).await
        },
    );
    routes
        .post(
            "/v1/pulls/rebase",
            STAFF_AND_RUNTIMES,
            "Rebase a pull request onto its base",
            async |units: &Units, call: ApiCall<(), RebasePull>| {
                units.rebase(&call.caller, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
    routes.post_raw(
        "/v1/watches/{name}",
        WebhookSenders,
        "Deliver a forge's push event, with its signature",
        handle_push,
    );
}

/// A repeat does no harm: a pull request that already contains its base is left as it is.
async fn handle_push(
    units: &Units,
    config: &CurrentConfig,
    ApiCall { path: name, input: body, request, .. }: ApiCall<Text, Bytes, ()>,
) -> Result<Rebasing, Problem> {
    let config = config.get();
    let watch = config.watches.get(&name).ok_or(Fault::not_found("watch"))?;
    check_secret(&watch.secret_env, &request, &body)?;
    let is_form =
        request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/x-www-form"));
    let in_form = form_urlencoded::parse(&body).find(|(field, _)| is_form && field == "payload");
    let event = lossy_json::from_slice::<Value>(in_form.as_ref().map_or(&body[..], |(_, json)| json.as_bytes()));
    let event = event.map_err(|_| Refusal::invalid("a push event is JSON"))?;

    let is_watched_repo =
        event["repository"]["full_name"].as_str().is_some_and(|repo| repo.eq_ignore_ascii_case(&watch.repo));
    let base = match event["ref"].as_str().and_then(|name| name.strip_prefix("refs/heads/")) {
        Some(base) if is_watched_repo => base,
        _ => return Ok(Rebasing { units: Vec::new() }),
    };
    let origin = Origin::new(Lineage::Person, watch.person.clone(), None);
    let repo = Repo { forge: watch.forge.clone(), name: watch.repo.clone() };
    Ok(Rebasing { units: units.rebase_after_base_moved(&name, origin, &repo, base, watch.model_rounds).await? })
}
