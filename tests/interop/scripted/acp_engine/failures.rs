//! An agent that goes wrong ends in a clear outcome, and frees its slot.

use serde_json::json;

use super::agent::{ScriptedAgent, effects, work};
use crate::support::{
    TestServer,
    checks::{assert_has, assert_says},
    text,
};

#[test]
fn each_failure_says_what_happened() {
    let agent = ScriptedAgent::new(json!({}));
    let server = agent.serve("slots = 1");
    let signed_out = json!({"session/new": [["fail", -32000, "Authentication required"]]});
    for (script, words) in [
        (json!({"start": [["write", "stderr", "no licence"], ["exit", 3]]}), "status 3, and last wrote: no licence"),
        (json!({"start": [["write", "stdout", "Welcome!\n", 500], ["hang"]]}), "lines that are not ACP"),
        (json!({"start": [["write", "stdout", "x", 33 << 20], ["hang"]]}), "a line of more than"),
        (json!({"on": signed_out}), "Authentication required. Sign it in"),
    ] {
        agent.rescript(script);
        let record = work(&server);
        assert_eq!(record["outcome"], "provider_error");
        assert_says(&text(&record["outcome_detail"]), words);
    }
    assert_eq!(effects(&server), json!([]));
    agent.rescript(json!({}));
    assert_eq!(work(&server)["outcome"], "done");
}

#[test]
fn a_crash_leaves_the_turn_uncertain_and_a_reported_error_does_not() {
    for (step, words, state) in [
        (json!(["exit", 9]), "stopped before it answered session/prompt: it exited with status 9", "uncertain"),
        (json!(["fail", -32603, "The model is down"]), "The model is down", "accepted"),
    ] {
        let agent = ScriptedAgent::new(json!({"turns": [[step], []]}));
        let server = agent.serve("slots = 1");
        assert_says(&text(&work(&server)["outcome_detail"]), words);
        assert_has(&effects(&server), json!([{"state": state}]));
        assert_eq!(work(&server)["outcome"], "done");
    }
}

#[test]
fn a_silent_agent_stalls() {
    let agent = ScriptedAgent::new(json!({"start": [["hang"]]}));
    let server = agent.serve("slots = 1\n[limits]\nturn_stall = \"500ms\"");
    assert_eq!(work(&server)["outcome"], "stalled");
    agent.rescript(json!({}));
    server.reload(&agent.bot("coder", "slots = 1")).ok();
    assert_eq!(work(&server)["outcome"], "done");
}

#[test]
fn a_tool_that_is_running_is_no_stall() {
    let building = json!({"toolCallId": "a", "title": "make", "status": "in_progress"});
    let agent = ScriptedAgent::taking(json!([["update", "tool_call", building], ["await_file", "go"]]));
    let server = agent.serve("[bots.clock]\n[limits]\nturn_stall = \"3s\"");
    let root = server.ask("coder", "Build it");
    agent.await_heard("session/prompt");
    // A silent turn that began later shows when a whole window has passed.
    let clock = server.ask("clock", "Say nothing");
    server.claim("clock");
    assert_eq!(server.await_end(&clock)["outcome"], "stalled");
    agent.release("go");
    assert_eq!(server.await_end(&root)["outcome"], "done");
}

#[test]
fn a_missing_command_or_folder_is_named() {
    for (command, folder, words) in [
        ("no-such-agent", ".", "the command no-such-agent is not on the server's PATH"),
        ("./wardroom.toml", ".", "wardroom.toml is not an executable file"),
        ("python3", "nowhere", "there is no folder"),
    ] {
        let server =
            TestServer::start(&format!("[bots.coder]\nengine = \"acp\"\ncommand = [{command:?}]\nfolder = {folder:?}"));
        assert_says(&text(&work(&server)["outcome_detail"]), words);
    }
}
