//! What is recorded, and what that takes.

use serde_json::{Value, json};

use super::{clerk, look, read, steps_of, whole_steps};
use crate::{
    model_engine::{
        PROVIDERS, chat, config, effects, failure_of,
        mock::{MockModel, MockReply},
        result_of, serve,
        toolserver::ToolServer,
    },
    operations::{database, rows},
    support::{
        OPERATOR, TestServer,
        checks::{assert_has, assert_says},
        eventually, text,
    },
};

/// The requests of all trees, as their steps give them back, oldest first.
fn recorded_requests(server: &TestServer) -> Vec<Value> {
    let roots = server.get(OPERATOR, "/v1/roots?limit=500").ok()["roots"].take();
    let trees = roots.as_array().unwrap().iter().rev().map(|root| whole_steps(server, &text(&root["id"])));
    trees.flat_map(|steps| steps.as_array().unwrap().clone()).filter(|step| step["kind"] == "model").collect()
}

#[test]
fn each_request_and_call_is_a_step_and_an_outward_one_is_its_effect() {
    for provider in PROVIDERS {
        let (model, tools) = (clerk(), ToolServer::start());
        let server = serve(&model, provider, &tools.table());
        let root = server.ask("a", "Where is my order?");
        let said = result_of(&server, &root);

        let steps = whole_steps(&server, &root);
        let usage = json!({"model_calls": 1, "input_tokens": 100, "output_tokens": 10});
        let request = json!({"kind": "model", "name": "main", "state": "done", "outward": false, "usage": usage});
        let lookup = json!({
            "kind": "tool", "name": "mail.look", "state": "done", "outward": false,
            "input": {"say": ": lost_in_depot"}, "output": "Ran look: lost_in_depot", "error": null,
        });
        let mail = json!({"id": effects(&server)[0]["id"], "outward": true, "input": {"then": "answer"}, "output": "Ran send"});
        assert_has(&steps, json!([request, lookup, request, mail, request]));
        assert_has(&steps[0]["output"], json!({"calls": [{"name": "mail__look"}]}));
        assert_has(&steps[4], json!({"output": {"text": said}, "previous_id": steps[2]["id"]}));
        assert_has(&server.record(&root), json!({"usage": {"model_calls": 3, "input_tokens": 300}}));

        let page =
            server.get(OPERATOR, &format!("/v1/roots/{root}/steps?limit=3&after={}", text(&steps[0]["id"]))).ok();
        assert_has(&page, json!({"steps": [{"name": "mail.look"}, {}, {}], "next": steps[3]["id"]}));
        server.assert_sound();
    }
}

#[test]
fn every_request_comes_back_as_it_was_sent_though_the_window_moves() {
    for provider in PROVIDERS {
        let model = MockModel::start(|asked| match asked.results()[..] {
            _ if asked.last().contains("Fail") && !asked.last().contains("no longer stands") => {
                MockReply::error(401, "", "no")
            }
            [] => look(&"é".repeat(1500)),
            _ => MockReply::text("ok"),
        });
        let tools = ToolServer::start();
        let table = model.table("main", provider) + "context = 12000\nextra = { service_tier = 'auto' }";
        let mut server = TestServer::start(&config(&table, &tools.table()));
        for n in 0..10 {
            if n == 4 {
                failure_of(&server, &server.ask("a", "Fail"));
                server.restart();
            }
            chat(&server, &format!("Part {n}"));
        }
        let sent: Vec<_> = model.requests().into_iter().map(|asked| asked.body).collect();
        assert!(!sent.last().unwrap().to_string().contains("Part 0"));
        let recorded = recorded_requests(&server);
        assert_eq!(Vec::from_iter(recorded.iter().map(|step| step["input"].clone())), sent);
        assert!(recorded.windows(2).all(|pair| pair[1]["previous_id"] == pair[0]["id"]));
        assert_eq!(rows(&server, "thread_memory"), 0);

        // What was left out is still in the record, and comes back with the room for it.
        server.reload(&config(&model.table("main", provider), &tools.table())).ok();
        chat(&server, "And now?");
        assert!(model.requests().last().unwrap().mentions("Part 0"));
        server.assert_sound();
    }
}

#[test]
fn a_threads_bytes_grow_in_line_with_its_length_and_a_long_text_is_stored_once() {
    let model = MockModel::saying([look(&"needle".repeat(1000))]);
    let tools = ToolServer::start();
    let server = serve(&model, "anthropic", &tools.table());
    let sum = |rows: &str| -> f64 { database(&server).query_row(rows, [], |row| row.get(0)).unwrap() };
    chat(&server, "Look");
    assert_eq!(sum(r#"SELECT count(*) FROM bodies WHERE json LIKE '%Ran lookneedle%'"#), 1.0);
    let sizes = [(); 3].map(|()| {
        for n in 0..15 {
            chat(&server, &format!("Message {n}"));
        }
        sum("SELECT sum(length(json)) FROM bodies")
    });
    assert!(sizes[2] - sizes[1] < 1.1 * (sizes[1] - sizes[0]), "{sizes:?}");
}

#[test]
fn a_tools_error_and_a_failed_request_show_as_errors() {
    let calls = MockReply::Calls(vec![("mail__send".into(), json!({"then": "fail"})), ("nonesuch".into(), json!({}))]);
    let model = MockModel::saying([MockReply::error(500, "", "overloaded"), calls]);
    let tools = ToolServer::start();
    let server = serve(&model, "openai", &tools.table());
    let root = server.ask("a", "Send it");
    result_of(&server, &root);
    let steps = whole_steps(&server, &root);
    let failed = json!({"state": "failed", "output": null});
    assert_has(&steps, json!([failed, {"state": "done"}, failed, failed, {"state": "done"}]));
    for (n, words) in [(0, "overloaded"), (2, "reported an error"), (3, "no tool with this name")] {
        assert_says(&text(&steps[n]["error"]), words);
    }
}

#[test]
fn a_changed_or_missing_body_is_found() {
    for change in ["UPDATE bodies SET json = replace(json, 'lost_in', 'safe_in')", "DELETE FROM bodies"] {
        let (model, tools) = (clerk(), ToolServer::start());
        let mut server = serve(&model, "openai", &tools.table());
        chat(&server, "Where is my order?");
        server.kill();
        database(&server).execute(&format!("{change} WHERE json LIKE '%Ran look: lost_in_depot%'"), []).unwrap();
        let verified = server.run(&["verify"]);
        assert!(!verified.status.success());
        assert_says(&String::from_utf8_lossy(&[verified.stdout, verified.stderr].concat()), "in event 6, body ");
    }
}

#[test]
fn steps_go_with_their_tree_and_the_thread_goes_on() {
    let model =
        MockModel::saying([MockReply::text("Noted."), MockReply::call("ask_person", json!({"question": "Which?"}))]);
    let server = serve(&model, "openai", "");
    let first = server.ask("a", "My cat is Biscuit");
    result_of(&server, &first);
    let parked = server.ask("a", "Feed it");
    model.await_request(1);
    server.reload(&config(&model.table("main", "openai"), "[retention]\nkeep = \"1ms\"")).ok();
    eventually(|| (rows(&server, "streams") == 1 && rows(&server, "pruned") == 0).then_some(()));

    assert_eq!(rows(&server, "bodies WHERE json LIKE '%Biscuit%'"), 0);
    let request = read(&server, OPERATOR, &steps_of(&server, OPERATOR, &parked)[0]);
    assert_eq!(request["input"]["messages"][1], json!({"erased": true}));
    server.assert_sound();
    eventually(|| (server.record(&parked)["status"] == "needs_input").then_some(()));
    server.reply_to(&parked, json!({"text": "Fish"})).ok();
    let last = model.await_request(2);
    assert!(last.mentions("Feed it") && last.mentions("Fish") && !last.mentions("Biscuit"));
}
