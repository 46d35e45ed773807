//! What an agent is given, and what becomes of what it says.

use std::fs;

use serde_json::json;

use super::agent::{ScriptedAgent, await_card, decide, effects, work};
use crate::streaming::WordsViewer;
use crate::support::{
    OPERATOR,
    checks::{assert_has, assert_says},
    eventually, text,
};

#[test]
fn a_turn_gives_its_words_evidence_and_one_effect() {
    let failure = json!([{"type": "content", "content": {"type": "text", "text": "no such file"}}]);
    let agent = ScriptedAgent::taking(json!([
        ["write", "stdout", "Starting up\n{\"level\": \"info\"}\n"],
        ["update", "agent_thought_chunk", {"content": {"type": "text", "text": "Hmm"}}],
        ["say", "Looking."],
        ["update", "tool_call", {"toolCallId": "a", "title": "cat x", "kind": "execute"}],
        ["update", "tool_call_update", {"toolCallId": "a", "status": "failed", "content": failure}],
        ["update", "tool_call", {"toolCallId": "a", "title": "make", "status": "completed"}],
        ["update", "from_a_later_version", {}],
        ["request", "fs/read_text_file", {"path": "x"}],
        ["say", "It is "],
        ["say", "mended."],
    ]));
    let without_show_tools = work(&agent.serve(""))["evidence"]["errors"][0].take();
    assert!(without_show_tools.as_str().unwrap().starts_with("execute: it failed (error "), "{without_show_tools}");
    let server = agent.serve("show_tools = true");
    let evidence = json!({"ok_tool_calls": 1, "errors": ["cat x: no such file"]});
    assert_has(&work(&server), json!({"outcome": "done", "result": "Looking.\n\nIt is mended.", "evidence": evidence}));
    assert_has(&effects(&server), json!([{"label": "agent.turn", "state": "accepted"}]));
    let tools = json!([{"type": "http", "name": "wardroom", "url": format!("{}/v1/mcp", server.url)}]);
    assert_has(&agent.await_heard("session/new"), json!({"cwd": agent.folder(), "mcpServers": tools}));
    assert_says(&agent.prompts()[0], "Mend the build");
    assert!(agent.messages().any(|message| message["error"]["code"] == -32601));
    server.assert_sound();
}

#[test]
fn an_agents_words_show_while_it_works() {
    let call = json!(["update", "tool_call", {"toolCallId": "a", "title": "make", "status": "completed"}]);
    let agent = ScriptedAgent::taking(json!([
        ["say", "Looking. "],
        call,
        ["say", "It is "],
        ["await_file", "go"],
        ["say", "mended."]
    ]));
    let server = agent.serve("");
    let mut viewer = WordsViewer::open(&server, OPERATOR, &server.ask("coder", "Mend the build"));
    viewer.await_words("Looking.\n\nIt is");
    agent.release("go");
    assert_eq!(viewer.until_end(), "Looking.\n\nIt is mended.");
}

#[test]
fn an_agent_hands_work_on_through_mcp() {
    let hand_on = json!(["tool", "coordinate_bots", {"bot_ids": ["scout"], "message": "Find the bug"}]);
    let agent = ScriptedAgent::new(json!({"turns": [[hand_on], [["say", "Mended line 7."]]]}));
    let server = agent.serve("[bots.scout]");
    let root = server.ask("coder", "Mend the build");
    server.complete(&server.claim("scout"), "It is on line 7.");
    assert_has(&server.await_end(&root), json!({"result": "Mended line 7.", "executions": 2}));
    assert_says(&agent.prompts()[1], "It is on line 7.");
}

#[test]
fn an_agent_without_http_mcp_is_told_that_it_has_no_tools() {
    let agent = ScriptedAgent::new(json!({"capabilities": {}}));
    assert_eq!(work(&agent.serve(""))["outcome"], "done");
    assert_eq!(agent.await_heard("session/new")["mcpServers"], json!([]));
    assert_says(&agent.prompts()[0], "cannot reach Wardroom's tools");
}

#[test]
fn each_stop_reason_has_its_ending() {
    let stops =
        ["max_tokens", "end_turn", "refusal", "cancelled"].map(|reason| json!([["say", reason], ["stop", reason]]));
    let agent = ScriptedAgent::new(json!({"turns": stops}));
    let server = agent.serve("");
    assert_has(&work(&server), json!({"outcome": "done", "executions": 2, "result": "max_tokensend_turn"}));
    assert_eq!(work(&server)["outcome"], "refused");
    assert_eq!(work(&server)["outcome"], "provider_error");
}

#[test]
fn a_closing_question_survives_a_reply_that_is_too_long() {
    let ramble = json!([["say", "é and on\n", 70_000], ["say", "NEEDS INPUT: Which branch?"]]);
    let agent = ScriptedAgent::new(json!({"turns": [ramble, [["say", "on ", 100_000]]]}));
    let server = agent.serve("");
    let root = server.ask("coder", "Mend the build");
    assert_eq!(await_card(&server)["title"], "Which branch?");
    server.reply_to(&root, json!({"text": "The release one"})).ok();
    assert!(text(&server.await_end(&root)["result"]).starts_with("(cut here"));
    assert_says(&agent.prompts()[1], "The release one");
}

#[test]
fn a_line_goes_into_the_turn_only_if_the_agent_takes_it() {
    for (steering, prompts) in [(Some("injected"), 1), (Some("promptRequired"), 2), (None, 2)] {
        let mut script = json!({"turns": [[["await_file", "go"]], []]});
        if let Some(outcome) = steering {
            script = json!({"turns": [[["await_line"]], []], "steering": outcome});
        }
        let agent = ScriptedAgent::new(script);
        let server = agent.serve("");
        let root = server.ask("coder", "Mend the build");
        agent.await_heard("session/prompt");
        assert_eq!(server.ask("coder", "And the docs"), root);
        agent.release("go");
        server.await_end(&root);
        // A line that no turn saw becomes a root in a commit of its own, just after this one's end.
        let listed = || server.get(OPERATOR, "/v1/roots").ok()["roots"].as_array().cloned();
        let roots = eventually(|| listed().filter(|roots| roots.len() >= prompts));
        roots.iter().for_each(|root| drop(server.await_end(&text(&root["id"]))));

        assert_eq!((roots.len(), agent.prompts().len()), (prompts, prompts), "{steering:?}");
        assert_eq!(agent.prompts()[prompts - 1].contains("And the docs"), prompts == 2);
        let offered = agent.heard("_session/steering");
        assert_eq!(offered.len(), steering.iter().len());
        for line in offered {
            assert_says(&text(&line["prompt"][0]["text"]), "And the docs");
            assert_eq!(line["_meta"]["steering"]["idleBehavior"], "promptRequired");
        }
    }
}

#[test]
fn keys_reach_the_agent_only_by_name_and_are_never_kept() {
    const LEAK: &str = "$AGENT_KEY $BEARER";
    let agent = ScriptedAgent::new(json!({"turns": [
        [["permit", {"title": LEAK, "rawInput": {"command": LEAK}}, "failed"], ["say", "sk-pas"], ["say", "sed-on $BEARER"]],
        [["fail", -32603, LEAK]],
        [["write", "stderr", "noise ", 50_000], ["write", "stderr", LEAK], ["exit", 1]],
    ]}));
    let mut server = agent.serve("level = \"ask\"\nenv = [\"AGENT_KEY\"]");
    server.restart_with(|command| command.env("AGENT_KEY", "sk-passed-on").env("OTHER_KEY", "sk-kept-back"));
    let root = server.ask("coder", "Mend the build");
    decide(&server, &await_card(&server), true);
    assert_eq!(server.await_end(&root)["result"], "*** Bearer ***");
    for _ in 0..2 {
        assert_says(&text(&work(&server)["outcome_detail"]), "*** Bearer ***");
    }

    let started = agent.await_heard("start");
    assert_has(&started, json!({"env": {"AGENT_KEY": "sk-passed-on"}, "leads_group": true}));
    assert!(!started.to_string().contains("sk-kept-back") && !started.to_string().contains(OPERATOR), "{started}");
    let files = server.data_files().filter_map(|file| fs::read(file).ok());
    let kept = files.fold(server.log(), |kept, bytes| kept + &String::from_utf8_lossy(&bytes));
    assert!(kept.contains("*** Bearer ***") && !kept.contains("sk-passed-on"));
    for session in agent.heard("session/new") {
        assert!(!kept.contains(&text(&session["mcpServers"][0]["headers"][0]["value"])["Bearer ".len()..]));
    }
}
