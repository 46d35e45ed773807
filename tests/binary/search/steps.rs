//! Searching steps, and who may find their content.

use super::*;
use crate::{
    model_engine::mock::{MockModel, MockReply},
    rooms::party::Party,
    support::checks::{assert_has, assert_says},
};

/// Begins a step, and gives its id.
fn begin_step(server: &TestServer, turn: &Value, step: Value) -> String {
    text(&server.in_turn(turn, "steps", step).ok()["id"])
}

fn end_step(server: &TestServer, turn: &Value, step: &str, result: Value) {
    server.in_turn(turn, &format!("steps/{step}"), result).ok();
}

#[test]
fn an_owner_finds_only_the_steps_that_the_present_configuration_shows() {
    let server = TestServer::start(BOTS);
    let ann = server.person("ann");
    let root = server.begin(&ann, "a", "Where is my parcel?");
    let turn = server.claim("a");
    let step = |turn, kind: &str, name: &str, input: &str| {
        let step =
            json!({"key": name, "kind": kind, "name": name, "input": {"text": input}, "outward": name == "mail"});
        begin_step(&server, turn, step)
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 20});
    let lookup = step(&turn, "tool", "lookup", "toolinput");
    // The index has this step's beginning in one batch, and its end many events later in another.
    assert_eq!(found(&server, &ann, "roots", "lookup"), [&*root]);
    for n in 0..10 {
        end_step(
            &server,
            &turn,
            &step(&turn, "custom", &format!("part{n}"), "custominput"),
            json!({"error": "customerror"}),
        );
    }
    end_step(
        &server,
        &turn,
        &step(&turn, "model", "think", "modelinput"),
        json!({"output": "modeloutput", "usage": usage}),
    );
    end_step(&server, &turn, &step(&turn, "tool", "mail", "effectinput"), json!({"output": "effectoutput"}));
    assert_eq!(found(&server, &ann, "roots", "mail"), [&*root]);
    end_step(&server, &turn, &lookup, json!({"output": r#"{"note":"Parcel\nlost_in_depot"}"#}));
    server.hand(&turn, "b", "Look again");
    let helper = server.claim("b");
    end_step(&server, &helper, &step(&helper, "tool", "scan", "helperinput"), json!({"usage": usage}));

    let operators = page(&server, OPERATOR, "roots", &[("q", "lost_in_depot")]);
    let hit =
        json!({"field": "step", "step_id": lookup, "assignment_id": root, "snippet": "note: Parcel lost_in_depot"});
    assert_has(&operators["hits"][&root], json!([hit]));
    assert_has(
        &operators["roots"][0],
        json!({"tree": {"usage": {"input_tokens": 200}}, "usage": {"input_tokens": 100}}),
    );

    let always = ["lookup", "think", "effectinput"];
    let if_shown = ["toolinput", "lost_in_depot", "effectoutput", "parcel toolinput"];
    let never = ["custominput", "customerror", "modelinput", "modeloutput", "helperinput", "parcel modelinput"];
    for shows_tools in [false, true, false] {
        server.reload(&BOTS.replace("[bots.a]", &format!("[bots.a]\nshow_tools = {shows_tools}"))).ok();
        let absent = page(&server, &ann, "roots", &[("q", "nowhere")]);
        for (words, is_found) in [(&always[..], true), (&if_shown, shows_tools), (&never, false)] {
            for q in words {
                assert_eq!(found(&server, OPERATOR, "roots", q), [&*root], "{q}");
                assert_eq!(page(&server, &ann, "roots", &[("q", q)]) != absent, is_found, "{q}, {shows_tools}");
            }
        }
        // A word that the owner may find elsewhere quotes no step that is withheld.
        let hits = page(&server, &ann, "roots", &[("q", "parcel")])["hits"].to_string();
        assert_eq!(hits.contains("depot"), shows_tools, "{hits}");
    }
    server.assert_sound();
}

#[test]
fn a_models_answer_is_found_and_nothing_that_every_request_has() {
    let model = MockModel::start(|asked| match asked.results().len() {
        0 if asked.last().contains("teapot") => MockReply::Calls(vec![("list_bots".into(), json!({"why": "samovar"}))]),
        _ => MockReply::text("On its way"),
    });
    let bot = "[bots.a]\nengine = 'model'\nmodel = 'main'\ninstructions = 'Never mention the giraffe'";
    let server = TestServer::start(&format!("{}\n{bot}", model.table("main", "openai")));
    let first = server.ask("a", "Where is my teapot?");
    server.await_end(&first);
    let second = server.ask("a", "Thank you");
    server.await_end(&second);

    assert_eq!(found(&server, OPERATOR, "roots", "teapot"), [&*first]);
    for q in ["list_bots why", "samovar"] {
        let page = page(&server, OPERATOR, "roots", &[("q", q)]);
        assert_eq!(column(&page["roots"], "id"), [&*first], "{q}");
        let hit = page["hits"][&first].as_array().unwrap().iter().find(|hit| hit["field"] == "step").unwrap();
        let step = server.get(OPERATOR, &format!("/v1/steps/{}", text(&hit["step_id"]))).ok();
        assert_eq!(step["kind"], "model");
        q.split(' ').for_each(|word| assert_says(&step["output"].to_string(), word));
    }
    for q in ["giraffe", "cheapest", "OpenAi", "done"] {
        assert_eq!(found(&server, OPERATOR, "roots", q), NONE, "{q}");
    }
}

#[test]
fn no_step_of_a_room_is_indexed() {
    let model = MockModel::start(|_| MockReply::text("A pangolin"));
    let server = TestServer::start(&format!("{}\n{BOTS}[rooms]\nmodel = 'main'", model.table("main", "openai")));
    let party = Party::seated(&server, json!({"goal": "Picnic with the quokka on Saturday"}), 2);
    party.play_until("live");
    let has_steps =
        |root: &String| server.get(OPERATOR, &format!("/v1/roots/{root}/steps")).ok()["steps"][0].is_object();
    assert!(roots(&server, &[]).iter().any(has_steps));
    for q in ["quokka", "pangolin"] {
        assert_eq!(found(&server, OPERATOR, "roots", q), NONE, "{q}");
    }
    assert_eq!(found(&server, OPERATOR, "rooms", "quokka"), [party.id]);
}
