//! What a thread remembers.

use serde_json::json;

use super::{
    PROVIDERS, await_cards, cancel, chat, config, failure_of,
    mock::{MockModel, MockReply},
    result_of, serve,
    toolserver::ToolServer,
};
use crate::support::{OPERATOR, TestServer, checks::assert_says, text};

#[test]
fn a_thread_remembers_through_a_kill_and_no_other_thread_does() {
    let model = MockModel::saying([MockReply::text("A fine name.")]);
    let mut server = serve(&model, "anthropic", "");
    chat(&server, "My cat is Biscuit");
    server.restart();
    chat(&server, "What is my cat called?");
    result_of(&server, &server.begin(OPERATOR, "a", "What is my cat called?"));
    let asked = model.requests();
    assert!(asked[1].mentions("Biscuit") && asked[1].mentions("A fine name.") && !asked[2].mentions("Biscuit"));
}

#[test]
fn a_long_turn_keeps_its_request_and_stays_within_the_context() {
    for provider in PROVIDERS {
        let page = |length| MockReply::call("mail__look", json!({"say": "é".repeat(length)}));
        let (model, tools) =
            (MockModel::saying((0..12).map(|_| page(1000)).chain([MockReply::text("Read")])), ToolServer::start());
        let server = TestServer::start(&config(&(model.table("main", provider) + "context = 10000"), &tools.table()));
        assert_eq!(chat(&server, "Read every page"), "Read");
        assert!(model.await_request(12).mentions("no longer fit"));
        assert!(model.requests().iter().all(|asked| asked.mentions("Read every page")));

        chat(&server, &format!("Opening {} closing", "ü".repeat(30_000)));
        let last = model.await_request(13);
        assert!(last.mentions("Opening") && last.mentions("closing") && last.mentions("left out here"));
        assert!(model.requests().iter().all(|asked| asked.body.to_string().len() < 30_000));
    }
}

#[test]
fn a_context_that_is_smaller_than_configured_is_found_out() {
    let model = MockModel::start(|asked| match asked.body["messages"].to_string().len() {
        _ if asked.last().contains("Impossible") => MockReply::error(400, "", "prompt is too long"),
        ..12_000 => MockReply::text("Noted."),
        _ => MockReply::error(400, "", "This model's maximum context length is 4096 tokens"),
    });
    let server = serve(&model, "openai", "");
    for n in 0..6 {
        assert_eq!(chat(&server, &format!("Part {n}: {}", "word ".repeat(600))), "Noted.");
    }
    let last = model.requests().pop().unwrap();
    assert!(last.mentions("Part 5") && !last.mentions("Part 0"));
    assert_says(&failure_of(&server, &server.ask("a", "Impossible")), "has no room");
}

#[test]
fn a_request_that_ended_unfinished_is_withdrawn_once() {
    let model = MockModel::saying([
        MockReply::Stall(String::new()),
        MockReply::text("Noon."),
        MockReply::error(401, "", "bad key"),
    ]);
    let mut server = serve(&model, "openai", "");
    let stopped = server.ask("a", "Order 500 baguettes");
    model.await_request(0);
    cancel(&server, &stopped);
    server.restart();
    chat(&server, "What time is it?");
    let next = model.await_request(1);
    let after =
        next.last().split_once(&format!("Assignment {stopped} was stopped")).expect("the next prompt says so").1;
    assert!(after.contains("What time is it?") && !after.contains("baguettes"), "{after}");

    let failed = server.ask("a", "Order 20 cakes");
    failure_of(&server, &failed);
    chat(&server, "And the date?");
    let history = model.await_request(3).body.to_string();
    assert_says(&history, &format!("Assignment {failed} failed (provider_error)"));
    assert_eq!(history.matches("no longer stands").count(), 2);
}

#[test]
fn a_rooms_stop_marks_the_request_in_the_history_and_in_the_latest_lines() {
    let model = MockModel::saying([MockReply::Stall(String::new())]);
    let server = serve(&model, "openai", "");
    let opened = server.post(OPERATOR, "/v1/rooms", json!({"goal": "Picnic", "name": "Ann", "seats": 1})).ok();
    let post = |route, body| server.post(&text(&opened["token"]), &format!("/v1/room/{route}"), body).ok();
    post("bots", json!({"bot": "a"}));
    post("say", json!({"text": "@a order 500 baguettes"}));
    model.await_request(0);
    post("stop", json!({}));
    post("say", json!({"text": "@a what time is it?"}));
    let next = model.await_request(1);
    assert_says(next.last(), "was stopped before it was finished");
    assert_says(next.last(), r#""text":"@a order 500 baguettes","note":"This request was stopped.""#);
}

#[test]
fn a_parked_request_is_withdrawn_only_once_it_is_stopped() {
    let model = MockModel::saying([MockReply::call("mail__send", json!({}))]);
    let tools = ToolServer::start();
    let server = serve(&model, "anthropic", &format!("level = 'ask'\n{}", tools.table()));
    let parked = server.ask("a", "Order 500 baguettes");
    await_cards(&server);
    chat(&server, "What time is it?");
    cancel(&server, &parked);
    chat(&server, "And the date?");
    assert_eq!([1, 2].map(|n| model.await_request(n).mentions("was stopped")), [false, true]);
}

#[test]
fn a_history_that_format_1_stored_is_still_read() {
    let model = MockModel::saying([]);
    let server = serve(&model, "openai", "");
    let first = server.ask("a", "Hello");
    let thread = text(&server.await_end(&first)["assignee"]["thread_id"]);
    let call =
        json!({"id": "c", "name": "look", "args": {}, "attached": null, "card": null, "stage": {"done": "A tabby"}});
    let step =
        json!({"assignment": first, "after_card": 0, "source": "", "text": "", "attached": null, "calls": [call]});
    let database = rusqlite::Connection::open(server.data().join("wardroom.db")).unwrap();
    database.execute("DELETE FROM thread_steps", []).unwrap();
    for (entry, n) in [json!({"prompt": "My cat is Biscuit"}), json!({"step": step})].iter().zip(7..) {
        database.execute("INSERT INTO thread_memory VALUES (?, ?, ?)", (&thread, n, entry.to_string())).unwrap();
    }
    chat(&server, "What is my cat called?");
    chat(&server, "And its coat?");
    let last = model.await_request(2);
    assert!(last.parts[0].1 == "My cat is Biscuit" && last.mentions("A tabby") && last.mentions("called?"));
}
