//! Cards that only the person can act on.

use serde_json::{Value, json};

use crate::support::{
    HttpReply, OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    text,
};

fn decide(server: &TestServer, card: &str, decision: Value) -> HttpReply {
    server.post(OPERATOR, &format!("/v1/cards/{card}"), decision)
}

/// A root parked on `cards` since before a kill. Gives its turn and the cards' ids.
fn parked_on(cards: Value) -> (TestServer, Value, Vec<String>) {
    let mut server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Pay the rent"), server.claim("a"));
    server.in_turn(&turn, "end", json!({"kind": "needs_input", "text": "", "cards": cards})).ok();
    server.restart();
    let open = server.open_cards(OPERATOR);
    assert_has(&open, cards);
    let ids = column(&open, "id");
    assert_has(&server.record(&root), json!({"status": "needs_input", "cards": ids}));
    (server, turn, ids)
}

#[test]
fn work_runs_on_once_every_card_is_decided_and_is_told_by_whom() {
    let (mut server, turn, cards) = parked_on(json!([
        {"kind": "approval", "title": "Transfer", "args": {"sum": 900}},
        {"kind": "action", "title": "Sign in to the bank"},
    ]));
    server.reply_to(&text(&turn["root_id"]), json!({"text": "yes"})).refused(409, "question_closed");
    decide(&server, &cards[0], json!({"text": "yes"})).refused(400, "invalid_arguments");
    decide(&server, &cards[0], json!({"allow": false})).ok();
    server.restart();
    decide(&server, &cards[0], json!({"allow": true})).refused(409, "question_closed");
    server.assert_idle("a");

    decide(&server, &cards[1], json!({"allow": true})).ok();
    let next = server.claim("a");
    let decided = |allow| json!({"decision": {"allow": allow}, "decided_by": {"name": "operator"}});
    assert_has(&next, json!({"kind": "answered", "decided": [decided(false), decided(true)]}));
    assert_says(&text(&next["envelope"]), "Transfer");
}

#[test]
fn a_typed_line_never_answers_an_approval() {
    let (server, turn, cards) = parked_on(json!([{"kind": "approval", "title": "Transfer"}]));
    assert_ne!(turn["root_id"], server.ask("a", "yes"));
    assert_eq!(column(&server.open_cards(OPERATOR), "id"), cards);
}

#[test]
fn a_card_completed_after_stop_starts_nothing() {
    let (mut server, turn, cards) = parked_on(json!([{"kind": "action", "title": "Sign in"}]));
    server.post(OPERATOR, &format!("/v1/threads/{}/stop", text(&turn["thread_id"])), json!({})).ok();
    server.restart();
    assert_eq!(server.open_cards(OPERATOR), json!([]));
    decide(&server, &cards[0], json!({"allow": true})).ok();
    server.assert_idle("a");
    assert_eq!(server.record(&text(&turn["root_id"]))["outcome"], "stopped");
}

#[test]
fn a_live_turn_that_waits_on_a_card_frees_its_slot_and_a_kill_closes_the_card() {
    let mut server = TestServer::start("[bots.a]\nslots = 1");
    let [_, second] = ["One", "Two"].map(|words| server.begin(OPERATOR, "a", words));
    let raise = |turn| text(&server.in_turn(turn, "cards", json!({"kind": "approval", "title": "Send"})).ok()["id"]);
    let turn = server.claim("a");
    server.assert_idle("a");
    let decided = raise(&turn);
    let sibling = server.claim("a");
    assert_eq!(sibling["root_id"], second);
    let abandoned = raise(&sibling);

    decide(&server, &decided, json!({"allow": true})).ok();
    let card = server.get(OPERATOR, &format!("/v1/turns/{}/cards/{decided}?wait=300", text(&turn["id"]))).ok();
    assert_has(&card, json!({"state": "answered", "decision": {"allow": true}}));
    server.restart_without_workers();
    decide(&server, &abandoned, json!({"allow": true})).refused(409, "question_closed");
}
