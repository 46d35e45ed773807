//! What people have spent, and erasing a person.

use wardroom_runtime::admin::{Eraser, SpendReports};
use wardroom_schema::{Text, spend::SpendQuery};

use super::callers::{ISSUERS, OPERATOR};
use crate::http::{
    call::ApiCall,
    route_table::{NoQuery, Routes},
};

pub fn add(routes: &mut Routes) {
    routes.get(
        "/v1/spend",
        OPERATOR,
        "What was spent, by person, bot and day",
        async |reports: &SpendReports, call: ApiCall<(), SpendQuery>| {
            call.blocking(reports, |reports, _, (), query| reports.report(query)).await
        },
    );
    routes.delete(
        "/v1/people/{name}",
        ISSUERS,
        "Stop a person's work, and erase their trees, threads, rooms, units and tokens",
        async |eraser: &Eraser, call: ApiCall<Text, NoQuery>| eraser.erase(&call.caller, &call.path).await,
    );
}
