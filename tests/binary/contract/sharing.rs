//! One answer to the same request.

use serde_json::{Value, json};

use crate::support::{
    TestServer,
    checks::{assert_has, assert_says},
    eventually, text,
};

const CONFIG: &str = "[bots.one]\n[bots.two]\n[bots.clerk]";
const REQUEST: &str = "List every invoice that is overdue by more than thirty days.";

/// Two bots ask the clerk the same, and the server is killed. Gives the second request, and the clerk's one turn.
fn asked_twice() -> (TestServer, String, Value) {
    let mut server = TestServer::start(CONFIG);
    let (_, first) = server.delegate("one", "clerk", REQUEST);
    server.claim("clerk");
    let (_, second) = server.delegate("two", "clerk", &REQUEST.to_uppercase().replace('.', " !"));
    server.assert_idle("clerk");
    let joined = json!({"kind": "shared_answer", "id": first});
    assert_has(
        &eventually(|| Some(server.record(&second)["waiting_on"].take()).filter(|on| on["id"] == first)),
        joined,
    );
    server.restart_without_workers();
    let [turn] = <[_; 1]>::try_from(server.ready("clerk")).unwrap();
    assert_eq!(turn["assignment_id"], first);
    (server, second, turn)
}

#[test]
fn one_turn_answers_both_requesters() {
    let (mut server, second, turn) = asked_twice();
    server.complete(&turn, "Invoices 4 and 9");
    server.restart();
    for lead in ["one", "two"] {
        assert_says(&text(&server.claim(lead)["settled"][0]["result"]), "Invoices 4 and 9");
    }
    assert_has(&server.record(&second), json!({"outcome": "done", "executions": 0}));
    server.assert_sound();
}

#[test]
fn the_second_runs_its_own_turn_when_the_first_fails() {
    let (mut server, second, turn) = asked_twice();
    server.in_turn(&turn, "end", json!({"kind": "failed", "text": "No ledger"})).ok();
    server.restart();
    assert_has(&server.claim("clerk"), json!({"assignment_id": second, "kind": "first"}));
}

#[test]
fn other_words_or_another_persons_request_get_a_turn_of_their_own() {
    let server = TestServer::start(CONFIG);
    server.delegate("one", "clerk", REQUEST);
    server.delegate("two", "clerk", &REQUEST.replace("thirty", "sixty"));
    server.begin(&server.person("ann"), "two", "Mine");
    server.hand(&server.claim("two"), "clerk", REQUEST);
    assert_eq!(server.ready("clerk").len(), 3);
}
