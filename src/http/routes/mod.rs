//! Every route, by who calls it.

mod batch;
mod browsers;
mod callers;
mod feeds;
mod hosting;
mod inputs;
mod members;
mod operator;
mod protocols;
mod rooms;
mod triggers;
mod units;
mod wait;
mod work;
mod workers;

use std::sync::LazyLock;

use serde_json::Value;
use wardroom_core::Fault;

use super::{
    call::{Anyone, Call},
    openapi,
    table::{NoQuery, Table},
};

static DOCUMENT: LazyLock<Value> = LazyLock::new(|| openapi::document(&table()));

pub fn table() -> Table {
    let mut table = Table::default();
    workers::add(&mut table);
    batch::add(&mut table);
    work::add(&mut table);
    protocols::add(&mut table);
    triggers::add(&mut table);
    rooms::add(&mut table);
    members::add(&mut table);
    inputs::add(&mut table);
    feeds::add(&mut table);
    hosting::add(&mut table);
    units::add(&mut table);
    operator::add(&mut table);
    browsers::add(&mut table);
    table.get("/openapi.json", Anyone, "This document", async |_: Call<(), NoQuery, ()>| {
        Ok::<_, Fault>(DOCUMENT.clone())
    });
    table
}
