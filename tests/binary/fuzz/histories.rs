//! Histories from elsewhere, given to the real commands: exports that were damaged, and ones forged with fresh hashes.

use std::{
    fmt, fs,
    path::Path,
    process::{Command, Output},
    sync::LazyLock,
};

use serde_json::{Value, json};
use wardroom_core::Log;
use wardroom_scenarios::{sim::dice::Dice, story};
use wardroom_schema::{
    Timestamp,
    chain::{ExportLine, Head, Link},
};

use super::{
    fuzz,
    mutation::{Mutator, place},
};
use crate::{commands::printed, support::TestServer};

const STORIES: [&str; 7] = [
    "cards",
    "restart",
    "steering",
    "rooms/a_room_goes_from_its_goal_to_its_results.toml",
    "units/plans/units_merge_in_dependency_order.toml",
    "units/waits/each_wait_takes_one_answer.toml",
    "waits/a_time_starts_one_turn_in_the_same_chat.toml",
];

#[derive(Clone)]
struct FuzzedHistory {
    log: Log,
    stream: String,
    events: Vec<(Timestamp, Value)>,
    /// What was done to it.
    edits: Vec<String>,
}

static HISTORIES: LazyLock<Vec<FuzzedHistory>> = LazyLock::new(|| {
    let stories = STORIES.map(|story| Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios").join(story));
    let mut histories = Vec::new();
    for file in story::find(&stories).unwrap() {
        let store = story::play(&wardroom_runtime::files::read_text(&file).unwrap()).unwrap().store();
        for stream in store.audit().stream_ids("", u32::MAX).unwrap() {
            for log in Log::ALL {
                let links = store.audit().unchecked_links(log, &stream).unwrap();
                let events = links.iter().map(|link| (link.at, serde_json::from_str(&link.json).unwrap())).collect();
                histories.push(FuzzedHistory { log, stream: stream.clone(), events, edits: Vec::new() });
            }
        }
    }
    histories.retain(|history| history.events.len() > 1);
    histories
});

impl fmt::Debug for FuzzedHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {:?}", self.stream, self.edits)
    }
}

impl FuzzedHistory {
    fn any(dice: &Dice) -> Self {
        let log = dice.one_of(&[Log::Assignments, Log::Assignments, Log::Rooms, Log::Units]);
        dice.pick(HISTORIES.iter().filter(|history| history.log == log)).unwrap().clone()
    }

    fn forged(dice: &Dice) -> Self {
        let mut history = Self::any(dice);
        (0..dice.between(1, 2)).for_each(|_| history.edit(dice));
        history
    }

    fn edit(&mut self, dice: &Dice) {
        let [one, other] = [(); 2].map(|()| place(dice, self.events.len() - 1));
        let edit = match dice.between(0, 9) {
            0 if self.events.len() > 1 => format!("{} removed", self.events.remove(one).1),
            1 => {
                self.events.insert(other, self.events[one].clone());
                format!("event {} copied to {}", one + 1, other + 1)
            }
            2 => {
                self.events.swap(one, other);
                format!("events {} and {} swapped", one + 1, other + 1)
            }
            3 => {
                self.events[one].0 = Timestamp(dice.one_of(&[0, -1, 253_402_000_000_000]));
                format!("event {} at {}", one + 1, self.events[one].0)
            }
            _ => {
                let (pointer, old) = dice.pick(leaves(&self.events[one].1, "")).unwrap();
                let new = self.another(dice, &pointer, old);
                let edit = format!("{pointer} of event {} set to {new}", one + 1);
                *self.events[one].1.pointer_mut(&pointer).unwrap() = new;
                edit
            }
        };
        self.edits.push(edit);
    }

    /// A value that will most likely still be read: an extreme, a neighbouring id, or that of a field of the same name.
    fn another(&self, dice: &Dice, pointer: &str, old: &Value) -> Value {
        let name = pointer.rsplit('/').next();
        match old {
            Value::Bool(old) => json!(!old),
            Value::Number(_) => json!(dice.one_of(&[0, 1, 2, 255, u64::from(u32::MAX), u64::MAX])),
            Value::String(id) if id.get(2..3) == Some("_") => {
                json!(format!(
                    "{}{}",
                    id.split('-').next().unwrap(),
                    dice.one_of(&["", "-1", "-2", "-3", "-4294967295"])
                ))
            }
            Value::String(_) if dice.chance(40) => json!(dice.one_of(&["", "\u{1b}[2J\u{202e}\r", "\"\"\"'''\\\n"])),
            _ => {
                let kin =
                    HISTORIES.iter().filter(|history| history.log == self.log).flat_map(|history| &history.events);
                let fields = kin.flat_map(|(_, event)| leaves(event, ""));
                let namesakes = fields.filter(|(other, _)| other.rsplit('/').next() == name);
                dice.pick(namesakes).map_or(Value::Null, |(_, value)| value.clone())
            }
        }
    }

    fn sealed(&self) -> Vec<Link> {
        let mut head = Head::empty(&self.stream);
        let seal = |(at, event): &(Timestamp, Value)| {
            let link = Link::after(head, *at, event.to_string());
            head = link.head();
            link
        };
        self.events.iter().map(seal).collect()
    }

    fn export(&self) -> String {
        let line = |link| ExportLine::of(&self.stream, self.events.len() as u32, link).unwrap();
        self.sealed().into_iter().map(|link| serde_json::to_string(&line(link)).unwrap() + "\n").collect()
    }
}

/// Each value that holds no other, with its JSON pointer.
fn leaves<'a>(value: &'a Value, pointer: &str) -> Vec<(String, &'a Value)> {
    let step = |key: &str| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().flat_map(|(key, inner)| leaves(inner, &step(key))).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().flat_map(|(n, inner)| leaves(inner, &step(&n.to_string()))).collect()
        }
        _ => vec![(pointer.into(), value)],
    }
}

/// Runs a command that must succeed or give a reason, and print nothing that a terminal would act on. The limits turn
/// an endless loop into a failed case.
fn run(home: &Path, args: &[&str]) -> Output {
    let limited = ["-c", r#"ulimit -t 20; ulimit -v 2000000 2>&-; exec "$@""#, "sh", env!("CARGO_BIN_EXE_wardroom")];
    let output = Command::new("sh").args(limited).args(args).current_dir(home).output().unwrap();
    let [printed, said] = [&output.stdout, &output.stderr].map(|bytes| str::from_utf8(bytes).unwrap());
    assert!(
        matches!(output.status.code(), Some(0 | 1)) && !said.contains("panicked"),
        "{args:?}: {}: {said}",
        output.status
    );
    assert_eq!(output.status.success(), said.is_empty(), "{args:?}: {said}");
    assert!(!printed.contains(['\u{1b}', '\r']) && !said.contains(['\u{1b}', '\r']), "{args:?}: {printed:?} {said:?}");
    output
}

fn replay(home: &Path, export: &str, flag: &str) -> Output {
    fs::write(home.join("export.jsonl"), export).unwrap();
    run(home, &["replay", "--file", "export.jsonl", flag])
}

#[test]
fn a_damaged_export_replays_unchanged_or_is_refused_by_its_line() {
    let home = tempfile::tempdir().unwrap();
    fuzz(
        40,
        &["refused"],
        |dice| {
            let sound = FuzzedHistory::any(dice).export();
            let words = vec!["", " ", "{", "}", "\"", ",", "null", "\"seq\":1,", "\\u0000"];
            (Mutator { samples: vec![&sound], words }.change(dice, &sound), sound)
        },
        |(damaged, sound)| {
            let output = replay(home.path(), damaged, "--full");
            if output.status.success() {
                assert_eq!(printed(output), printed(replay(home.path(), sound, "--full")));
                return "unchanged";
            }
            assert!(String::from_utf8_lossy(&output.stderr).contains(" line "), "{output:?}");
            "refused"
        },
    );
}

#[test]
fn a_forged_export_is_shown_or_refused_and_its_scenario_can_be_read() {
    let home = tempfile::tempdir().unwrap();
    fuzz(60, &["shown", "refused"], FuzzedHistory::forged, |history| {
        let export = history.export();
        let [timeline, state, story] =
            ["--full", "--json", "--as-scenario"].map(|flag| replay(home.path(), &export, flag));
        if state.status.success() {
            assert!(serde_json::from_slice::<Value>(&state.stdout).unwrap().is_object());
        }
        if story.status.success() {
            let story = printed(story);
            assert_eq!(story.parse::<toml::Table>().err(), None);
            fs::write(home.path().join("story.toml"), story).unwrap();
            run(home.path(), &["scenario", "story.toml"]);
        }
        if timeline.status.success() { "shown" } else { "refused" }
    });
}

fn events_table(log: Log) -> &'static str {
    match log {
        Log::Assignments => "assignment_events",
        Log::Rooms => "room_events",
        Log::Units => "unit_events",
    }
}

#[test]
fn verify_names_a_forged_stream() {
    let mut server = TestServer::start("");
    server.kill();
    let database = rusqlite::Connection::open(server.data().join("wardroom.db")).unwrap();
    fuzz(60, &["named"], FuzzedHistory::forged, |history| {
        for table in Log::ALL.map(events_table).into_iter().chain(["streams"]) {
            database.execute(&format!("DELETE FROM {table}"), []).unwrap();
        }
        let (stream, links) = (&history.stream, history.sealed());
        let insert =
            format!("INSERT INTO {} (stream, seq, at, hash, body) VALUES (?, ?, ?, ?, ?)", events_table(history.log));
        let batch = database.unchecked_transaction().unwrap();
        for link in &links {
            batch.execute(&insert, (stream, link.seq, link.at.0, link.hash.0, &link.json)).unwrap();
        }
        let last = links.last().unwrap();
        batch
            .execute("INSERT INTO streams (id, version, hash) VALUES (?, ?, ?)", (stream, last.seq, last.hash.0))
            .unwrap();
        batch.commit().unwrap();
        // If nothing else is wrong with it, it lacks its index rows.
        let said = String::from_utf8(run(server.home.path(), &["verify"]).stderr).unwrap();
        assert!(said.starts_with(&format!("{stream}: ")) && said.contains("wardroom: found "), "{said}");
        "named"
    });
}
