//! A thread keeps its session with the agent from turn to turn.

use serde_json::{Value, json};

use super::agent::{ScriptedAgent, cancel, work};
use crate::support::{
    OPERATOR,
    checks::{assert_has, assert_says, column},
    eventually, text,
};

fn sessions(agent: &ScriptedAgent) -> Vec<String> {
    column(&Value::from(agent.heard("session/prompt")), "sessionId")
}

#[test]
fn a_thread_resumes_its_own_session_after_a_restart() {
    let can = json!({"loadSession": true, "sessionCapabilities": {"resume": {}}, "mcpCapabilities": {"http": true}});
    let agent = ScriptedAgent::new(json!({"capabilities": can}));
    let mut server = agent.serve("instructions = \"Be brief.\"");
    work(&server);
    server.restart();
    work(&server);
    server.await_end(&server.begin(OPERATOR, "coder", "Something else"));
    server.reload(&agent.bot("coder", "instructions = \"Be brief. Be kind.\"")).ok();
    work(&server);

    assert_eq!(sessions(&agent), ["session-1", "session-1", "session-2", "session-1"]);
    let told: Vec<_> = agent.prompts().iter().map(|prompt| prompt.contains("Be brief.")).collect();
    assert_eq!(told, [true, false, true, true]);
    assert_eq!(agent.heard("session/load").len(), 0);
    let bearer = |method| text(&agent.heard(method)[0]["mcpServers"][0]["headers"][0]["value"]);
    assert_ne!(bearer("session/resume"), bearer("session/new"));
}

#[test]
fn a_loaded_history_is_no_part_of_the_turn() {
    let history = json!([["say", "Old words."], ["update", "tool_call", {"toolCallId": "a", "title": "ls", "status": "completed"}]]);
    let agent = ScriptedAgent::new(json!({
        "capabilities": {"loadSession": true, "sessionCapabilities": {"resume": {}, "systemPrompt": {}}},
        "on": {"session/resume": [["fail", -32601, "Method not found"]], "session/load": history},
        "turns": [[["say", "New words."]]],
    }));
    let server = agent.serve("instructions = \"Be brief.\"");
    work(&server);
    assert_has(&work(&server), json!({"result": "New words.", "evidence": {"ok_tool_calls": 0}}));
    assert_eq!(sessions(&agent), ["session-1", "session-1"]);
    assert_has(&agent.await_heard("session/load"), json!({"systemPrompt": {"content": [{"text": "Be brief."}]}}));
    assert!(!agent.prompts().concat().contains("Be brief."));
}

#[test]
fn a_session_that_is_lost_or_crashes_its_agent_gives_way_to_a_new_one() {
    let loading = |step| json!({"capabilities": {"loadSession": true}, "on": {"session/load": [step]}});
    let agent = ScriptedAgent::new(loading(json!(["fail", -32002, "No such session"])));
    let server = agent.serve("");
    work(&server);
    assert_eq!(work(&server)["outcome"], "done");
    agent.rescript(loading(json!(["exit", 1])));
    assert_says(&text(&work(&server)["outcome_detail"]), "session/load");
    assert_eq!(work(&server)["outcome"], "done");
    assert_eq!(sessions(&agent), ["session-1", "session-2", "session-3"]);
}

#[test]
fn each_turn_is_charged_its_part_of_a_sessions_cost() {
    let so_far = |amount| json!([["update", "usage_update", {"used": 1, "size": 9, "cost": {"amount": amount, "currency": "USD"}}]]);
    let agent =
        ScriptedAgent::new(json!({"capabilities": {"loadSession": true}, "turns": ([0.5, 0.75, 0.125].map(so_far))}));
    let server = agent.serve("");
    for cost in [0.5, 0.25, 0.125] {
        assert_has(&work(&server), json!({"usage": {"cost": cost, "currency": "USD"}}));
    }
}

#[test]
fn a_stopped_turns_cost_counts_once() {
    let so_far = |amount| json!(["update", "usage_update", {"used": 1, "size": 9, "cost": {"amount": amount, "currency": "USD"}}]);
    let turns = json!([[so_far(0.5), ["await_cancel"]], [so_far(0.75)]]);
    let agent = ScriptedAgent::new(json!({"capabilities": {"loadSession": true}, "turns": turns}));
    let server = agent.serve("");
    let stopped = server.ask("coder", "Mend the build");
    agent.await_heard("session/prompt");
    cancel(&server, &stopped);
    eventually(|| (server.record(&stopped)["usage"]["cost"] == 0.5).then_some(()));
    assert_has(&work(&server), json!({"usage": {"cost": 0.25}}));
}

#[test]
fn a_prompt_is_stopped_once_its_cost_reaches_the_persons_limit() {
    let cost = json!(["update", "usage_update", {"used": 1, "size": 9, "cost": {"amount": 2, "currency": "USD"}}]);
    let agent = ScriptedAgent::taking(json!([cost, ["await_cancel"]]));
    let server = agent.serve("[limits]\nturn_stall = '6s'\nperson_spend = { amount = 1, per = '36500d' }");
    let root = server.begin(&server.person("Ann"), "coder", "Mend the build");
    assert_has(&server.await_end(&root), json!({"outcome": "budget", "usage": {"cost": 2.0}}));
    agent.await_heard("session/cancel");
}

#[test]
fn a_cost_is_read_however_it_is_spelt() {
    // Python writes this amount as 1e-07, and Rust as 1e-7.
    let update = json!({"used": 1, "size": 9, "cost": {"amount": 1e-7, "currency": "USD"}});
    assert_eq!(
        work(&ScriptedAgent::taking(json!([["update", "usage_update", update]])).serve(""))["usage"]["cost"],
        1e-7
    );
}

#[test]
fn a_session_is_told_of_unfinished_requests_until_it_has_answered() {
    let turns = json!([[["await_cancel"]], [["fail", -32603, "The model is down"]], []]);
    let agent = ScriptedAgent::new(json!({"capabilities": {"loadSession": true}, "turns": turns}));
    let server = agent.serve("");
    let stopped = server.ask("coder", "Order 500 baguettes");
    agent.await_heard("session/prompt");
    cancel(&server, &stopped);
    let [failed, ..] = [(); 3].map(|()| text(&work(&server)["id"]));

    let told = |words: String| agent.prompts().iter().map(|prompt| prompt.contains(&words)).collect::<Vec<_>>();
    assert_eq!(told(format!("Assignment {stopped} was stopped")), [false, true, true, false]);
    assert_eq!(told(format!("Assignment {failed} failed (provider_error)")), [false, false, true, false]);
}

#[test]
fn a_turn_that_the_servers_stop_cuts_keeps_its_cost_and_evidence_and_tells_of_a_pending_call() {
    let so_far = |amount| json!(["update", "usage_update", {"used": 1, "size": 9, "cost": {"amount": amount, "currency": "USD"}}]);
    let call = |id, kind, status| json!(["update", "tool_call", {"toolCallId": id, "title": id, "kind": kind, "status": status}]);
    let cut = json!([so_far(0.5), call("look", "read", "completed"), call("deploy", "execute", "pending"), ["hang"]]);
    let agent = ScriptedAgent::new(json!({"capabilities": {"loadSession": true}, "turns": [cut, []]}));
    let mut server = agent.serve("level = \"ask\"");
    let root = server.ask("coder", "Mend the build");
    agent.await_heard("hang");
    // Nothing outside shows that the server has read the agent's updates.
    std::thread::sleep(std::time::Duration::from_millis(300));
    server.send_signal("TERM");
    server.await_exit();
    server.boot();
    assert_has(&server.await_end(&root), json!({"usage": {"cost": 0.5}, "evidence": {"ok_tool_calls": 1}}));
    assert_says(&agent.prompts()[1], "may have run: \"deploy");
}
