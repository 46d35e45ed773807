//! Reading the steps of turns, and forking from one.

use wardroom_runtime::trees::{TreeReads, Trees};
use wardroom_schema::{
    RootId, StepId,
    runtime::{NewFork, StepQuery},
};

use super::callers::{OPERATOR, PEOPLE};
use crate::http::{
    call::ApiCall,
    route_table::{NoQuery, Routes},
};

pub fn add(routes: &mut Routes) {
    routes.get(
        "/v1/roots/{id}/steps",
        PEOPLE,
        "A tree's steps, oldest first",
        async |reads: &TreeReads, call: ApiCall<RootId, StepQuery>| {
            reads.steps(&call.caller, call.path, call.input).await
        },
    );
    routes.get(
        "/v1/steps/{id}",
        PEOPLE,
        "A step, with its input and output for a reader who may see them",
        async |reads: &TreeReads, call: ApiCall<StepId, NoQuery>| reads.step(&call.caller, call.path).await,
    );
    routes
        .post(
            "/v1/steps/{id}/fork",
            OPERATOR,
            "Begin a root from the history before a step",
            async |trees: &Trees, call: ApiCall<StepId, NewFork>| {
                trees.fork(&call.caller, call.path, call.input, call.idempotency_key).await
            },
        )
        .idempotent_by_holder();
}
