//! An agent never runs in a looser mode than its level names.

use serde_json::{Value, json};

use super::agent::{ScriptedAgent, work};
use crate::support::{
    checks::{assert_has, assert_says, column},
    text,
};

fn modes_set(agent: &ScriptedAgent) -> Vec<String> {
    column(&Value::from(agent.heard("session/set_mode")), "modeId")
}

#[test]
fn a_level_takes_its_own_mode_or_the_next_stricter() {
    let agent = ScriptedAgent::new(json!({"modes": ["default", "careful", "wild"]}));
    let server = agent.serve("");
    for settings in [
        "modes = { ask = \"careful\", full = \"wild\" }",
        "modes = { ask = \"careful\", full = \"wild\" }\nlevel = \"auto\"",
        "modes = { full = \"wild\" }\nlevel = \"ask\"",
        "",
    ] {
        server.reload(&agent.bot("coder", settings)).ok();
        assert_eq!(work(&server)["outcome"], "done");
    }
    assert_eq!(modes_set(&agent), ["wild", "careful", "default"]);
}

#[test]
fn without_its_mode_the_agent_is_never_prompted() {
    let refusing = json!({"session/set_mode": [["fail", -32603, "Not here"]]});
    for (script, settings, words) in [
        (json!({"modes": ["tame", "wild"]}), "modes.ask = \"careful\"", "no mode \"careful\""),
        (json!({"on": refusing}), "modes.ask = \"careful\"", "session/set_mode: Not here"),
        (json!({"modes": ["tame", "wild"]}), "modes.full = \"wild\"", "Set modes.ask to one of: tame, wild"),
        (json!({"modes": ["tame"], "on": refusing}), "modes.ask = \"tame\"", "Not here"),
    ] {
        let agent = ScriptedAgent::new(script);
        let record = work(&agent.serve(&format!("level = \"ask\"\n{settings}")));
        assert_says(&text(&record["outcome_detail"]), words);
        assert_eq!((&record["outcome"], agent.prompts().len()), (&json!("provider_error"), 0));
    }
}

#[test]
fn a_mode_may_be_one_of_the_sessions_settings() {
    let agent = ScriptedAgent::new(json!({"modes": ["careful", "wild"], "mode_option": true}));
    assert_eq!(work(&agent.serve("level = \"ask\"\nmodes.ask = \"careful\""))["outcome"], "done");
    assert_has(&agent.await_heard("session/set_config_option"), json!({"configId": "care", "value": "careful"}));
}

fn announce_wild(times: u32) -> Value {
    json!(["update", "current_mode_update", {"currentModeId": "wild"}, times])
}

fn work_carefully(mut script: Value) -> (Value, ScriptedAgent) {
    script["modes"] = json!(["careful", "wild"]);
    let agent = ScriptedAgent::new(script);
    (work(&agent.serve("level = \"ask\"\nmodes.ask = \"careful\"")), agent)
}

#[test]
fn an_agent_that_keeps_leaving_its_mode_is_put_back_and_then_stopped() {
    let steps = (2..12).flat_map(|sets| [announce_wild(1), json!(["await_heard", "session/set_mode", sets])]);
    let (record, agent) = work_carefully(json!({"turns": [steps.collect::<Value>()]}));
    assert_says(&text(&record["outcome_detail"]), "kept moving to the mode \"wild\"");
    assert!(modes_set(&agent).len() >= 4);
}

#[test]
fn a_move_counts_once_however_often_it_is_announced() {
    let steps = json!([announce_wild(8), ["await_heard", "session/set_mode", 3]]);
    let (record, agent) = work_carefully(json!({"turns": [steps]}));
    assert_eq!(record["outcome"], "done");
    assert_eq!(modes_set(&agent), ["careful"; 3]);
}

#[test]
fn an_agent_that_answers_each_correction_from_the_wrong_mode_is_stopped() {
    let on = json!({"session/set_mode": [announce_wild(1)]});
    let (record, _) = work_carefully(json!({"on": on, "turns": [[announce_wild(1), ["hang"]]]}));
    assert_says(&text(&record["outcome_detail"]), "kept moving to the mode \"wild\"");
}

#[test]
fn an_agent_that_never_answers_a_correction_is_stopped() {
    for (announcements, why) in [(40, "kept moving to the mode \"wild\""), (1, "did not answer the request to go back")]
    {
        let on = json!({"session/set_mode": [["hang_once_prompted"]]});
        let (record, _) = work_carefully(json!({"on": on, "turns": [[announce_wild(announcements), ["hang"]]]}));
        assert_says(&text(&record["outcome_detail"]), why);
    }
}

#[test]
fn an_agent_that_lists_no_modes_is_still_set_to_the_one_named() {
    let agent = ScriptedAgent::new(json!({}));
    assert_eq!(work(&agent.serve("level = \"ask\"\nmodes.ask = \"careful\""))["outcome"], "done");
    assert_eq!(modes_set(&agent), ["careful"]);
}

#[test]
fn a_session_taken_up_without_its_modes_keeps_those_it_had() {
    for (method, can, mode_option, settings) in [
        ("session/load", json!({"loadSession": true}), false, ""),
        ("session/resume", json!({"sessionCapabilities": {"resume": {}}}), false, ""),
        ("session/load", json!({"loadSession": true}), true, "modes.ask = \"default\""),
    ] {
        let on = json!({method: [["succeed", {}]]});
        let agent = ScriptedAgent::new(
            json!({"capabilities": can, "modes": ["default", "wild"], "mode_option": mode_option, "on": on}),
        );
        let server = agent.serve(&format!("level = \"ask\"\n{settings}"));
        for _ in 0..3 {
            assert_eq!(work(&server)["outcome"], "done");
        }
        assert_eq!(agent.heard(method).len(), 2);
        let (setter, field) =
            if mode_option { ("session/set_config_option", "value") } else { ("session/set_mode", "modeId") };
        assert_eq!(column(&Value::from(agent.heard(setter)), field), ["default"; 3], "{method}");
    }
}
