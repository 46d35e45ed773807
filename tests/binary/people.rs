//! What a person may spend, the operator's report of it, and erasing a person.

mod erasing;
mod spending;

use serde_json::{Value, json};

use crate::support::{HttpReply, OPERATOR, TestServer};

/// The scripted model reports 100 input tokens for each answer, so at this price an answer costs one unit.
const PRICES: &str = "price_in = 10000\nprice_out = 0\n";

fn report(server: &TestServer, query: &str) -> Value {
    server.get(OPERATOR, &format!("/v1/spend?{query}")).ok()
}

fn open_room(server: &TestServer, opener: &str, goal: &str) -> HttpReply {
    server.post(opener, "/v1/rooms", json!({"goal": goal, "name": "Ann", "seats": 1}))
}
