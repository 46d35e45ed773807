//! The JSON Patch operations that bring a tree's records up to date. They are found without reading any body.

use serde::Serialize;
use wardroom_schema::{body::JsonWithGaps, runtime::Record};

/// Each operation has a comma before it.
#[derive(Default)]
pub(super) struct RecordPatch(pub JsonWithGaps);

impl RecordPatch {
    /// Adds what changes `old` into `new`. With no `old`, `new` is the next record of its tree.
    pub fn add(&mut self, old: Option<&Record>, new: &Record) {
        let Some(old) = old else { return self.push("add", "-", new) };
        let n = new.id.n;
        // Every field is named, so that the compiler asks whether a new one can change.
        macro_rules! replace_changed {
            (changing: $($changing:ident)*; other: $($other:ident)*) => {
                let Record { $($changing,)* $($other: _,)* } = new;
                $(if old.$changing != *$changing {
                    self.push("replace", &format!("{n}/{}", stringify!($changing)), $changing);
                })*
            };
        }
        replace_changed! {
            changing: status outcome outcome_detail executions restarts restart guard question question_id cards
                answered_by result evidence usage resource ended_at;
            other: id root_id parent_id depth origin requester assignee mode reply brief done_when level level_source
                goal_run_id metadata retry_of fork_of created_at previews tree effects waiting_on
        }
        // A viewer's snapshot may have a later reason than the log has, which a new deadline must leave alone.
        match (&old.waiting_on, &new.waiting_on) {
            (old, new) if old == new => {}
            (Some(old), Some(new)) if (old.kind, &old.id, old.since) == (new.kind, &new.id, new.since) => {
                self.push("replace", &format!("{n}/waiting_on/deadline"), &new.deadline);
            }
            (_, new) => self.push("replace", &format!("{n}/waiting_on"), new),
        }
        for effect in new.effects.iter().skip(old.effects.len()) {
            self.push("add", &format!("{n}/effects/-"), effect);
        }
    }

    fn push(&mut self, operation: &str, path: &str, value: &impl Serialize) {
        self.0.text += &format!(r#",{{"op":"{operation}","path":"/assignments/{path}","value":"#);
        self.0.append(&JsonWithGaps::of(value));
        self.0.text.push('}');
    }
}
