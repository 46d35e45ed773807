//! What a room's bots add to its meter.

use super::{follower::FeedFollower, *};
use crate::{
    model_engine::mock::{MockModel, MockReply},
    support::eventually,
};

/// The scripted model reports 100 input tokens for each answer, so at this price an answer costs one unit.
const PRICES: &str = "price_in = 10000\nprice_out = 0";

fn serve(lead: &MockModel, scout: &MockModel) -> (TestServer, TestRoom) {
    let server = TestServer::start(&format!(
        "{}{PRICES}\ncurrency = 'USD'\n{}{PRICES}\ncurrency = 'EUR'\n\
         [bots.lead]\nengine = 'model'\nmodel = 'dollars'\n[bots.scout]\nengine = 'model'\nmodel = 'euros'\n{UNPACED}",
        lead.table("dollars", "openai"),
        scout.table("euros", "openai"),
    ));
    let room = TestRoom::open(&server);
    server.post(&room.ann, "/v1/room/bots", json!({"bot": "lead"})).ok();
    (server, room)
}

fn meter_after(server: &TestServer, room: &TestRoom, calls: u32) -> Value {
    let meter = || FeedFollower::open(server, &room.watcher).state["cost_meter"].take();
    eventually(|| Some(meter()).filter(|meter| meter["calls"].as_u64() >= Some(calls.into())))
}

#[test]
fn a_stopped_turns_spend_counts_once() {
    let lead = MockModel::saying([MockReply::call("list_rooms", json!({})), MockReply::Stall(String::new())]);
    let scout = MockModel::saying([]);
    let (mut server, room) = serve(&lead, &scout);
    say(&server, &room.ann, "room", "@lead look around");
    lead.await_request(1);
    server.post(&room.ann, "/v1/room/stop", json!({})).ok();
    server.restart();
    let meter = meter_after(&server, &room, 1);
    assert_eq!((&meter["spent"], &meter["currency"]), (&json!(1), &json!("USD")));
    server.assert_sound();
}

#[test]
fn work_handed_out_of_the_room_counts_in_its_own_currency() {
    let hand_off = MockReply::call("coordinate_bots", json!({"bot_ids": ["scout"], "message": "Find a hall"}));
    let lead = MockModel::saying([hand_off, MockReply::text("Asked."), MockReply::text("The mill.")]);
    let scout = MockModel::saying([MockReply::text("The mill is free.")]);
    let (server, room) = serve(&lead, &scout);
    let mut feed = FeedFollower::open(&server, &room.watcher);
    say(&server, &room.ann, "room", "@lead where?");
    lead.await_request(2);
    let spent = json!([{"spent": 3, "currency": "USD"}, {"spent": 1, "currency": "EUR"}]);
    assert_eq!(
        meter_after(&server, &room, 4),
        json!({"spent": 3, "currency": "USD", "calls": 4, "by_currency": spent})
    );
    feed.until_line("The mill.");
    server.assert_sound();
}
