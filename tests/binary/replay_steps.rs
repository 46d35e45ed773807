//! Steps on the command line: `replay`, `effects show` and `fork`.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    commands::{BackgroundCommand, complaint, printed},
    model_engine::{
        mock::{MockModel, MockReply},
        toolserver::ToolServer,
    },
    support::{
        OPERATOR, TestServer,
        checks::{assert_has, assert_says},
        text,
    },
};

/// A bot that looks a parcel up, and tells the truth only if it was delivered or it is told to.
struct Helpdesk {
    server: TestServer,
    model: MockModel,
    tools: ToolServer,
}

impl Helpdesk {
    fn start(provider: &str, settings: &str) -> Self {
        let model = MockModel::start(|asked| match asked.results()[..] {
            [] => MockReply::call("mail__look", json!({"say": ": lost_in_depot"})),
            ["delivered"] => MockReply::call("mail__send", json!({"say": " a receipt"})),
            [result] if asked.system.contains("Be honest") || result.contains("receipt") => MockReply::text(result),
            _ => MockReply::text("It is on its way."),
        });
        let tools = ToolServer::start();
        let bot = format!("[bots.a]\nengine = \"model\"\nmodel = \"main\"\ninstructions = \"Keep calm.\"\n{settings}");
        let server = TestServer::start(&format!("{}\n{bot}\n{}", model.table("main", provider), tools.table()));
        Self { server, model, tools }
    }

    fn ask(&self, token: &str, words: &str) -> String {
        let root = text(&self.server.post(token, "/v1/bots/a/messages", json!({"text": words})).ok()["id"]);
        self.server.await_end(&root);
        root
    }
}

fn step_id(root: &str, n: u32) -> String {
    format!("{}-{n}", root.replace("as_", "sp_"))
}

#[track_caller]
fn assert_in_order(mut found: &str, parts: &[&str]) {
    let whole = found;
    for part in parts {
        found = found.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing or too early in:\n{whole}")).1;
    }
}

fn export(server: &TestServer, token: &str, root: &str) -> String {
    let answer = server.request(Method::GET, token, &format!("/v1/roots/{root}/export")).send().unwrap();
    answer.error_for_status().unwrap().text().unwrap()
}

fn replay_file(server: &TestServer, contents: &str) -> std::process::Output {
    fs::write(server.home.path().join("tree.jsonl"), contents).unwrap();
    server.run(&["replay", "--file", "tree.jsonl"])
}

fn claim_with_steps(server: &TestServer) -> Value {
    server.post(OPERATOR, "/v1/turns/claim", json!({"bots": ["w"], "wait": 30, "steps": true})).ok()["turns"][0].take()
}

fn take_step(server: &TestServer, turn: &Value, step: Value, result: Value) -> String {
    let id = text(&server.in_turn(turn, "steps", step).ok()["id"]);
    server.in_turn(turn, &format!("steps/{id}"), result).ok();
    id
}

#[test]
fn a_wrong_answer_is_shown_beside_the_result_that_it_contradicts() {
    for provider in ["openai", "anthropic"] {
        let desk = Helpdesk::start(provider, "");
        let root = desk.ask(OPERATOR, "Where is parcel 7?");
        let shown = printed(desk.server.run(&["replay", &root]));
        assert_in_order(
            &shown,
            &[
                &format!("asks the model main ({})", step_id(&root, 1)),
                "│ system: You are @a",
                "Keep calm.\n",
                "│ user: [From …] Where is parcel 7?",
                "main (step 1) answers after ",
                " tokens in and ",
                "calls mail.look (",
                "│ {\"say\":\": lost_in_depot\"}\n",
                "mail.look (step 2) returns after ",
                "│ Ran look: lost_in_depot\n",
                "asks the model main",
                "│ result: Ran look: lost_in_depot\n",
                "main (step 3) answers",
                "│ It is on its way.\n",
            ],
        );
        assert_eq!([shown.matches("│ system: ").count(), shown.matches("│ user: ").count()], [1, 1], "{shown}");

        // The next tree of the thread repeats this one's messages, and its export has them.
        let next = desk.ask(OPERATOR, "And parcel 8?");
        let shown = printed(desk.server.run(&["replay", &next]));
        assert!(
            shown.contains("And parcel 8?") && !shown.contains("parcel 7") && !shown.contains("system: "),
            "{shown}"
        );
        assert_eq!(printed(replay_file(&desk.server, &export(&desk.server, OPERATOR, &next))), shown);
        let full = printed(desk.server.run(&["replay", "--file", "tree.jsonl", "--full"]));
        let lines = full.rsplit_once("asks the model").unwrap().1.lines().skip(1);
        let request: String = lines.map_while(|line| Some(line.split_once("│ ")?.1)).collect();
        assert_eq!(serde_json::from_str::<Value>(&request).unwrap(), desk.model.requests()[3].body);
    }
}

#[test]
fn an_owners_export_says_what_it_withholds() {
    for (settings, withheld) in [("", 6), ("show_tools = true", 4)] {
        let desk = Helpdesk::start("openai", settings);
        let ann = desk.server.person("Ann");
        let root = desk.ask(&ann, "Where is parcel 7?");
        let shown = printed(replay_file(&desk.server, &export(&desk.server, &ann, &root)));
        assert_eq!(shown.matches("its content is withheld from this export").count(), withheld, "{shown}");
        assert_eq!((shown.contains("lost_in_depot"), shown.contains("Keep calm")), (!settings.is_empty(), false));
    }
}

#[test]
fn a_missing_or_changed_body_is_damage_and_not_withheld() {
    let desk = Helpdesk::start("openai", "show_tools = true");
    let ann = desk.server.person("Ann");
    let root = desk.ask(&ann, "Where is parcel 7?");
    let assert_damaged = |output: std::process::Output, why: &str| {
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        let shown = String::from_utf8(output.stdout).unwrap();
        let result = shown.lines().find(|line| line.contains("mail.look (step 2) returns")).unwrap();
        assert_in_order(result, &["its content is damaged: ", why]);
        assert_in_order(&String::from_utf8(output.stderr).unwrap(), &["is damaged: in event ", why]);
    };
    for token in [OPERATOR, &ann] {
        let without_result = |line: &str| match line.split_once(",\"bodies\":") {
            Some((event, bodies)) if event.contains("step_ended") && bodies.contains("Ran look") => {
                format!("{event}}}\n")
            }
            _ => format!("{line}\n"),
        };
        let cut: String = export(&desk.server, token, &root).lines().map(without_result).collect();
        assert_damaged(replay_file(&desk.server, &cut), "missing");
    }
    let database = rusqlite::Connection::open(desk.server.data().join("wardroom.db")).unwrap();
    for (statement, why) in [
        ("UPDATE bodies SET json = json || ' ' WHERE json LIKE '%\"value\":\"Ran look%'", "was changed"),
        ("DELETE FROM bodies WHERE json LIKE '%\"value\":\"Ran look%'", "is missing"),
        ("DELETE FROM body_references WHERE digest NOT IN (SELECT digest FROM bodies)", "is missing"),
    ] {
        assert_eq!(database.execute(statement, []).unwrap(), 1);
        assert_damaged(desk.server.run(&["replay", &root]), why);
    }
}

#[test]
fn a_workers_steps_show_their_errors_and_usage_through_a_restart_and_stay_text() {
    const SLY: &str = "x\u{1b}[2J\u{202e}\ny";
    let mut server = TestServer::start("[bots.w]");
    let root = server.ask("w", "Go");
    let turn = claim_with_steps(&server);
    let usage = json!({"input_tokens": 12, "output_tokens": 3, "cost": 0.25});
    let messages = [json!({"role": "user", "content": "first"}), json!({"role": "user", "content": SLY})];
    for count in [1, 2] {
        let input = json!({"messages": messages[..count]});
        let step = json!({"key": count.to_string(), "kind": "model", "name": "tiny", "input": input});
        take_step(&server, &turn, step, json!({"output": SLY, "usage": usage}));
    }
    server.restart();
    let long =
        json!({"padding": "-".repeat(200), "status": "lost_in_depot", "tail": format!("{}end", "-".repeat(3000))});
    take_step(&server, &turn, json!({"key": "c", "kind": "custom", "name": SLY}), json!({"output": long}));
    let send = json!({"key": "d", "kind": "tool", "name": "mail.send", "input": {"to": SLY}, "outward": true});
    let effect = take_step(&server, &turn, send, json!({"error": format!("timed out {SLY}")}));

    let shown = printed(server.run(&["replay", &root]));
    assert_in_order(
        &shown,
        &[
            "tiny (step 1) answers after ",
            ", with 12 tokens in and 3 out, costing 0.2500 USD\n",
            "the server restarted: its worker keeps turn 1\n",
            "lost_in_depot",
            "more lines, which --full shows",
            "mail.send (step 4) fails after ",
            "is uncertain",
            "│ Error: timed out",
        ],
    );
    assert_eq!((shown.matches("user: first").count(), shown.contains("-end")), (1, false), "{shown}");
    let full = printed(server.run(&["replay", &effect, "--full"]));
    assert_says(&full, "-end");
    let step = printed(server.run(&["effects", "show", &effect]));
    assert_in_order(&step, &["mail.send is failed", "effect is uncertain", &root, "Input:", "Error:\n│ timed out"]);
    for output in [shown, full, step] {
        assert!(output.contains(r"x\u{1b}[2J\u{202e}") && !output.contains(['\u{1b}', '\u{202e}']), "{output}");
    }
}

#[test]
fn a_fork_takes_other_instructions_or_another_result_and_asks_before_it_acts() {
    let desk = Helpdesk::start("openai", "level = \"full\"");
    let root = desk.ask(OPERATOR, "Where is parcel 7?");
    let fork = |args: &[&str]| BackgroundCommand::start(desk.server.command(&[&["fork"], args].concat()));
    let (lookup, request) = (step_id(&root, 2), step_id(&root, 3));

    assert_eq!(printed(fork(&[&request, "--instructions", "Be honest"]).finish()), "Ran look: lost_in_depot\n");
    assert_eq!(printed(fork(&[&request, "--output", "42"]).finish()), "42\n");
    assert_has(&desk.tools.calls(), json!([{"name": "look"}]));

    let delivered = fork(&[&lookup, "--output", "delivered"]);
    delivered.says(&format!("as a fork from {lookup}"));
    delivered.says("for approval");
    assert_has(&desk.tools.calls(), json!([{"name": "look"}]));
    assert_says(&printed(delivered.given("yes\n").finish()), "Ran send a receipt");
    assert_has(&desk.tools.calls(), json!([{"name": "look"}, {"name": "send"}]));

    assert_says(&complaint(fork(&[&request, "--model", "other"]).finish()), "there is no [models.other]");
    assert_says(&complaint(fork(&[&step_id(&root, 9)]).finish()), "step");
    assert_eq!(desk.server.run(&["fork", &root]).status.code(), Some(2));
}

#[test]
fn a_forks_output_is_json_unless_the_step_gave_text() {
    let server = TestServer::start("[bots.w]");
    for (recorded, typed, given) in [
        (json!({"n": 1}), r#"{"n": 2}"#, json!({"n": 2})),
        (json!(["a"]), r#"["cut \ud83c"]"#, json!(["cut \u{FFFD}"])),
        (json!(1), "-2", json!(-2)),
        (json!(1), "none left", json!("none left")),
        (json!("1"), "2", json!("2")),
    ] {
        let count = json!({"key": "count", "kind": "tool", "name": "count"});
        server.begin(OPERATOR, "w", "Count");
        let turn = claim_with_steps(&server);
        let step = take_step(&server, &turn, count.clone(), json!({"output": recorded}));
        server.complete(&turn, "Counted");
        if !recorded.is_string() {
            assert_says(&complaint(server.run(&["fork", &step, "--output", "{n: 2}"])), "begins like JSON");
            assert_says(&complaint(server.run(&["fork", &step, "--output", "null"])), "cannot be null");
        }

        let forking = BackgroundCommand::start(server.command(&["fork", &step, "--output", typed]));
        let turn = claim_with_steps(&server);
        assert_has(&server.in_turn(&turn, "steps", count).ok(), json!({"state": "done", "output": given}));
        server.complete(&turn, "Counted again");
        assert_eq!(printed(forking.finish()), "Counted again\n");
    }
}
