//! All three engines in one tree: a model Chief, an ACP agent and a worker.

use serde_json::json;

use crate::{
    acp_engine::agent::{ScriptedAgent, await_card, effects},
    model_engine::mock::{MockModel, MockReply},
    support::{
        OPERATOR, TestServer,
        checks::{assert_has, assert_says},
        text,
    },
};

/// Hands the request to both teammates, and answers with every report that it has been given.
fn chief() -> MockModel {
    MockModel::start(|asked| {
        let reports =
            asked.parts.iter().filter(|(role, words)| *role == "user" && words.contains("report on assignment"));
        if asked.parts.len() == 1 {
            MockReply::call("coordinate_bots", json!({"bot_ids": ["coder", "clerk"], "message": "Do your part"}))
        } else {
            MockReply::text(format!("Merged: {}", reports.map(|(_, words)| words.as_str()).collect::<String>()))
        }
    })
}

fn serve(model: &MockModel, agent: &ScriptedAgent) -> TestServer {
    let chief = "[bots.chief]\nengine = \"model\"\nmodel = \"main\"\nchief = true\nlevel = \"edits\"\n";
    let clerk = "[bots.clerk]\nlevel = \"edits\"\n";
    TestServer::start(&[&model.table("main", "openai"), chief, clerk, &agent.bot("coder", "")].join("\n"))
}

#[test]
fn the_person_answers_a_question_and_gets_the_merged_result_with_or_without_a_kill() {
    for killed in [false, true] {
        let (model, agent) = (chief(), ScriptedAgent::taking(json!([["say", "The patch is in"]])));
        let mut server = serve(&model, &agent);
        let root = server.ask("chief", "Ship the release");
        server.complete(&server.claim("clerk"), "NEEDS INPUT: Which day?");
        let card = await_card(&server);
        server.await_end(&format!("{root}-1"));
        if killed {
            server.restart();
        }
        server.post(OPERATOR, &format!("/v1/cards/{}", text(&card["id"])), json!({"text": "Friday"})).ok();
        let answered = server.claim("clerk");
        server.complete(&answered, &format!("Booked for {}", text(&answered["answer"])));

        let result = text(&server.await_end(&root)["result"]);
        assert_says(&result, "The patch is in");
        assert_says(&result, "Booked for Friday");
        assert_eq!(agent.prompts().len(), 1);
        server.assert_sound();
    }
}

#[test]
fn an_agent_killed_in_its_turn_is_not_run_again_and_the_chief_is_told() {
    let (model, agent) = (chief(), ScriptedAgent::taking(json!([["hang"]])));
    let mut server = serve(&model, &agent);
    let root = server.ask("chief", "Ship the release");
    server.complete(&server.claim("clerk"), "Booked");
    agent.await_heard("hang");
    server.restart();

    assert_has(&server.await_end(&format!("{root}-1")), json!({"outcome": "interrupted", "executions": 1}));
    assert_has(&effects(&server)[0], json!({"state": "uncertain", "bot": "coder"}));
    let result = text(&server.await_end(&root)["result"]);
    for told in ["-1: interrupted", "uncertain", "Booked"] {
        assert_says(&result, told);
    }
    assert_eq!(agent.prompts().len(), 1);
}
