//! Routes for webhooks, signals and routines, which start work without a person's message, and for notices of results.

pub mod hooks;
mod payload;

use serde_json::Value;
use wardroom_schema::{Text, notice::NoticeQuery, routine::RunQuery};

use super::callers::{PEOPLE, REQUESTERS};
use crate::http::{
    call::{Call, Senders},
    table::{NoQuery, Table},
};

pub fn add(table: &mut Table) {
    table.post_raw("/v1/hooks/{name}", Senders, "Deliver a webhook, with its secret or its signature", hooks::deliver);
    table
        .post("/v1/signals/{name}", REQUESTERS, "Fire the waits on a signal", async |call: Call<Text, Value>| {
            call.server.runtime.signal(&call.caller, &call.path, call.input, call.once).await
        })
        .keyed_by_holder();
    table.get("/v1/routines", PEOPLE, "List the routines, and when each next runs", async |call: Call<(), NoQuery>| {
        call.blocking(|runtime, caller, (), _| runtime.routines(caller)).await
    });
    table.get("/v1/routines/{name}/runs", PEOPLE, "List a routine's runs", async |call: Call<Text, RunQuery>| {
        call.blocking(|runtime, caller, name, query| runtime.routine_runs(caller, &name, query)).await
    });
    table.get("/v1/notices", PEOPLE, "Read notices past a cursor", async |call: Call<(), NoticeQuery>| {
        call.server.runtime.notices(&call.caller, call.input).await
    });
}
