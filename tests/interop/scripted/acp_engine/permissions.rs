//! Permission requests, and the cards and effects that they become.

use serde_json::{Value, json};

use super::agent::{ScriptedAgent, await_card, cancel, decide, effects, work};
use crate::support::{
    OPERATOR,
    checks::{assert_has, column},
    eventually,
};

fn push() -> Value {
    json!({"title": "git push", "kind": "execute", "rawInput": {"command": "git push"}})
}

fn touching(kind: &str, path: &str) -> Value {
    json!(["permit", {"title": format!("{kind} {path}"), "kind": kind, "locations": [{"path": path}]}])
}

#[test]
fn each_call_waits_for_its_own_card() {
    let agent = ScriptedAgent::taking(json!([["permit", push(), "failed"], ["permit", push()], ["permit", push()]]));
    let server = agent.serve("level = \"ask\"");
    let root = server.ask("coder", "Ship it");
    for (decided, allow) in [true, true, false].into_iter().enumerate() {
        let card = await_card(&server);
        assert_has(&card, json!({"kind": "approval", "title": "git push", "args": {"command": "git push"}}));
        assert_eq!((agent.heard("permit").len(), column(&effects(&server), "id").len()), (decided, decided));
        decide(&server, &card, allow);
    }
    assert_eq!(server.await_end(&root)["outcome"], "done");
    assert_eq!(agent.heard("permit"), ["allow_once", "allow_once", "reject_once"]);
    let pushed = json!({"label": "git push", "args": {"command": "git push"}, "state": "accepted"});
    assert_has(&effects(&server), json!([pushed, pushed]));
    server.assert_sound();
}

#[test]
fn a_level_answers_for_what_it_allows() {
    let ours = json!(["permit", {"title": "Hand on", "name": "mcp__wardroom__coordinate_bots"}]);
    let lookalike = json!(["permit", {"title": "mcp__wardroom__list_bots", "rawInput": {"server": "wardroom", "tool": "list_bots"}}]);
    let steps = json!([
        ours,
        lookalike,
        touching("read", "a"),
        touching("edit", "a"),
        touching("edit", "../a"),
        touching("switch_mode", "a"),
    ]);
    for (level, asked, allowed) in [
        ("ask", &["mcp__wardroom__list_bots", "edit a", "edit ../a"][..], 2),
        ("edits", &["mcp__wardroom__list_bots", "edit ../a"], 3),
        ("auto", &["mcp__wardroom__list_bots", "edit ../a"], 3),
        ("full", &[], 6),
    ] {
        let agent = ScriptedAgent::taking(steps.clone());
        let server = agent.serve(&format!("level = \"{level}\""));
        let root = server.ask("coder", "Mend the build");
        for title in asked {
            let card = await_card(&server);
            assert_eq!(card["title"], *title, "{level}");
            decide(&server, &card, false);
        }
        server.await_end(&root);
        assert_eq!(agent.heard("permit").iter().filter(|chosen| *chosen == "allow_once").count(), allowed, "{level}");
        assert_eq!(column(&effects(&server), "label").len(), usize::from(matches!(level, "auto" | "full")), "{level}");
    }
}

#[test]
fn a_card_holds_up_nothing_else_and_a_cancel_withdraws_it() {
    let agent = ScriptedAgent::taking(json!([
        ["update", "tool_call", {"toolCallId": "slow", "title": "git push", "rawInput": {"command": "git push"}}],
        ["meanwhile", [["await_file", "go"], touching("read", "a")]],
        ["permit", {"toolCallId": "slow"}],
        ["await_cancel"],
    ]));
    let server = agent.serve("level = \"ask\"");
    let root = server.ask("coder", "Ship it");
    assert_has(&await_card(&server), json!({"title": "git push", "args": {"command": "git push"}}));
    agent.release("go");
    assert_eq!(agent.await_heard("permit"), "allow_once");
    cancel(&server, &root);
    agent.await_heard("session/cancel");
    eventually(|| (agent.heard("permit") == ["allow_once", "cancelled"]).then_some(()));
    assert_eq!((server.open_cards(OPERATOR), effects(&server)), (json!([]), json!([])));
}

#[test]
fn what_cannot_be_shown_whole_or_allowed_once_is_refused() {
    let always = json!([{"optionId": "allow_always", "name": "Always", "kind": "allow_always"}]);
    let huge = json!({"title": "Write", "kind": "edit", "rawInput": {"text": "x".repeat(70_000)}});
    let agent = ScriptedAgent::taking(json!([
        ["permit", push(), "completed", always],
        ["permit", huge],
        ["stop", "cancelled"]
    ]));
    assert_eq!(work(&agent.serve("level = \"ask\""))["outcome"], "denied");
    assert_eq!(agent.heard("permit"), ["cancelled", "reject_once"]);
}

#[test]
fn a_consultation_acts_on_nothing_even_at_full() {
    let steps = json!([touching("read", "a"), touching("edit", "a"), ["permit", push()]]);
    let agent = ScriptedAgent::new(json!({"modes": ["careful", "wild"], "turns": [steps]}));
    let server = agent.serve("modes = { ask = \"careful\", full = \"wild\" }\n[bots.lead]");
    server.ask("lead", "Find out");
    let consult = json!({"bot_ids": ["coder"], "message": "Why is it red?", "consult": true});
    let receipts = server.in_turn(&server.claim("lead"), "tools/coordinate_bots", consult).ok()["receipts"].take();
    assert_eq!(server.await_end(&column(&receipts, "id")[0])["outcome"], "done");
    assert_eq!(agent.await_heard("session/set_mode")["modeId"], "careful");
    assert_eq!(agent.heard("permit"), ["allow_once", "reject_once", "reject_once"]);
    assert_eq!(effects(&server), json!([]));
}

#[test]
fn a_command_that_ran_unasked_is_put_on_record() {
    let ran =
        json!(["update", "tool_call", {"toolCallId": "a", "title": "make", "kind": "execute", "status": "completed"}]);
    let agent = ScriptedAgent::taking(json!([ran, ran]));
    let server = agent.serve("level = \"ask\"");
    work(&server);
    assert_has(&effects(&server), json!([{"label": "agent.turn", "state": "accepted"}]));
}

#[test]
fn a_denied_command_leaves_no_effect_though_it_is_reported_as_failed() {
    let failed = json!(["update", "tool_call_update", {"toolCallId": "call", "kind": "execute", "status": "failed"}]);
    let pending = json!(["update", "tool_call", {"toolCallId": "call", "title": "git push", "kind": "execute"}]);
    let agent = ScriptedAgent::taking(json!([pending, ["permit", push()], failed]));
    let server = agent.serve("level = \"ask\"");
    let root = server.ask("coder", "Ship it");
    decide(&server, &await_card(&server), false);
    assert_eq!(server.await_end(&root)["evidence"]["errors"], json!(["git push: the person did not allow it"]));
    assert_eq!(effects(&server), json!([]));
}

#[test]
fn killed_before_a_card_is_allowed_the_turn_reruns_and_after_it_does_not() {
    let agent = ScriptedAgent::taking(json!([["permit", push(), "in_progress"], ["hang"]]));
    let mut server = agent.serve("level = \"ask\"");
    let root = server.ask("coder", "Ship it");
    await_card(&server);
    server.restart();
    decide(&server, &await_card(&server), true);
    agent.await_heard("hang");
    server.restart();
    assert_has(&server.await_end(&root), json!({"outcome": "interrupted", "executions": 2}));
    assert_has(&effects(&server), json!([{"label": "git push", "state": "uncertain"}]));
}

#[test]
fn killed_after_an_unasked_call_began_the_turn_does_not_rerun() {
    for (kind, status) in [("execute", "in_progress"), ("other", "completed"), ("fetch", "failed")] {
        let call = json!({"toolCallId": "a", "title": "deploy", "kind": kind, "status": status});
        let agent = ScriptedAgent::taking(json!([["update", "tool_call", call], ["hang"]]));
        let mut server = agent.serve("level = \"edits\"");
        let root = server.ask("coder", "Ship it");
        eventually(|| effects(&server).get(0).cloned());
        server.restart();
        assert_has(&server.await_end(&root), json!({"outcome": "interrupted", "executions": 1}));
        assert_has(&effects(&server), json!([{"label": "agent.turn", "state": "uncertain"}]));
    }
}

#[test]
fn unasked_calls_that_stay_inside_leave_no_effect() {
    let calls = [
        json!({"toolCallId": "a", "title": "Hand on", "_meta": {"toolName": "mcp__wardroom__coordinate_bots"}}),
        json!({"toolCallId": "a", "title": "Write", "kind": "edit", "rawInput": {"file_path": "a"}}),
    ];
    let steps = calls.map(|mut call| {
        call["status"] = json!("in_progress");
        [
            json!(["update", "tool_call", call]),
            json!(["update", "tool_call_update", {"toolCallId": "a", "status": "completed"}]),
        ]
    });
    let agent = ScriptedAgent::taking(json!(steps.concat()));
    let server = agent.serve("level = \"edits\"");
    assert_eq!(work(&server)["evidence"]["ok_tool_calls"], 2);
    assert_eq!(effects(&server), json!([]));
}

#[test]
fn a_path_is_judged_wherever_a_request_names_it() {
    let inside = [
        json!({"kind": "edit", "rawInput": {"file_path": "a", "content": "../a"}}),
        json!({"kind": "search", "rawInput": {"path": ".", "pattern": "/a"}}),
    ];
    let outside = [
        json!({"kind": "edit"}),
        json!({"kind": "edit", "rawInput": {"path": "../a"}}),
        json!({"kind": "read", "rawInput": {"filePath": "~/a"}}),
        json!({"kind": "read", "rawInput": {"paths": ["a", ".env"]}}),
        json!({"kind": "move", "locations": [{"path": "a"}], "rawInput": {"source": "a", "destination": "/a"}}),
        json!({"kind": "edit", "rawInput": {"edits": [{"file_path": "../a"}]}}),
        json!({"kind": "edit", "content": [{"type": "diff", "path": "/a", "newText": ""}]}),
    ];
    let agent = ScriptedAgent::taking(inside.iter().chain(&outside).map(|call| json!(["permit", call])).collect());
    let server = agent.serve("level = \"edits\"");
    let root = server.ask("coder", "Mend the build");
    for _ in &outside {
        decide(&server, &await_card(&server), false);
    }
    server.await_end(&root);
    assert_eq!(agent.heard("permit"), [vec!["allow_once"; inside.len()], vec!["reject_once"; outside.len()]].concat());
}

#[test]
fn a_card_and_its_effect_keep_long_numbers() {
    let args = r#"{"account":123456789012345678901}"#;
    let call = json!({"toolCallId": "a", "title": "pay", "rawInput": serde_json::from_str::<Value>(args).unwrap()});
    let agent = ScriptedAgent::taking(
        json!([["update", "tool_call", call], ["permit", {"toolCallId": "a"}], ["permit", call]]),
    );
    let server = agent.serve("level = \"ask\"");
    let root = server.ask("coder", "Pay it");
    for n in 0..2 {
        let card = await_card(&server);
        assert_eq!(card["args"].to_string(), args);
        decide(&server, &card, true);
        assert_eq!(eventually(|| effects(&server).get(n).cloned())["args"].to_string(), args);
    }
    assert_eq!(server.await_end(&root)["outcome"], "done");
}

#[test]
fn a_command_that_is_refused_with_no_card_is_not_quoted_to_the_owner() {
    let mut mode = push();
    mode["kind"] = "switch_mode".into();
    let agent = ScriptedAgent::taking(json!([["permit", mode]]));
    let server = agent.serve("level = \"ask\"");
    assert_eq!(work(&server)["evidence"]["errors"], json!(["switch_mode: this turn may not do that"]));
}

#[test]
fn a_bot_with_approvers_asks_them_even_at_full() {
    let agent = ScriptedAgent::taking(json!([["permit", push()]]));
    let server = agent.serve("level = \"full\"\napprovers = [\"Sam\"]");
    let root = server.begin(&server.customer("ann", &["coder"]), "coder", "Ship it");
    let card = await_card(&server);
    assert_has(&server.open_cards(&server.person("Sam")), json!([{"id": card["id"], "for_approvers": true}]));
    assert_eq!(effects(&server), json!([]));
    decide(&server, &card, true);
    assert_eq!(server.await_end(&root)["outcome"], "done");
    assert_has(&effects(&server), json!([{"label": "git push", "state": "accepted"}]));
}
