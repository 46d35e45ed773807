//! `limits.person_spend` with model bots and rooms, and `GET /v1/spend`.

use base64::prelude::*;
use reqwest::Method;
use serde_json::{Value, json};
use wardroom_schema::Timestamp;

use super::{PRICES, open_room, report};
use crate::{
    model_engine::{
        loopback::Loopback,
        mock::{MockModel, MockReply, delta, finish, stream},
        toolserver::{PICTURE, ToolServer},
    },
    operations::{rows, succeeds},
    support::{
        HttpReply, OPERATOR, TestServer,
        checks::{assert_has, assert_says, column},
        eventually, text,
    },
};

/// `more` goes on from the table of the bot `a`. The period is long, so that no test meets its end.
fn config(model: &MockModel, amount: f64, more: &str) -> String {
    format!(
        "[limits]\nperson_spend = {{ amount = {amount}, currency = 'USD', per = '36500d' }}\n{}{PRICES}\
         [bots.b]\nengine = 'model'\nmodel = 'main'\n[bots.a]\nengine = 'model'\nmodel = 'main'\n{more}",
        model.table("main", "openai")
    )
}

fn looping() -> MockModel {
    MockModel::start(|_| MockReply::call("list_bots", json!({})))
}

fn send(server: &TestServer, token: &str) -> HttpReply {
    server.post(token, "/v1/bots/a/messages", json!({"text": "Again", "thread": "new"}))
}

#[test]
fn a_turn_stops_at_the_limit_which_outlasts_restarts_tokens_and_retention() {
    let model = looping();
    let mut server = TestServer::start(&config(&model, 3.0, ""));
    let ann = server.person("Ann");
    let hello = json!({"text": "Look for ever"});
    let root = text(&server.post_keyed(&ann, "/v1/bots/a/messages", "first", &hello).ok()["id"]);
    let record = server.await_end(&root);
    assert_has(&record, json!({"outcome": "budget", "usage": {"cost": 3.0}}));
    assert_says(&text(&record["outcome_detail"]), "spending limit");
    assert_eq!(model.requests().len(), 3);
    assert_eq!(server.post_keyed(&ann, "/v1/bots/a/messages", "first", &hello).ok()["id"], root);
    server.post(&ann, &format!("/v1/assignments/{root}/retry"), json!({})).refused(429, "over_budget");
    server.assert_sound();

    server.configure(&config(&model, 3.0, "[retention]\nkeep = '1ms'"));
    server.restart();
    eventually(|| (rows(&server, "roots") == 0).then_some(()));
    let ann = server.person("Ann");
    let run = json!({"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "Hi"}]});
    server.post(&ann, "/v1/agents/a", run).refused(429, "over_budget");
    open_room(&server, &ann, "Dinner on Friday").refused(429, "over_budget");
    let asked = server.run(&["ask", "a", "Hello", "--token", &ann]);
    assert!(!asked.status.success());
    assert_says(&String::from_utf8_lossy(&asked.stderr), "spending limit");

    let refused = server.request(Method::POST, &ann, "/v1/bots/a/messages").json(&hello).send().unwrap();
    let wait: i64 = refused.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    let until: Timestamp = HttpReply(429, refused.json().unwrap())
        .refused(429, "over_budget")
        .rsplit(' ')
        .next()
        .and_then(|until| until.parse().ok())
        .unwrap();
    assert!((until.0 / 1000 - jiff::Timestamp::now().as_second() - wait).abs() < 30, "{wait} {until}");
    assert_eq!(model.requests().len(), 3);

    server.reload(&config(&model, 4.0, "")).ok();
    assert_has(&server.await_end(&text(&send(&server, &ann).ok()["id"])), json!({"usage": {"cost": 1.0}}));
}

#[test]
fn many_trees_at_once_spend_no_more_than_one_would() {
    let model = MockModel::start(|_| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        MockReply::call("list_bots", json!({}))
    });
    let server = TestServer::start(&config(&model, 3.0, "slots = 16"));
    let ann = server.person("Ann");
    let replies: Vec<_> = std::thread::scope(|scope| {
        let senders = Vec::from_iter((0..16).map(|_| scope.spawn(|| send(&server, &ann))));
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    for reply in replies.into_iter().filter(|reply| reply.1["code"] != "over_budget") {
        assert_has(&server.await_end(&text(&reply.ok()["id"])), json!({"outcome": "budget"}));
    }
    assert_eq!(model.requests().len(), 3);
    assert_eq!(report(&server, "")["totals"][0]["cost"], 3.0);
    server.assert_sound();
}

#[test]
fn a_request_waits_only_near_the_limit_and_only_for_its_own_person() {
    let model = MockModel::start(|asked| match asked.mentions("for ever") {
        true => MockReply::Stall(String::new()),
        false => MockReply::text("Done"),
    });
    let server = TestServer::start(&config(&model, 1000.0, ""));
    let (ann, bob) = (server.person("Ann"), server.person("Bob"));
    let stalled = server.begin(&ann, "a", "Think for ever");
    model.await_request(0);
    assert_has(&server.await_end(&text(&send(&server, &ann).ok()["id"])), json!({"outcome": "done"}));

    server.reload(&config(&model, 2.0, "")).ok();
    let waiting = text(&send(&server, &ann).ok()["id"]);
    assert_has(&server.await_end(&text(&send(&server, &bob).ok()["id"])), json!({"outcome": "done"}));
    assert_eq!(model.requests().len(), 3);
    server.reload(&config(&model, 1000.0, "")).ok();
    server.post(&ann, &format!("/v1/assignments/{stalled}/cancel"), json!({})).ok();
    assert_has(&server.await_end(&waiting), json!({"outcome": "done"}));
    server.assert_sound();
}

#[test]
fn a_call_that_is_approved_past_the_limit_is_made_once() {
    let (model, tools) = (MockModel::saying([MockReply::call("mail__send", json!({"to": "Bo"}))]), ToolServer::start());
    let server = TestServer::start(&config(&model, 1.0, &format!("level = 'ask'\n{}", tools.table())));
    let ann = server.person("Ann");
    let root = server.begin(&ann, "a", "Write to Bo");
    let card = eventually(|| server.open_cards(&ann)[0]["id"].as_str().map(String::from));
    send(&server, &ann).refused(429, "over_budget");
    server.post(&ann, &format!("/v1/cards/{card}"), json!({"allow": true})).ok();
    assert_has(&server.await_end(&root), json!({"outcome": "budget"}));
    assert_eq!(column(&tools.calls(), "name"), ["send"]);
    assert_has(&server.get(OPERATOR, "/v1/effects").ok(), json!({"effects": [{"state": "accepted"}]}));
    assert_eq!(model.requests().len(), 1);
    server.assert_sound();
}

#[test]
fn a_reply_that_is_stopped_or_reports_no_usage_is_not_free() {
    let words = delta(json!({"content": "So"}));
    let model = MockModel::saying([
        MockReply::Stall(stream(std::slice::from_ref(&words))),
        MockReply::frames(&[words, finish("stop")]),
    ]);
    let server = TestServer::start(&config(&model, 1.0, ""));
    let (ann, bob) = (server.person("Ann"), server.person("Bob"));
    let stopped = server.begin(&ann, "a", "Think");
    model.await_request(0);
    server.post(&ann, &format!("/v1/assignments/{stopped}/cancel"), json!({})).ok();
    eventually(|| server.record(&stopped)["usage"].is_object().then_some(()));
    assert_has(&server.await_end(&server.begin(&bob, "a", "Think")), json!({"outcome": "done"}));

    for (name, token) in [("Ann", ann), ("Bob", bob)] {
        let row = report(&server, &format!("person={name}"))["rows"][0].take();
        let request_bytes = model.requests()[0].body.to_string().len() as f64;
        let tokens = row["estimated"].as_f64().unwrap() * 100.0;
        assert!(
            row["cost"] == row["estimated"] && (request_bytes / 5.0..request_bytes / 3.0).contains(&tokens),
            "{row}"
        );
        send(&server, &token).refused(429, "over_budget");
    }
    server.assert_sound();
}

#[test]
fn a_rooms_opener_pays_for_its_steps_and_the_rules_take_over_at_the_limit() {
    let model = MockModel::start(|_| MockReply::text("No JSON"));
    let server = TestServer::start(&config(&model, 1.0, "[rooms]\nmodel = 'main'"));
    let ann = server.person("Ann");
    let seat = text(&open_room(&server, &ann, "Picnic on Saturday").ok()["token"]);
    // The room would ask again after an answer that it cannot use.
    eventually(|| (rows(&server, "roots WHERE live = 0") > 0).then_some(()));
    assert_eq!(rows(&server, "roots WHERE outcome <> 'done'"), 0);
    assert_eq!(model.requests().len(), 1);
    assert_has(&report(&server, "")["rows"], json!([{"person": "Ann", "bot": "room.steps", "cost": 1.0}]));
    server.post(&seat, "/v1/room/say", json!({"text": "People can still talk"})).ok();
    server.post(&seat, "/v1/room/goal", json!({"goal": "Plan it"})).refused(429, "over_budget");
    server.assert_sound();
}

#[test]
fn a_rooms_opener_pays_for_its_photos() {
    let read = json!({"choices": [{"message": {"content": "A menu"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 100}});
    let eyes = Loopback::start(move |mut exchange| exchange.reply(200, "", &read));
    let rooms =
        format!("[rooms]\nphoto = 'eyes'\n[models.eyes]\nbase_url = 'http://{}'\nmodel = 'e'\n{PRICES}", eyes.address);
    let server = TestServer::start(&config(&MockModel::saying([]), 1.0, &rooms));
    let seat = text(&open_room(&server, &server.person("Ann"), "Picnic on Saturday").ok()["token"]);
    let upload = || {
        let request = server.request(Method::POST, &seat, "/v1/room/photo").header("content-type", "image/png");
        HttpReply::of(request.body(BASE64_STANDARD.decode(PICTURE).unwrap()))
    };
    upload().ok();
    upload().refused(429, "over_budget");
    assert_has(&report(&server, "")["rows"], json!([{"person": "Ann", "bot": "room.services", "cost": 1.0}]));
}

#[test]
fn the_operator_sees_spend_by_person_bot_and_day() {
    let model = MockModel::saying([]);
    let server = TestServer::start(&config(&model, 9.0, "[bots.w]"));
    let (ann, bob) = (server.person("Ann"), server.person("Bob"));
    for (token, bot) in [(&*ann, "a"), (&ann, "a"), (&ann, "b"), (&bob, "b")] {
        server.await_end(&server.begin(token, bot, "Hello"));
    }
    server.begin(&bob, "w", "Hello");
    let turn = server.claim("w");
    let step = text(&server.in_turn(&turn, "steps", json!({"key": "k", "kind": "model", "name": "m"})).ok()["id"]);
    server.in_turn(&turn, &format!("steps/{step}"), json!({"usage": {"input_tokens": 7}})).ok();

    let unpriced = json!({"cost": null, "currency": null, "model_calls": 1, "input_tokens": 7});
    let by_person = report(&server, "by=person");
    let costs = json!([{"person": "Ann", "cost": 3.0, "input_tokens": 300}, {"person": "Bob", "cost": 1.0}, unpriced]);
    assert_has(
        &by_person,
        json!({"rows": costs, "totals": [{"cost": 4.0, "currency": "USD"}, unpriced], "next": null}),
    );
    assert!(by_person["rows"][0].get("bot").is_none());
    assert_has(&report(&server, "by=bot&bot=b")["rows"], json!([{"bot": "b", "cost": 2.0, "model_calls": 2}]));
    let first = report(&server, "person=Ann&by=bot&limit=1");
    assert_has(&first, json!({"rows": [{"bot": "a", "cost": 2.0}], "totals": [{"cost": 3.0}], "next": 1}));
    assert_has(&report(&server, "person=Ann&by=bot&after=1"), json!({"rows": [{"bot": "b"}], "next": null}));

    let day = text(&report(&server, "by=day")["rows"][0]["day"]);
    assert_eq!(report(&server, &format!("by=day&since={day}&until={day}"))["rows"][0]["day"], day);
    assert_eq!(report(&server, "until=2d")["rows"], Value::Array(Vec::new()));
    server.get(OPERATOR, "/v1/spend?by=week").refused(400, "invalid_arguments");
    let printed = succeeds(&server, &["spend", "--by", "person", "--person", "Ann"]);
    let lines = Vec::from_iter(printed.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    assert!(lines[1].starts_with("- Ann - 3.0000 USD 3 300") && lines[2].starts_with("total"), "{printed}");
}
