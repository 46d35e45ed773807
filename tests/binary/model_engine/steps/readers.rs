//! Who gets to read what a step holds.

use reqwest::Method;
use serde_json::{Value, json};

use super::{read, steps_of};
use crate::{
    commands::printed,
    model_engine::{
        mock::{MockModel, MockReply},
        result_of, serve,
        toolserver::ToolServer,
    },
    rooms::follower::FeedFollower,
    support::{OPERATOR, TestServer, checks::assert_has, text},
};

const IN_INSTRUCTIONS: &str = "marmalade";
const IN_ARGUMENT: &str = "quince";
const IN_RESULT: &str = "Ran look";
const IN_ERROR: &str = "Ran send";

fn fetch(server: &TestServer, token: &str, path: &str) -> String {
    server.request(Method::GET, token, path).send().unwrap().error_for_status().unwrap().text().unwrap()
}

/// All that the routes tell a token about a tree.
fn everything(server: &TestServer, token: &str, root: &str) -> String {
    let steps = steps_of(server, token, root);
    let thread = text(&server.record(root)["assignee"]["thread_id"]);
    let of_root = ["", "?at=9", "/events", "/export", "/steps"].map(|route| format!("/v1/roots/{root}{route}"));
    let of_steps = steps.as_array().unwrap().iter().map(|step| format!("/v1/steps/{}", text(&step["id"])));
    let others = [
        format!("/v1/assignments/{root}"),
        format!("/v1/threads/{thread}"),
        format!("/v1/turns/{}/envelope", text(&steps[0]["turn_id"])),
    ];
    let lists = ["roots", "effects", "cards", "notices", "bots"].map(|list| format!("/v1/{list}"));
    of_root.into_iter().chain(of_steps).chain(others).chain(lists).map(|path| fetch(server, token, &path)).collect()
}

#[test]
fn an_owner_gets_names_and_times_and_tools_only_if_the_bot_shows_them() {
    for show_tools in [false, true] {
        let calls = vec![
            ("mail__look".into(), json!({})),
            ("mail__send".into(), json!({"then": "fail"})),
            ("coordinate_bots".into(), json!({"bot_ids": [IN_ARGUMENT], "message": "Help"})),
        ];
        let (model, tools) =
            (MockModel::saying([MockReply::Calls(calls), MockReply::text("Done")]), ToolServer::start());
        let bot = format!("instructions = '{IN_INSTRUCTIONS}'\nshow_tools = {show_tools}\n{}[bots.b]", tools.table());
        let server = serve(&model, "openai", &bot);
        let (ann, bob) = (server.person("Ann"), server.person("Bob"));
        let root = server.begin(&ann, "a", "Look");
        result_of(&server, &root);

        let markers = |token| {
            [IN_INSTRUCTIONS, IN_ARGUMENT, IN_RESULT, IN_ERROR]
                .map(|marker| everything(&server, token, &root).contains(marker))
        };
        assert_eq!(markers(OPERATOR), [true; 4]);
        assert_eq!(markers(&ann), [false, show_tools, show_tools, show_tools]);
        let steps = steps_of(&server, &ann, &root);
        assert_eq!(steps, steps_of(&server, OPERATOR, &root));
        assert_has(&read(&server, &ann, &steps[0]), json!({"withheld": true, "input": null, "output": null}));
        assert_has(&read(&server, &ann, &steps[1]), json!({"withheld": !show_tools}));
        server.get(&bob, &format!("/v1/steps/{}", text(&steps[1]["id"]))).refused(404, "not_found");

        for token in [&ann, OPERATOR] {
            std::fs::write(
                server.home.path().join("export"),
                fetch(&server, token, &format!("/v1/roots/{root}/export")),
            )
            .unwrap();
            let replayed = printed(server.run(&["replay", "--file", "export", "--json"]));
            assert_has(
                &serde_json::from_str::<Value>(&replayed).unwrap(),
                json!({"assignments": [{"result": "Done"}]}),
            );
        }
    }
}

#[test]
fn an_owners_feed_has_no_steps_content() {
    let calls = vec![("mail__look".into(), json!({"then": "wait"})), ("mail__send".into(), json!({"then": "fail"}))];
    let (model, tools) = (MockModel::saying([MockReply::Calls(calls), MockReply::text("Done")]), ToolServer::start());
    let server = serve(&model, "openai", &format!("instructions = '{IN_INSTRUCTIONS}'\n{}", tools.table()));
    let ann = server.person("Ann");
    let root = server.begin(&ann, "a", "Look");
    tools.await_call();
    let mut feed = FeedFollower::of(server.request(Method::POST, &ann, &format!("/v1/roots/{root}/feed")));
    tools.answer_waiting_calls();
    let frames = Value::from_iter(std::iter::from_fn(|| feed.event())).to_string();
    assert!(frames.contains("mail.send") && frames.contains("Done"), "{frames}");
    assert_eq!([IN_INSTRUCTIONS, IN_RESULT, IN_ERROR].map(|marker| frames.contains(marker)), [false; 3]);
}

#[test]
fn a_providers_error_that_quotes_the_request_is_kept_from_the_owner() {
    for quotes_system in [true, false] {
        let model = MockModel::start(move |asked| match asked.results()[..] {
            [] => MockReply::call("mail__look", json!({})),
            _ => MockReply::error(
                400,
                "",
                &format!("Bad input: {:?}", if quotes_system { &asked.system } else { asked.last() }),
            ),
        });
        let tools = ToolServer::start();
        let server = serve(&model, "openai", &format!("instructions = '{IN_INSTRUCTIONS}'\n{}", tools.table()));
        let ann = server.person("Ann");
        let root = server.begin(&ann, "a", "Look");
        assert_has(&server.await_end(&root), json!({"outcome": "provider_error"}));
        let seen = everything(&server, &ann, &root);
        assert!(!seen.contains(IN_INSTRUCTIONS) && !seen.contains(IN_RESULT));
        assert!(text(&read(&server, OPERATOR, &steps_of(&server, OPERATOR, &root)[2])["error"]).contains("Bad input"));
    }
}

#[test]
fn equal_results_have_different_digests_so_an_owner_can_confirm_no_guess() {
    let calls = MockReply::Calls(vec![("mail__look".into(), json!({})), ("mail__look".into(), json!({"again": 1}))]);
    let (model, tools) = (MockModel::saying([calls]), ToolServer::start());
    let server = serve(&model, "openai", &tools.table());
    let root = server.ask("a", "Look");
    assert_eq!(result_of(&server, &root), "Ran look\nRan look");
    let events = server.events_of(&root);
    let ends = events.as_array().unwrap().iter().filter(|event| event["kind"] == "step_ended");
    let outputs: Vec<_> = ends.map(|event| &event["output"]).collect();
    assert!(outputs[1]["size"] == outputs[2]["size"] && outputs[1]["digest"] != outputs[2]["digest"], "{outputs:?}");
}
