//! Nothing that a bot sends to a tool or a turn's route gives a panic or a 5xx, or damages what is stored.

mod odd_values;

use serde_json::{Value, json};

use crate::support::{HttpReply, OPERATOR, TestServer, checks::column, text};

/// The limits are wide so that a budget's refusal never hides the code behind it.
const CONFIG: &str = "
limits = { requests = 100000, executions = 100000, worker_lease = '1h' }
resources.desk = {}
bots.chief = { chief = true, slots = 10000, resources = ['desk'] }
bots.mate = { slots = 10000 }";

/// A Chief's running turn, with a real id of each kind within its reach.
struct Bench {
    server: TestServer,
    turn: Value,
    ids: Vec<String>,
}

impl Bench {
    fn new() -> Self {
        let mut server = TestServer::start(CONFIG);
        server.restart_with(|command| command);
        let asker = server.ask("mate", "Ask");
        server.complete(&server.claim("mate"), "NEEDS INPUT: Which one?");
        server.ask("chief", "Try everything");
        let turn = server.claim("chief");
        server.hand(&turn, "mate", "Fail");
        let failed = server.claim("mate");
        server.in_turn(&failed, "end", json!({"kind": "failed", "text": "No luck"})).ok();
        let effect = server.in_turn(&turn, "effects", json!({"label": "send"})).ok();
        let question = server.record(&asker);
        let ids = [&failed["thread_id"], &question["question_id"], &effect["id"], &question["id"], &turn["id"]];
        Self { ids: ids.map(text).into(), server, turn }
    }

    #[track_caller]
    fn send(&self, turn: &Value, route: &str, body: &str) -> HttpReply {
        let reply = self.server.post_bytes(OPERATOR, &format!("/v1/turns/{}/{route}", text(&turn["id"])), body);
        let typed = match reply.0 {
            200 => reply.1["ok"] != false || (reply.1["code"].is_string() && reply.1["reason"].is_string()),
            // A tool's refusal is an answer, unless there were no arguments to hand it.
            400..500 => !route.starts_with("tools/") || reply.1["code"] == "malformed_json",
            _ => false,
        };
        assert!(typed, "{route} {body:.200} gave {reply:?}");
        reply
    }

    /// Whatever was accepted must load again, and make the next turns' envelopes.
    fn assert_unharmed(mut self) {
        assert!(
            !self.server.log().contains("ERROR") && !self.server.log().contains("panicked"),
            "{}",
            self.server.log()
        );
        self.server.restart();
        for bot in ["mate", "chief"] {
            while !self.server.ready(bot).is_empty() {}
        }
        self.server.get(OPERATOR, &format!("/v1/roots/{}", text(&self.turn["root_id"]))).ok();
        for list in ["roots", "cards", "effects"] {
            self.server.get(OPERATOR, &format!("/v1/{list}")).ok();
        }
        self.server.assert_sound();
    }
}

#[test]
fn every_field_of_every_tool() {
    let bench = Bench::new();
    let (thread, question) = (&bench.ids[0], &bench.ids[1]);
    let tools =
        bench.server.get(OPERATOR, &format!("/v1/turns/{}/tools", text(&bench.turn["id"]))).ok()["tools"].take();
    assert!(column(&tools, "name").contains(&"answer_question".into()));
    let sound = json!({
        "bot_ids": ["mate"], "message": "Do it", "thread_id": thread, "computer": "desk", "question_id": question,
        "text": "That one", "goal": "Plan it", "room_id": format!("rm_{}", &thread[3..]), "wait_id": question.replace("cd_", "wt_"),
    });
    // The Chief's tools are listed last and go first, while its question is open and its thread has failed.
    for tool in tools.as_array().unwrap().iter().rev() {
        let schema = &tool["input_schema"];
        let required = |field: &String| schema["required"].as_array().is_some_and(|all| all.contains(&json!(field)));
        let fields = schema["properties"].as_object().unwrap().keys();
        let arguments = fields.map(|field| {
            assert!(!required(field) || !sound[field].is_null(), "give {field} a sound value");
            (field.clone(), if required(field) { sound[field].clone() } else { Value::Null })
        });
        for body in odd_values::bodies(&arguments.collect(), &bench.ids) {
            bench.send(&bench.turn, &format!("tools/{}", text(&tool["name"])), &body);
        }
    }
    bench.assert_unharmed();
}

#[test]
fn every_field_of_progress_and_effects() {
    let bench = Bench::new();
    for (route, sound) in [
        ("progress", json!({"text": "Busy", "seen": [1], "state": null})),
        ("effects", json!({"label": "send", "args": null})),
        (&format!("effects/{}", bench.ids[2]), json!({"result": "uncertain", "why": null})),
    ] {
        bench.send(&bench.turn, route, &sound.to_string()).ok();
        for body in odd_values::bodies(&sound, &[]) {
            bench.send(&bench.turn, route, &body);
        }
    }
    bench.assert_unharmed();
}

#[test]
fn every_field_of_a_card() {
    let bench = Bench::new();
    let sound = json!({"kind": "question", "title": "Which?", "args": null, "choices": ["This"]});
    for body in odd_values::bodies(&sound, &[]) {
        // Only so many may be open at once.
        if let HttpReply(200, card) = bench.send(&bench.turn, "cards", &body) {
            let decision = json!({"text": "This"});
            bench.server.post(OPERATOR, &format!("/v1/cards/{}", text(&card["id"])), decision).ok();
        }
    }
    bench.assert_unharmed();
}

#[test]
fn every_field_of_an_ending() {
    let bench = Bench::new();
    // As children of one turn, they are all reported to it in its next.
    let mut handed = 0;
    let mut fresh_turn = || {
        handed += 1;
        let work = json!({"bot_ids": ["chief"], "message": format!("End {handed}"), "thread": "new"});
        bench.send(&bench.turn, "tools/coordinate_bots", &work.to_string());
        bench.server.claim("chief")
    };
    let mut turn = fresh_turn();
    for sound in [
        json!({"kind": "failed", "outcome": null, "seen": null, "state": null, "text": "No luck"}),
        json!({"kind": "needs_input", "text": "Which?", "cards": null}),
        json!({"kind": "completed", "evidence": {"ok_tool_calls": 1, "errors": ["Oops"]}}),
    ] {
        for body in odd_values::bodies(&sound, &[]) {
            if bench.send(&turn, "end", &body).0 == 200 {
                turn = fresh_turn();
            }
        }
    }
    // A result that is too long is cut, wherever in a character the limit falls.
    for lead in ["", "a", "ab"] {
        bench.server.complete(&turn, &format!("{lead}{}", "€".repeat(90_000)));
        turn = fresh_turn();
    }
    bench.server.complete(&bench.turn, "Handed out");
    bench.assert_unharmed();
}

#[test]
fn every_id_in_a_path() {
    let bench = Bench::new();
    let turn = text(&bench.turn["id"]);
    for id in odd_values::ids(&bench.ids).into_iter().chain(["%00", "%ff", "%2F", "-"].map(String::from)) {
        let server = &bench.server;
        for reply in [
            server.post(OPERATOR, &format!("/v1/turns/{id}/progress"), json!({})),
            server.post(OPERATOR, &format!("/v1/turns/{id}/tools/list_bots"), json!({})),
            server.post(OPERATOR, &format!("/v1/turns/{turn}/tools/{id}"), json!({})),
            server.post(OPERATOR, &format!("/v1/turns/{turn}/effects/{id}"), json!({"result": "uncertain"})),
            server.get(OPERATOR, &format!("/v1/turns/{turn}/cards/{id}")),
            server.get(OPERATOR, &format!("/v1/turns/{id}/tools")),
        ] {
            assert!(matches!(reply.0, 200 | 404), "{id} gave {reply:?}");
        }
    }
    bench.assert_unharmed();
}
