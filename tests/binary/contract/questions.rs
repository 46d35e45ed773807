//! Questions asked in words, and the ways in which they are answered.

use std::thread;

use serde_json::{Value, json};

use crate::support::{
    OPERATOR, TestServer,
    checks::{assert_has, assert_says, column},
    text,
};

const QUESTION: &str = "I looked.\n\nNEEDS INPUT: Which colour?\nDefault: blue";

/// A child at `level` asks, and the server is killed. Gives the child, and the turn that its question wakes.
fn child_asks(level: &str) -> (TestServer, String, Value) {
    let mut server = TestServer::start(&format!("[bots.lead]\n[bots.painter]\nlevel = '{level}'"));
    let (_, child) = server.delegate("lead", "painter", "Paint the door");
    server.complete(&server.claim("painter"), QUESTION);
    server.restart();
    let woken = server.claim("lead");
    assert_has(&woken, json!({"kind": "resume", "settled": [], "asked": [{"id": child, "question": "Which colour?"}]}));
    (server, child, woken)
}

#[test]
fn a_root_parks_on_its_question_until_the_next_line_in_its_thread() {
    let mut server = TestServer::start("[bots.a]");
    let (root, turn) = (server.ask("a", "Paint the door"), server.claim("a"));
    server.complete(&turn, QUESTION);
    server.restart();
    let parked = server.get(OPERATOR, &format!("/v1/assignments/{root}?wait=300")).ok();
    assert_has(&parked, json!({"status": "needs_input", "question": "Which colour?"}));
    let card = json!({"id": parked["question_id"], "kind": "question", "title": "Which colour?", "choices": ["blue"]});
    assert_has(&server.open_cards(OPERATOR), json!([card]));

    assert_eq!(server.ask("a", "Green"), root);
    server.restart();
    let answered = server.claim("a");
    assert_has(&answered, json!({"kind": "answered", "answer": "Green", "brief": "Paint the door"}));
    server.complete(&answered, "Painted");
    assert_has(&server.record(&root), json!({"result": "Painted", "answered_by": "person", "question": null}));
    let transcript = server.get(OPERATOR, &format!("/v1/threads/{}", text(&turn["thread_id"]))).ok();
    assert_eq!(
        column(&transcript["messages"], "text"),
        ["Paint the door", "I looked.", "Which colour?", "Green", "Painted"]
    );
}

#[test]
fn of_two_racing_answers_one_wins_and_neither_answers_a_later_question() {
    let mut server = TestServer::start("[bots.a]");
    let root = server.ask("a", "Paint the door");
    server.complete(&server.claim("a"), QUESTION);
    let question = server.record(&root)["question_id"].take();
    let answer = |server: &TestServer, words| server.reply_to(&root, json!({"text": words, "question_id": question}));
    let (red, green) = thread::scope(|scope| {
        let red = scope.spawn(|| answer(&server, "Red"));
        let green = answer(&server, "Green");
        (red.join().unwrap(), green)
    });
    let (winner, loser) = if red.0 == 200 { ("Red", green) } else { ("Green", red) };
    loser.refused(409, "question_closed");

    server.restart();
    let turn = server.claim("a");
    assert_eq!(turn["answer"], winner);
    server.complete(&turn, QUESTION);
    answer(&server, "Pink").refused(409, "question_closed");
    assert_eq!(server.record(&root)["status"], "needs_input");
}

#[test]
fn below_full_access_the_person_answers_and_the_requester_waits_again() {
    let (mut server, child, woken) = child_asks("ask");
    server.complete(&woken, "The person has been asked");
    server.restart();
    server.assert_idle("lead");
    server.assert_idle("painter");
    let card = text(&server.open_cards(OPERATOR)[0]["id"]);
    server.post(OPERATOR, &format!("/v1/cards/{card}"), json!({"choice": "blue"})).ok();
    let turn = server.claim("painter");
    assert_has(&turn, json!({"kind": "answered", "answer": "blue"}));
    server.complete(&turn, "Painted");
    assert_has(&server.claim("lead"), json!({"asked": [], "settled": [{"id": child, "result": "Painted"}]}));
    server.assert_sound();
}

#[test]
fn at_full_access_the_requester_answers_and_the_person_is_not_asked() {
    let (mut server, child, woken) = child_asks("full");
    assert_eq!(server.open_cards(OPERATOR), json!([]));
    assert_eq!(server.hand(&woken, "painter", "Red"), child);
    server.complete(&woken, "Answered");
    server.restart();
    let turn = server.claim("painter");
    assert_has(&turn, json!({"assignment_id": child, "kind": "answered", "answer": "Red"}));
    assert_says(&text(&turn["envelope"]), "@lead");
    assert_eq!(server.record(&child)["answered_by"], "lead");
}

#[test]
fn the_default_stands_when_the_requester_says_nothing_even_in_its_rerun() {
    let (mut server, child, _) = child_asks("full");
    server.restart_without_workers();
    let rerun = server.claim("lead");
    assert_has(&rerun, json!({"asked": [{"id": child}]}));
    server.complete(&rerun, "No opinion");
    assert_has(&server.claim("painter"), json!({"kind": "answered", "answer": "blue"}));
    assert_eq!(server.record(&child)["answered_by"], "default");
}

#[test]
fn the_persons_answer_replaces_a_default() {
    let (mut server, child, woken) = child_asks("full");
    server.complete(&woken, "No opinion");
    server.restart();
    let card = text(&woken["asked"][0]["question_id"]);
    server.post(OPERATOR, &format!("/v1/cards/{card}"), json!({"text": "Black"})).ok();
    assert_eq!(server.claim("painter")["answer"], "Black");
    assert_eq!(server.record(&child)["answered_by"], "person");
}

#[test]
fn a_chief_answers_for_the_person_in_work_that_it_did_not_hand_out() {
    let mut server = TestServer::start("[bots.chief]\nchief = true\n[bots.a]");
    let root = server.ask("a", "Paint the door");
    server.complete(&server.claim("a"), QUESTION);
    server.restart();
    server.ask("chief", "Unblock everyone");
    let turn = server.claim("chief");
    let listed = server.in_turn(&turn, "tools/list_questions", json!({})).ok();
    let answer = json!({"question_id": listed["questions"][0]["id"], "text": "Red"});
    assert_has(&server.in_turn(&turn, "tools/answer_question", answer).ok(), json!({"ok": true}));
    server.restart();
    assert_has(&server.claim("a"), json!({"assignment_id": root, "answer": "Red"}));
    assert_eq!(server.record(&root)["answered_by"], "chief");
}
