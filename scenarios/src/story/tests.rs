use std::fs;

use super::*;
use crate::whole::whole_history;

const STORIES: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn every_story_passes() {
    let verdicts: Vec<_> = find(&[STORIES]).unwrap().into_iter().map(run).collect();
    let failed: Vec<_> =
        verdicts.iter().filter(|verdict| verdict.result.is_err()).map(StoryResult::to_string).collect();
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

#[test]
fn every_tree_of_every_story_is_told_again_from_its_log() {
    let mut failed = Vec::new();
    for path in find(&[STORIES]).unwrap() {
        let text = fs::read_to_string(&path).unwrap();
        // A room has no tree, a unit's runs need their unit, and a story that fails is the other test's to report.
        if script::Script::read(&text).is_ok_and(|script| script.opens_a_room() || script.has_units()) {
            continue;
        }
        let Ok(memory) = play(&text) else { continue };
        for root in memory.store().audit().stream_ids("", u32::MAX).unwrap() {
            let retold = from_history(&whole_history(&memory.store(), root.parse().unwrap()).unwrap()).unwrap();
            failed.extend(play(&retold).err().map(|failure| format!("{}: {failure:?}\n{retold}", path.display())));
        }
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

#[test]
fn snapshots_of_every_room_and_unit_lose_nothing() {
    let mut checked = 0;
    for path in find(&[STORIES]).unwrap() {
        let text = fs::read_to_string(&path).unwrap();
        // A story that fails is `every_story_passes`'s to report.
        if script::Script::read(&text).is_ok_and(|script| script.opens_a_room() || script.has_units())
            && let Ok(memory) = play(&text)
        {
            checked += crate::snapshot_checks::check_snapshots(&memory.store(), 7);
        }
    }
    assert!(checked > 50, "{checked}");
}

#[test]
fn a_retold_story_fails_if_the_work_goes_another_way() {
    let ending = r#"{ turn = "root", completes = "\"${$}{x}\"\r\n\u007f" }"#;
    let store = play(&story_with(ending)).unwrap().store();
    let root = store.audit().stream_ids("", 1).unwrap()[0].parse().unwrap();
    let retold = from_history(&whole_history(&store, root).unwrap()).unwrap();
    assert_eq!(play(&retold).err(), None, "{retold}");
    let failure = play(&retold.replace("completes = ", "fails = ")).err().unwrap();
    // Which field is compared first depends on whether another crate has serde_json keep the order of keys.
    assert!(["provider_error", "failed"].iter().any(|found| failure.why.contains(found)), "{failure:?}");
}

/// A story whose fifth line is `step`.
fn story_with(step: &str) -> String {
    let opening = r#"{ message = "Go", to = "bot", as = "root" }"#;
    format!("about = \"A test.\"\nbots.bot = {{}}\nsteps = [\n  {opening},\n  {step},\n]\n")
}

#[test]
fn a_step_that_is_wrong_or_checks_nothing_fails_at_its_line() {
    for (step, why) in [
        (r#"{ expect = "root", status = "failed" }"#, r#"root.status: expected "failed", found "queued""#),
        (r#"{ expect = "root", state = "queued" }"#, "no field `state`"),
        (r#"{ expect = "root" }"#, "checks nothing"),
        (r#"{ expect = "root", origin = {} }"#, "checks nothing"),
        (r#"{ expect = "root", brief = { has = [] } }"#, "checks nothing"),
        (r#"{ expect = "root", brief = { lacks = "" } }"#, "not empty"),
        (r#"{ expect = "root", brief = { contains = "Go" } }"#, "no test"),
        (r#"{ expect = "root", brief = { has = ["o", "G"] } }"#, "expected has"),
        (r#"{ expect = "root", brief = { lacks = "G" } }"#, "expected lacks"),
        (r#"{ expect = "root", brief = { starts = "o" } }"#, "expected starts"),
        (r#"{ expect = "root", brief = false }"#, "expected false"),
        (r#"{ expect = "root", result = { lacks = "x" } }"#, "found null"),
        (r#"{ expect = "root", cards = { count = 1 } }"#, "expected count"),
        (r#"{ expect = "rot", status = "queued" }"#, "no label"),
        (r#"{ expect = "root/1", status = "queued" }"#, "no assignment"),
        (r#"{ expect = "root", id = "${rot}" }"#, "no label"),
        (r#"{ expect_card = "root", state = "open" }"#, "names no card"),
        (r#"{ exepct = "root" }"#, "says what to do"),
        (r#"{ cancel = "root", bye = "ann" }"#, "unknown field `bye`"),
        (r#"{ cancel = "root", by = "ann" }"#, "no token"),
        (r#"{ cancel = "root", refused = "not_found" }"#, "expected the refusal"),
        (r#"{ retry = "root" }"#, "refused as not_retryable"),
        (r#"{ retry = "root", refused = "not_found" }"#, r#"found "not_retryable""#),
        (r#"{ retry = "root", refused = "not_retryable", as = "again" }"#, "has no answer"),
        (r#"{ message = "Again", to = "bot", as = "root" }"#, "is taken"),
        (r#"{ turn = "root", complete = "Done" }"#, "says what to do"),
        (r#"{ turn = "root", completes = "Done", fails = "No" }"#, "duplicate field"),
        (r#"{ turn = "root", begins = "send", seen = 1 }"#, "unknown field `seen`"),
        (r#"{ turn = "root", given = { kind = "resume" } }"#, "given.kind"),
        (r#"{ claim = "bot", gets = [] }"#, r#"found ["root"]"#),
        (r#"{ reload = { bots.bot.slot = 1 } }"#, "unknown field `slot`"),
        (r#"{ restart = false }"#, "restart = true"),
        (r#"{ restart = true, survivors = ["root"] }"#, "has had no turn"),
        (r#"{ turn = "root", same_inputs_as = 1 }"#, "checks nothing"),
        (r#"{ turn = "root" }, { restart = true }, { turn = "root", same_inputs_as = 1 }"#, "kind: expected"),
        (r#"{ turn = "root", step = "look", outptu = 1 }"#, "unknown field `outptu`"),
        (r#"{ end_step = "root" }"#, "names no step"),
        (r#"{ wait = "8d" }"#, "at most 168h"),
        (r#"{ events = "root" }"#, "checks nothing"),
        (r#"{ events = "root", times = { "root setled" = 0 } }"#, "unknown variant"),
        (r#"{ events = "root", times = { "root enqueued mod=work" = 0 } }"#, "field `mod`"),
        (r#"{ events = "root", times = { "root enqueued" = 2 } }"#, "found it 1 times"),
        (r#"{ events = "root", order = ["root enqueued", "root enqueued"] }"#, "in that order"),
    ] {
        let failure = play(&story_with(step)).err().unwrap_or_else(|| panic!("{step} passed"));
        assert!(failure.line == Some(5) && failure.why.contains(why), "{step}: {failure:?}");
    }
}

#[test]
fn a_room_step_that_is_wrong_or_checks_nothing_fails_at_its_line() {
    for (step, why) in [
        (r#"{ seat = "Ann", sees = { phase = "live" } }"#, r#"Ann's room.phase: expected "live", found "gather""#),
        (r#"{ seat = "Cy", sees = { phase = "gather" } }"#, "nobody called"),
        (r#"{ seat = [], leaves = true }"#, "names nobody"),
        (r#"{ seat = "Ann" }"#, "says what to do"),
        (r#"{ seat = "Ann", says = "Hi", too = "room" }"#, "unknown field `too`"),
        (r#"{ seat = "Ann", says = "Hi", writes = false }"#, "log grew"),
        (r#"{ seat = "Ann", says = "Hi", times = 0 }"#, "nothing to do"),
        (r#"{ seat = "Ann", accepts = "plan" }"#, "no such ask"),
        (r#"{ seat = "Ann", accepts = "plan", every = true }"#, "nothing to do"),
        (r#"{ seat = "Bo", finishes = true }"#, "refused as not_allowed"),
        (r#"{ seat = "Bo", finishes = false }"#, "write true"),
        (r#"{ seat = "Ann", plays_until = "live" }"#, "asks nothing more of Ann"),
        (r#"{ seat = "Ann", never_reads = "Lunch" }"#, "expected lacks"),
        (r#"{ seat = "Ann", finds = "results" }"#, "nothing fits"),
        (r#"{ seat = "Ann", finds = "seats", as = "Bo" }"#, "is taken"),
        (r#"{ seat = "Ann", sees.goal = "${Bo.name}" }"#, "there is no Bo.name"),
        (r#"{ seat = "Ann", sees.results.all.kind = "list" }"#, "expected all"),
        (r#"{ seat = "Ann", sees.seats.all.role = "owner" }"#, "each.role"),
        (r#"{ seat = "Ann", sees.seats.last.label = "Ann" }"#, "the last.label"),
        (r#"{ seat = "Ann", sees.seats.lacks.label = "Bo" }"#, "expected lacks"),
        (r#"{ seat = "Ann", sees.seats.lacks.name = "Bo" }"#, "no entry has a field `name`"),
        (r#"{ seat = "Ann", sees.seats.count.above = 2 }"#, "expected count"),
        (r#"{ seat = "Ann", sees.phase.not = "gather" }"#, "expected not"),
        (r#"{ open = "Tea", people = "Di" }"#, "one room"),
    ] {
        let opening = r#"{ open = "Lunch", people = ["Ann", "Bo"] }"#;
        let story = format!("about = \"A test.\"\nsteps = [\n  {opening},\n  {step},\n]\n");
        let failure = play(&story).err().unwrap_or_else(|| panic!("{step} passed"));
        assert!(failure.line == Some(4) && failure.why.contains(why), "{step}: {failure:?}");
    }
}

#[test]
fn a_unit_step_that_is_wrong_or_checks_nothing_fails() {
    for (step, why) in [
        (r#"{ expect_unit = "u", state = "ended" }"#, r#"u.state: expected "ended", found "coding""#),
        (r#"{ expect_unit = "u" }"#, "checks nothing"),
        (r#"{ expect_unit = "v", state = "coding" }"#, "names no unit"),
        (r#"{ expect_forge.writes = ["git.push"] }"#, "found []"),
        (r#"{ reports_of = "operator", are.count = 1 }"#, "expected count"),
        (r#"{ codes = "u", given.has = "Stay" }"#, "given: expected has"),
        (r#"{ codes = "u", fix = ["F1"] }"#, "unknown field `fix`"),
        (r#"{ approves = "u" }"#, "refused as"),
        (r#"{ someone = "closes", pr = 1 }"#, "#1 is not open"),
        (r#"{ someone = "closes" }"#, "names a `pr`"),
        (r#"{ resolve_call = "u", result = "refused" }"#, "begun no call"),
        (r#"{ lands = true }"#, "met a delay"),
        (r#"{ next = "git.psuh", meets = "refusal" }, { codes = "u" }"#, "no git.psuh came"),
    ] {
        let story = format!("about = \"A test.\"\nsteps = [{{ ship = \"Go\", as = \"u\" }}, {step}]\n");
        let failure = play(&story).err().unwrap_or_else(|| panic!("{step} passed"));
        assert!(failure.why.contains(why), "{step}: {failure:?}");
    }
}

#[test]
fn an_unknown_setting_fails_at_its_line() {
    let failure = play(&story_with("{ restart = true }").replace("bot = {}", "bot = { slot = 1 }")).err().unwrap();
    assert!(failure.line == Some(2) && failure.why.contains("slot"), "{failure:?}");
}

#[test]
fn folders_are_searched_in_order_and_must_hold_a_story() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::create_dir(path("a")).unwrap();
    fs::write(path("notes.md"), "").unwrap();
    assert!(matches!(find(&[folder.path()]), Err(SearchError::NoneFound)));
    assert!(matches!(find(&[path("missing")]), Err(SearchError::Unreadable { .. })));

    fs::write(path("b.toml"), story_with(r#"{ retry = "root" }"#)).unwrap();
    fs::write(path("a/z.toml"), story_with("{ restart = true }")).unwrap();
    let told: Vec<_> = find(&[folder.path()]).unwrap().into_iter().map(|file| run(file).to_string()).collect();
    assert_eq!(told[0], format!("{}: ok", path("a/z.toml").display()));
    assert!(told.len() == 2 && told[1].starts_with(&format!("{}:5: refused", path("b.toml").display())), "{told:?}");
}
