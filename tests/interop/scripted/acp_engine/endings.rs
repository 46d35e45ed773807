//! `end_turn` completes only a turn that was finished and read whole.

use serde_json::{Value, json};

use super::agent::{ScriptedAgent, await_card, decide, effects, work};
use crate::support::{
    checks::{assert_has, assert_says},
    text,
};

fn thread_status(status: &str) -> Value {
    json!(["update", "session_info_update", {"_meta": {"codex": {"threadStatus": {"type": status}}}}])
}

fn call(status: &str) -> Value {
    json!(["update", "tool_call", {"toolCallId": "a", "title": "make", "status": status}])
}

#[test]
fn a_system_error_of_codex_fails_the_turn_unless_it_recovers() {
    let error = json!(["say", "exceeded retry limit, last status: 429"]);
    let agent = ScriptedAgent::new(json!({"turns": [
        [thread_status("active"), thread_status("systemError"), error, thread_status("idle")],
        [thread_status("systemError"), thread_status("active"), ["say", "Mended."], thread_status("idle")],
    ]}));
    let server = agent.serve("");
    let record = work(&server);
    assert_has(&record, json!({"outcome": "provider_error", "result": null}));
    assert_says(&text(&record["outcome_detail"]), "last status: 429");
    assert_has(&work(&server), json!({"outcome": "done", "result": "Mended."}));
}

#[test]
fn a_turn_without_closing_words_is_done_only_after_a_call_that_succeeded() {
    let agent = ScriptedAgent::new(json!({}));
    let server = agent.serve("");
    let (looking, stop) = (json!(["say", "Let me look."]), json!(["stop", "end_turn"]));
    for (steps, outcome) in [
        (json!([stop]), "provider_error"),
        (json!([["say", " \n"]]), "provider_error"),
        (json!([looking, call("failed")]), "provider_error"),
        (json!([looking, call("in_progress")]), "provider_error"),
        (json!([["say", "Mended."], call("completed")]), "done"),
    ] {
        agent.rescript(json!({"turns": [steps]}));
        assert_eq!(work(&server)["outcome"], outcome, "{steps}");
    }
}

#[test]
fn a_turn_that_ends_in_silence_at_a_denial_is_denied() {
    let agent =
        ScriptedAgent::taking(json!([["say", "Pushing."], ["permit", {"title": "git push", "kind": "execute"}]]));
    let server = agent.serve("level = \"ask\"");
    let root = server.ask("coder", "Ship it");
    decide(&server, &await_card(&server), false);
    assert_eq!(server.await_end(&root)["outcome"], "denied");
}

#[test]
fn a_chunk_that_ends_within_a_character_is_not_lost() {
    let agent = ScriptedAgent::taking(json!([["say_units", 0x4E, 0x6F, 0xD83E], ["say", " deploy."]]));
    assert_eq!(work(&agent.serve(""))["result"], "No\u{FFFD} deploy.");
}

#[test]
fn a_character_that_is_split_over_two_chunks_is_joined() {
    let halves = json!([["say_units", 0xD83E], ["say_units", 0xDD80, 0xD83C], ["say_units", 0xDF89], ["say", "!"]]);
    assert_eq!(work(&ScriptedAgent::taking(halves).serve(""))["result"], "🦀🎉!");
}

#[test]
fn an_update_between_the_halves_of_a_character_does_not_part_them() {
    let usage = json!(["update", "usage_update", {"used": 1, "size": 9}]);
    let steps = json!([["say_units", 0xD83E], usage, ["say", ""], ["say_units", 0xDD80, 0xD83E], usage]);
    assert_eq!(work(&ScriptedAgent::taking(steps).serve(""))["result"], "🦀\u{FFFD}");
}

#[test]
fn only_text_that_max_tokens_cut_is_joined_without_a_break() {
    let chunk = |id, words| json!(["update", "agent_message_chunk", {"messageId": id, "content": {"type": "text", "text": words}}]);
    let agent = ScriptedAgent::new(json!({"turns": [
        [call("completed"), ["say", "Counting."], ["stop", "max_turn_requests"]],
        [chunk("a", "It is 123"), ["stop", "max_tokens"]],
        [chunk("b", "45."), ["stop", "end_turn"]],
    ]}));
    assert_eq!(work(&agent.serve(""))["result"], "Counting.\n\nIt is 12345.");
    let told: Vec<_> = agent.prompts().iter().map(|prompt| prompt.contains("from its last character")).collect();
    assert_eq!(told, [false, false, true]);
}

#[test]
fn an_embedded_document_is_part_of_the_result() {
    let document = json!({"type": "resource", "resource": {"uri": "file:///report", "text": "All is well."}});
    let steps = json!([["say", "Here: "], ["update", "agent_message_chunk", {"content": document}], ["say", "Bye."]]);
    assert_eq!(work(&ScriptedAgent::taking(steps).serve(""))["result"], "Here:\n\nAll is well.\n\nBye.");
}

#[test]
fn a_call_that_is_left_running_is_not_taken_for_done() {
    let agent = ScriptedAgent::taking(json!([call("in_progress"), ["say", "It is building."]]));
    let server = agent.serve("");
    assert_eq!(work(&server)["outcome"], "done");
    assert_has(&effects(&server), json!([{"label": "agent.turn", "state": "uncertain"}]));
}
