//! A retry knows what the earlier attempts ran.

use serde_json::{Value, json};

use super::agent::{ScriptedAgent, await_card, decide, work};
use crate::support::{OPERATOR, TestServer, checks::assert_says, text};

fn retry(server: &TestServer, id: &str) -> String {
    text(&server.post(OPERATOR, &format!("/v1/assignments/{id}/retry"), json!({})).ok()["id"])
}

fn report(command: &str, status: &str) -> Value {
    let call = json!({"toolCallId": command, "title": "Shell", "kind": "execute", "status": status, "rawInput": {"command": command}});
    json!(["update", "tool_call", call])
}

#[test]
fn a_call_is_known_again_whatever_is_said_of_it() {
    let run = |words, command| json!(["permit", {"title": words, "kind": "execute", "rawInput": {"command": command, "description": words}}]);
    let file = |title, description| json!(["permit", {"title": title, "name": "file_bug", "rawInput": {"description": description}}]);
    let agent = ScriptedAgent::new(json!({"turns": [
        [run("Send mail", "mail ann"), file("File it", "Red"), ["fail", -32603, "The model is down"]],
        [run("Mail Ann", "mail ann"), file("Report it", "Red"), run("Send mail", "mail bo"), file("File it", "Slow")],
    ]}));
    let server = agent.serve("level = \"ask\"");
    let allow = |cards| (0..cards).for_each(|_| decide(&server, &await_card(&server), true));
    let first = server.ask("coder", "Tell them");
    allow(2);
    server.await_end(&first);
    let second = retry(&server, &first);
    allow(4);
    server.await_end(&second);
    assert_eq!(agent.heard("permit")[2..], ["reject_once", "reject_once", "allow_once", "allow_once"]);
}

#[test]
fn a_retry_is_told_the_calls_of_every_earlier_attempt_in_a_new_session_too() {
    let read = json!(["update", "tool_call", {"toolCallId": "r", "title": "Read notes", "kind": "read", "status": "completed"}]);
    let agent = ScriptedAgent::new(json!({"turns": [
        [read, report("mail ann", "pending"), report("mail ann", "completed"), report("make", "failed"), ["fail", -32603, "Down"]],
        [report("deploy", "in_progress"), ["fail", -32603, "Down"]],
        [],
    ]}));
    let mut server = agent.serve("");
    let first = text(&work(&server)["id"]);
    let second = retry(&server, &first);
    server.await_end(&second);
    server.restart();
    server.await_end(&retry(&server, &second));
    work(&server);

    let prompts = agent.prompts();
    for told in [
        format!("{first}, ran: \"mail ann\""),
        format!("{first}, ran and failed: \"make\""),
        format!("{second}, may have run: \"deploy"),
    ] {
        assert_says(&prompts[2], &told);
    }
    assert_eq!(prompts[2].matches("\n- In ").count(), 3);
    assert!(!prompts[3].contains("mail ann"));
}

#[test]
fn a_resume_in_a_new_session_is_told_the_calls_of_its_earlier_turn() {
    let hand_on = json!(["tool", "coordinate_bots", {"bot_ids": ["scout"], "message": "Find the bug"}]);
    let agent = ScriptedAgent::new(
        json!({"turns": [[report("mail ann", "completed"), hand_on, ["fail", -32603, "Down"]], []]}),
    );
    let server = agent.serve("[bots.scout]");
    let root = server.ask("coder", "Mend the build");
    server.complete(&server.claim("scout"), "It is on line 7.");
    server.await_end(&root);
    assert_says(&agent.prompts()[1], "ran: \"mail ann\"");
}

#[test]
fn a_retry_is_not_told_of_a_call_that_was_denied() {
    let steps = json!([report("ls", "completed"), report("git push", "pending"), ["permit", {"toolCallId": "git push"}], report("git push", "failed"), ["stop", "cancelled"]]);
    let agent = ScriptedAgent::new(json!({"turns": [steps, []]}));
    let server = agent.serve("level = \"ask\"");
    let first = server.ask("coder", "Ship it");
    decide(&server, &await_card(&server), false);
    server.await_end(&first);
    server.await_end(&retry(&server, &first));
    assert_says(&agent.prompts()[1], "ran: \"ls\"");
    assert!(!agent.prompts()[1].contains("git push"));
}
