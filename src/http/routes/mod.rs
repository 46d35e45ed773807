//! Every route, by who calls it.

mod batch;
mod browsers;
mod callers;
mod chat;
mod feeds;
mod hosting;
mod inputs;
mod members;
mod operator;
mod people;
mod protocols;
mod rooms;
mod steps;
mod triggers;
mod units;
mod wait;
mod work;
mod workers;

use std::sync::LazyLock;

use serde_json::Value;
use wardroom_core::Fault;

use super::{
    call::{Anyone, ApiCall},
    openapi,
    route_table::{NoQuery, Routes},
};

static DOCUMENT: LazyLock<Value> = LazyLock::new(|| openapi::document(&table()));

pub fn table() -> Routes {
    let mut routes = Routes::default();
    workers::add(&mut routes);
    batch::add(&mut routes);
    work::add(&mut routes);
    steps::add(&mut routes);
    protocols::add(&mut routes);
    chat::add(&mut routes);
    triggers::add(&mut routes);
    rooms::add(&mut routes);
    members::add(&mut routes);
    inputs::add(&mut routes);
    feeds::add(&mut routes);
    hosting::add(&mut routes);
    units::add(&mut routes);
    operator::add(&mut routes);
    people::add(&mut routes);
    browsers::add(&mut routes);
    routes.get("/openapi.json", Anyone, "This document", async |_: ApiCall<(), NoQuery, ()>| {
        Ok::<_, Fault>(DOCUMENT.clone())
    });
    routes
}
