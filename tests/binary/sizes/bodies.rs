//! Long texts are stored once, and every route gives them whole.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use super::{BOTS, complete_helpers, long_text, tree, wide_tree};
use crate::{
    operations::{database, rows, succeeds},
    rooms::follower::FeedFollower,
    support::{
        OPERATOR, TestServer,
        checks::{assert_has, assert_says},
        eventually, text,
    },
};

#[test]
fn every_long_value_comes_back_whole_from_every_route_and_no_event_holds_it() {
    let mut server = TestServer::start(BOTS);
    let [brief, line, title, argument, choice, answer, error, result] =
        ["brief", "line", "title", "argument", "choice", "answer", "error", "result"].map(|name| long_text(name, 4000));
    let accepted = server.post(OPERATOR, "/v1/bots/lead/messages", json!({"text": brief})).ok();
    let (root, turn) = (text(&accepted["id"]), server.claim("lead"));
    assert_eq!(turn["brief"], brief);
    assert_says(&text(&turn["envelope"]), &brief);

    server.ask("lead", &line);
    let steer = server.in_turn(&turn, "progress", json!({})).ok()["steer"][0].take();
    assert_eq!(steer["text"], line);
    assert_says(&text(&steer["envelope"]), &line);
    let args = json!({"words": argument});
    let effect = server.in_turn(&turn, "effects", json!({"label": "mail", "args": args})).ok();
    assert_eq!(effect["args"], args);
    let card = json!({"kind": "question", "title": title, "args": args, "choices": [choice]});
    let end = json!({"kind": "needs_input", "cards": [card], "seen": 1, "evidence": {"errors": [error]}});
    server.in_turn(&turn, "end", end).ok();

    server.restart();
    assert_has(&server.open_cards(OPERATOR), json!([card]));
    assert_has(&server.get(OPERATOR, "/v1/effects").ok(), json!({"effects": [{"args": args}]}));
    assert_has(&server.record(&root), json!({"brief": brief, "question": title, "evidence": {"errors": [error]}}));
    server.reply_to(&root, json!({"text": answer})).ok();
    let turn = server.claim("lead");
    assert_has(&turn, json!({"answer": answer, "decided": [{"title": title, "decision": {"text": answer}}]}));
    server.in_turn(&turn, "effects", json!({"label": "mail", "args": args})).refused(409, "uncertain_effect");
    let status = server.in_turn(&turn, "tools/assignment_status", json!({"id": root})).ok();
    assert_eq!(status["assignment"]["brief"], brief);
    server.complete(&turn, &result);

    assert_has(&server.get(OPERATOR, "/v1/roots").ok(), json!({"roots": [{"brief": brief, "result": result}]}));
    let thread = server.get(OPERATOR, &format!("/v1/threads/{}", text(&accepted["thread_id"]))).ok();
    let said: Vec<_> = thread["messages"].as_array().unwrap().iter().map(|entry| text(&entry["text"])).collect();
    assert_eq!(said, [&brief, &line, &title, &answer, &result].map(String::clone));
    assert_eq!(
        server.get(OPERATOR, &format!("/v1/turns/{}/envelope", text(&turn["id"]))).ok()["envelope"],
        turn["envelope"]
    );
    assert_eq!(server.events_of(&root)[0]["brief"], brief);

    // The answer and the arguments are each in two events.
    assert_eq!(rows(&server, "bodies"), 8);
    assert_eq!(rows(&server, "assignment_events WHERE length(body) > 1000"), 0);
    server.assert_sound();

    let export =
        server.request(Method::GET, OPERATOR, &format!("/v1/roots/{root}/export")).send().unwrap().text().unwrap();
    assert_eq!(export, succeeds(&server, &["export", &root]));
    fs::write(server.home.path().join("export"), export).unwrap();
    for replay in [&["replay", "--json", "--file", "export"][..], &["replay", "--json", &root]] {
        assert_eq!(serde_json::from_str::<Value>(&succeeds(&server, replay)).unwrap(), tree(&server, &root));
    }
}

#[test]
fn a_resume_too_large_to_fill_at_once_is_whole_and_so_is_its_repeat() {
    let mut server = TestServer::start(BOTS);
    wide_tree(&server, 6);
    complete_helpers(&server, 6, 200_000);
    let claim = json!({"bots": ["lead"], "wait": 30});
    let claimed = server.post_keyed(OPERATOR, "/v1/turns/claim", "once", &claim).ok();
    let turn = &claimed["turns"][0];
    assert_eq!(turn["settled"].as_array().unwrap().len(), 6);
    for record in turn["settled"].as_array().unwrap() {
        let result = long_text(&text(&record["id"]), 200_000);
        assert!(record["result"] == result && text(&turn["envelope"]).contains(&result));
    }
    assert_eq!(rows(&server, "idempotency WHERE length(answer) > 20000"), 0);
    server.restart();
    assert!(server.post_keyed(OPERATOR, "/v1/turns/claim", "once", &claim).ok() == claimed);
}

#[test]
fn a_chat_run_tells_long_texts_whole() {
    let server = TestServer::start(BOTS);
    let [brief, part, words, question] = ["brief", "part", "words", "question"].map(|name| long_text(name, 4000));
    let input = json!({"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "Go"}]});
    let mut run = FeedFollower::of(server.request(Method::POST, OPERATOR, "/v1/agents/lead").json(&input));
    let turn = server.claim("lead");
    server.hand(&turn, "helper", &brief);
    server.complete(&turn, "");
    server.complete(&server.claim("helper"), &part);
    server.complete(&server.claim("lead"), &format!("{words}\nNEEDS INPUT: {question}"));
    let events = Value::from_iter(std::iter::from_fn(|| run.event()));
    let asked = json!({"type": "RUN_FINISHED", "outcome": {"interrupts": [{"message": server.open_cards(OPERATOR)[0]["title"]}]}});
    assert_has(&events, json!([{}, {"description": brief}, {"result": part}, {}, {"delta": words}, {}, asked]));
}

#[test]
fn a_body_is_shared_within_one_persons_work_and_goes_with_the_last_tree_that_has_it() {
    let server = TestServer::start(BOTS);
    let (ann, bob) = (server.person("ann"), server.person("bob"));
    let words = long_text("marker", 9000);
    let [first, second, bobs] = [&ann, &ann, &bob].map(|person| server.begin(person, "lead", &words));
    assert_eq!((rows(&server, "bodies"), rows(&server, "body_references")), (2, 3));

    let prune = |root: &str, keep: &str| {
        server.post(OPERATOR, &format!("/v1/assignments/{root}/cancel"), json!({})).ok();
        server.reload(&format!("{BOTS}[retention]\nkeep = \"{keep}\"")).ok();
        eventually(|| {
            (rows(&server, &format!("streams WHERE id = '{root}'")) + rows(&server, "pruned") == 0).then_some(())
        });
        server.assert_sound();
    };
    prune(&first, "1ms");
    assert_eq!(rows(&server, "bodies"), 2);
    assert_eq!(server.record(&second)["brief"], words);
    prune(&second, "2ms");
    assert_eq!(rows(&server, "bodies WHERE owner = 'ann'"), 0);
    assert_eq!(server.record(&bobs)["brief"], words);
}

#[test]
fn a_backup_carries_bodies() {
    let mut server = TestServer::start(BOTS);
    let words = long_text("brief", 9000);
    let root = server.ask("lead", &words);
    succeeds(&server, &["backup", "copy.db"]);
    server.replace_data(|server| drop(succeeds(server, &["restore", "copy.db"])));
    assert_eq!(server.record(&root)["brief"], words);
}

#[test]
fn a_damaged_body_or_reference_is_found_and_stops_only_its_own_tree() {
    let damages = [
        ("UPDATE bodies SET json = replace(json, 'harmed', 'healed')", "does not match its digest"),
        ("DELETE FROM bodies WHERE json LIKE '%harmed%'", "is missing"),
        (
            "UPDATE assignment_events SET body = replace(body, '\"work\"', '\"notify\"') WHERE stream = 'ROOT'",
            "event 1 was changed",
        ),
    ];
    for (damage, finding) in damages {
        let mut server = TestServer::start(BOTS);
        let harmed = server.begin(OPERATOR, "helper", &long_text("harmed", 9000));
        let sound = server.begin(OPERATOR, "helper", &long_text("sound", 9000));
        server.kill();
        database(&server).execute(&damage.replace("ROOT", &harmed), []).unwrap();
        for command in [&["verify"][..], &["export", &harmed]] {
            let output = server.run(command);
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(!output.status.success() && printed.contains(&harmed) && printed.contains(finding), "{printed}");
        }
        server.boot();
        assert_has(&server.ready("helper").into(), json!([{"root_id": sound, "brief": long_text("sound", 9000)}]));
        server.get(OPERATOR, &format!("/v1/assignments/{harmed}")).refused(500, "damaged");
    }
}
