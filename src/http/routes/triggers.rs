//! Routes for webhooks, signals and routines, which start work without a person's message, and for notices of results.

pub mod hooks;
mod payload;
mod sender;

use serde_json::Value;
use wardroom_runtime::{Notices, Routines, Signals};
use wardroom_schema::{Text, notice::NoticeQuery, routine::RunQuery};

use super::callers::{STAFF, STAFF_AND_RUNTIMES};
use crate::http::{
    call::{ApiCall, WebhookSenders},
    route_table::{NoQuery, Routes},
};

pub fn add(routes: &mut Routes) {
    routes.post_raw(
        "/v1/hooks/{name}",
        WebhookSenders,
        "Deliver a webhook, with its secret or its signature",
        hooks::deliver,
    );
    routes
        .post(
            "/v1/signals/{name}",
            STAFF_AND_RUNTIMES,
            "Fire the waits on a signal",
            async |signals: &Signals, call: ApiCall<Text, Value>| {
                signals.signal(&call.caller, &call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
    routes.get(
        "/v1/routines",
        STAFF,
        "List the routines, and when each next runs",
        async |routines: &Routines, call: ApiCall<(), NoQuery>| {
            call.blocking(routines, |routines, caller, (), _| routines.list(caller)).await
        },
    );
    routes.get(
        "/v1/routines/{name}/runs",
        STAFF,
        "List a routine's runs",
        async |routines: &Routines, call: ApiCall<Text, RunQuery>| {
            call.blocking(routines, |routines, caller, name, query| routines.runs(caller, &name, query)).await
        },
    );
    routes.get(
        "/v1/notices",
        STAFF,
        "Read notices past a cursor",
        async |notices: &Notices, call: ApiCall<(), NoticeQuery>| notices.list(&call.caller, call.input).await,
    );
}
