//! Forks of a model bot's steps.

use serde_json::{Value, json};

use super::{clerk, look, send, steps_of, whole_steps};
use crate::{
    model_engine::{
        await_cards, config, decide,
        mock::{MockModel, MockReply},
        result_of, serve,
        toolserver::ToolServer,
    },
    support::{
        HttpReply, OPERATOR, TestServer,
        checks::{assert_has, assert_says, column},
        text,
    },
};

fn try_fork(server: &TestServer, token: &str, step: &Value, body: Value) -> HttpReply {
    server.post(token, &format!("/v1/steps/{}/fork", text(&step["id"])), body)
}

fn fork(server: &TestServer, step: &Value, body: Value) -> String {
    text(&try_fork(server, OPERATOR, step, body).ok()["id"])
}

#[test]
fn a_fork_starts_from_the_history_before_its_step_and_changes_nothing_else() {
    let (model, tools) = (clerk(), ToolServer::start());
    let server = serve(&model, "openai", &tools.table());
    let ann = server.person("Ann");
    let ask = |words| {
        let root = text(&server.post(&ann, "/v1/bots/a/messages", json!({"text": words})).ok()["id"]);
        result_of(&server, &root);
        root
    };
    let [_, source, _] = ["I am Ann", "Where is my order?", "A later message"].map(ask);
    let (steps, events) = (steps_of(&server, OPERATOR, &source), server.events_of(&source));
    let before = model.requests().len();

    let forked = fork(&server, &steps[1], json!({"output": "delivered"}));
    let card = await_cards(&server)[0].take();
    assert_has(&card, json!({"root_id": forked, "person": "operator", "title": "Call mail.send"}));
    let (mut expected, found) = (model.await_request(4).body, model.await_request(before).body);
    *expected["messages"].as_array_mut().unwrap().last_mut().unwrap().get_mut("content").unwrap() = "delivered".into();
    assert_eq!(found, expected);
    assert_eq!(tools.calls().as_array().unwrap().len(), 6);
    decide(&server, &card, json!({"allow": true}));
    assert_eq!(result_of(&server, &forked), "delivered / (operator allowed this call.)\nRan send");
    assert_has(&server.record(&forked), json!({"fork_of": steps[1]["id"], "brief": "Where is my order?"}));
    assert_has(&whole_steps(&server, &forked)[0], json!({"name": "mail.look", "output": "delivered", "given": true}));

    let forks_of =
        |token, root: &str| column(&server.get(token, &format!("/v1/roots?fork_of={root}")).ok()["roots"], "id");
    assert_eq!(forks_of(OPERATOR, &source), [&*forked]);
    assert!(forks_of(OPERATOR, &forked).is_empty() && forks_of(&ann, &source).is_empty());
    assert_eq!(server.events_of(&source), events);
    server.get(&ann, &format!("/v1/roots/{forked}")).refused(404, "not_found");
    try_fork(&server, &ann, &steps[1], json!({})).refused(403, "wrong_token_kind");
    ask("One more");
    assert!(!model.requests().last().unwrap().mentions("delivered"));
    server.assert_sound();
}

#[test]
fn without_an_output_the_step_runs_again_with_the_instructions_and_model_that_are_named() {
    let (model, other, tools) = (clerk(), MockModel::saying([]), ToolServer::start());
    let models = model.table("main", "openai") + &other.table("other", "anthropic");
    let server = TestServer::start(&config(&models, &format!("instructions = 'Be brief'\n{}", tools.table())));
    let source = server.ask("a", "Where is my order?");
    result_of(&server, &source);
    let steps = steps_of(&server, OPERATOR, &source);

    result_of(&server, &fork(&server, &steps[4], json!({})));
    assert_eq!(model.await_request(3).body, model.await_request(2).body);
    let changed = fork(&server, &steps[1], json!({"model": "other", "instructions": "Be honest"}));
    assert_eq!(result_of(&server, &changed), "Ran look: lost_in_depot");
    assert!(other.await_request(0).system.ends_with("Be honest") && !other.await_request(0).system.contains("brief"));
    assert_eq!(column(&tools.calls(), "name"), ["look", "send", "look"]);

    assert_eq!(result_of(&server, &fork(&server, &steps[0], json!({"output": "I cannot say"}))), "I cannot say");
    let calls = json!({"calls": [{"name": "mail__look", "args": {"say": "!"}}]});
    assert_eq!(result_of(&server, &fork(&server, &steps[0], json!({"output": calls, "model": "other"}))), "Ran look!");
    for bad in [json!({"output": 3}), json!({"output": {"calls": [{}]}}), json!({"model": "none"})] {
        try_fork(&server, OPERATOR, &steps[0], bad).refused(400, "invalid_arguments");
    }
    server.assert_sound();
}

#[test]
fn no_approval_is_inherited_and_work_beneath_a_fork_asks_too() {
    let hand_off = || MockReply::call("coordinate_bots", json!({"bot_ids": ["scout"], "message": "Pay them"}));
    let model = MockModel::saying([send("answer"), MockReply::text("Sent"), hand_off(), MockReply::text("Asked")]);
    let tools = ToolServer::start();
    let server = serve(&model, "openai", &format!("level = 'ask'\n{}[bots.scout]", tools.table()));
    let source = server.ask("a", "Send it");
    decide(&server, &await_cards(&server)[0], json!({"allow": true}));
    result_of(&server, &source);

    let forked = fork(&server, &steps_of(&server, OPERATOR, &source)[1], json!({}));
    decide(&server, &await_cards(&server)[0], json!({"allow": false}));
    let child = server.claim("scout");
    assert_has(&child, json!({"root_id": forked, "level": "edits"}));
    assert_says(model.await_request(2).last(), "denied");
    assert_has(&tools.calls(), json!([{}]));

    let pay = || server.in_turn(&child, "effects", json!({"label": "pay", "args": {"sum": 5}}));
    let refused = pay();
    assert_has(&refused.1, json!({"code": "needs_approval", "card_id": await_cards(&server)[0]["id"]}));
    decide(&server, &await_cards(&server)[0], json!({"allow": true}));
    pay().ok();
    pay().refused(409, "needs_approval");
    let unkeyed =
        steps_of(&server, OPERATOR, &forked).as_array().unwrap().iter().find(|step| step["name"] == "pay").cloned();
    try_fork(&server, OPERATOR, &unkeyed.unwrap(), json!({})).refused(409, "not_forkable");
}

#[test]
fn a_worker_in_a_fork_needs_approval_after_its_bot_is_given_another_engine() {
    let model = MockModel::saying([]);
    let server = serve(&model, "openai", "[bots.payer]");
    let source = server.ask("payer", "Pay them");
    let pay = json!({"key": "pay", "kind": "tool", "name": "pay", "outward": true});
    server.in_turn(&server.claim("payer"), "steps", pay.clone()).ok();
    fork(&server, &steps_of(&server, OPERATOR, &source)[0], json!({}));
    let turn = server.claim("payer");
    server.reload(&config(&model.table("main", "openai"), "[bots.payer]\nengine = 'model'\nmodel = 'main'")).ok();
    server.in_turn(&turn, "steps", pay).refused(409, "needs_approval");
    server.in_turn(&turn, "effects", json!({"label": "pay"})).refused(409, "needs_approval");
}

#[test]
fn a_fork_with_more_room_than_its_source_keeps_the_brief_of_a_long_turn() {
    let looks = (0..13).map(|_| look(&"word ".repeat(1_600)));
    let (model, tools) = (MockModel::saying(looks.chain([MockReply::text("Read")])), ToolServer::start());
    let models = model.table("main", "openai") + "context = 16000\n";
    let server = TestServer::start(&config(&models, &format!("instructions = 'Read it all'\n{}", tools.table())));
    let source = server.ask("a", "Count the words");
    assert_eq!(result_of(&server, &source), "Read");
    result_of(&server, &fork(&server, &steps_of(&server, OPERATOR, &source)[26], json!({"instructions": "Read"})));
    assert!(model.await_request(14).mentions("Count the words"));
}
