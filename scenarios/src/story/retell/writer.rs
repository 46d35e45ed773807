//! Builds the TOML text of a story: its settings and its steps.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;
use serde_json::{Value, json};
use wardroom_schema::{Timestamp, time::Period};

use crate::story::runner::MAX_WAIT;

/// How much of a gap too long for a `wait` is still waited out, so that leases and turns can lapse at its end.
const WAIT_AFTER_JUMP: Period = Period::seconds(24 * 3600);

const PREFACE: &str = "\
# Made from one tree's log. Settings are inferred from what happened, and may not be the server's own.
# The log holds no refused call, read, saved state or progress, and nothing of other trees.
# Workers play every bot. Steps have no inputs or outputs here, but for the arguments of outward ones.";

pub struct StoryWriter {
    /// Each setting's initial value, and its value as of the last step.
    settings: BTreeMap<String, (String, String)>,
    steps: String,
    now: Timestamp,
}

/// A value as TOML on one line, escaped against label substitution. TOML has no null, so null fields are left out.
pub fn inline(value: &impl Serialize) -> String {
    match json!(value) {
        Value::String(text) => quoted(&text.replace("${", "${$}{")),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(_, value)| !value.is_null());
            let fields: Vec<_> = fields.map(|(name, value)| format!("{} = {}", key(name), inline(value))).collect();
            if fields.is_empty() { "{}".into() } else { format!("{{ {} }}", fields.join(", ")) }
        }
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) if number.is_i64() || number.is_f64() => number.to_string(),
        beyond_toml @ (Value::Null | Value::Number(_)) => quoted(&beyond_toml.to_string()),
    }
}

/// One more field of a step, or nothing if it has no value.
pub fn field(name: &str, value: &impl Serialize) -> String {
    if json!(value).is_null() { String::new() } else { format!(", {name} = {}", inline(value)) }
}

pub fn key(name: &str) -> String {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if bare { name.into() } else { quoted(name) }
}

/// A TOML string. TOML has JSON's escapes, and also needs DEL escaped.
fn quoted(text: &str) -> String {
    json!(text).to_string().replace('\u{7f}', "\\u007f")
}

impl StoryWriter {
    pub fn new(now: Timestamp) -> Self {
        Self { settings: BTreeMap::new(), steps: String::new(), now }
    }

    pub fn step(&mut self, fields: String) {
        self.steps += &format!("  {{ {fields} }},\n");
    }

    pub fn comment(&mut self, text: &str) {
        self.steps += &format!("  # {}\n", text.replace(char::is_control, " "));
    }

    /// Sets a setting from this step on. Its first value becomes the initial one, and a later change is a reload.
    pub fn set(&mut self, path: &str, value: &impl Serialize) {
        let value = inline(value);
        let (_, current) = self.settings.entry(path.into()).or_insert((value.clone(), value.clone()));
        if *current != value {
            current.clone_from(&value);
            self.step(format!("reload = {{ {path} = {value} }}"));
        }
    }

    /// Sets a setting's initial value, replacing any that was inferred before.
    pub fn set_initial(&mut self, path: &str, value: &impl Serialize) {
        self.settings.insert(path.into(), (inline(value), inline(value)));
    }

    /// Raises a limit's initial value to at least `least`.
    pub fn raise_limit(&mut self, path: &str, least: u32) {
        if self.settings.get(path).is_none_or(|(first, _)| first.parse().is_ok_and(|first: u32| first < least)) {
            self.set_initial(path, &least);
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.settings.contains_key(path)
    }

    pub fn advance_to(&mut self, at: Timestamp) {
        let was = std::mem::replace(&mut self.now, at);
        if at < was {
            self.step(format!("jump = \"-{}\"", Period(was.since(at))));
        } else if at.since(was) > MAX_WAIT.0 {
            self.step(format!("jump = \"{}\"", Period(at.since(was) - WAIT_AFTER_JUMP.0)));
            self.step(format!("wait = \"{WAIT_AFTER_JUMP}\""));
        } else if at > was {
            self.step(format!("wait = \"{}\"", Period(at.since(was))));
        }
    }

    pub fn jump(&mut self, ahead: Period) {
        self.now = self.now + ahead.0;
        self.step(format!("jump = \"{ahead}\""));
    }

    pub fn restart(&mut self, at: Timestamp, rest: &str) {
        let down = Some(at.since(std::mem::replace(&mut self.now, at))).filter(|down| *down > Duration::ZERO);
        self.step(format!("restart = true{}{rest}", field("down", &down.map(Period))));
    }

    pub fn finish(self, about: &str) -> String {
        let settings: String = self.settings.iter().map(|(path, (first, _))| format!("{path} = {first}\n")).collect();
        format!("{PREFACE}\nabout = {}\n{settings}steps = [\n{}]\n", quoted(about), self.steps)
    }
}
