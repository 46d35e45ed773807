//! No process outlives its turn or the server, however hard it holds on.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::agent::{ScriptedAgent, cancel, effects, work};
use crate::support::{
    checks::{assert_has, assert_says},
    eventually, text,
};

/// It ignores SIGTERM, a cancel and the end of its input, and has children.
fn stubborn(steps: Value) -> ScriptedAgent {
    ScriptedAgent::new(json!({"start": [["dig_in"]], "on": {"end_of_input": [["hang"]]}, "turns": [steps]}))
}

fn alive(pid: &Value) -> bool {
    // An orphan stays a zombie where the first process reaps nothing, as in some containers.
    let zombie = std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    let signal = Command::new("sh").args(["-c", &format!("kill -0 {pid}")]).stderr(Stdio::null()).status();
    signal.unwrap().success() && !zombie
}

fn survivors(agent: &ScriptedAgent) -> usize {
    agent.await_heard("dig_in").as_array().unwrap().iter().filter(|pid| alive(pid)).count()
}

fn await_none_left(agent: &ScriptedAgent) {
    eventually(|| (survivors(agent) == 0).then_some(()));
}

#[test]
fn nothing_is_left_when_a_turn_has_ended() {
    for (steps, outcome) in [(json!([]), "done"), (json!([["exit", 1]]), "provider_error")] {
        let agent = stubborn(steps);
        let server = agent.serve("");
        assert_eq!(work(&server)["outcome"], outcome);
        assert_eq!(survivors(&agent), 0);
    }
}

#[test]
fn nothing_outlives_a_cancel() {
    let agent = stubborn(json!([["hang"]]));
    let server = agent.serve("");
    let root = server.ask("coder", "Mend the build");
    agent.await_heard("hang");
    assert_eq!(survivors(&agent), 5);
    cancel(&server, &root);
    await_none_left(&agent);
    assert_eq!(agent.heard("session/cancel").len(), 1);
    assert_has(&effects(&server), json!([{"state": "uncertain"}]));
}

#[test]
fn an_agent_that_stops_when_told_leaves_nothing_uncertain() {
    let agent = ScriptedAgent::taking(json!([["await_cancel"]]));
    let server = agent.serve("");
    let root = server.ask("coder", "Mend the build");
    agent.await_heard("session/prompt");
    cancel(&server, &root);
    eventually(|| (effects(&server)[0]["state"] == "accepted").then_some(()));
    assert_eq!(server.record(&root)["outcome"], "stopped");
}

#[test]
fn nothing_outlives_the_server_and_the_requester_is_told() {
    for signal in ["KILL", "TERM"] {
        let agent = stubborn(json!([["hang"]]));
        let mut server = agent.serve("[bots.lead]");
        let (_, child) = server.delegate("lead", "coder", "Mend the build");
        agent.await_heard("hang");
        server.send_signal(signal);
        server.await_exit();
        await_none_left(&agent);

        server.boot();
        assert_has(&server.await_end(&child), json!({"outcome": "interrupted", "executions": 1}));
        assert_has(&effects(&server), json!([{"label": "agent.turn", "state": "uncertain"}]));
        assert_says(&text(&server.claim("lead")["envelope"]), "interrupted");
        server.assert_sound();
    }
}
