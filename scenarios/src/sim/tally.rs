//! Counts of what the runs reached.

use std::{collections::BTreeMap, fmt};

use wardroom_schema::runtime::{Outcome, Reconciled, Status};

use super::step_cuts::cut_names;

/// What can become of a turn that records its steps, and of a step that comes again. Some seed must reach each.
const STEP_ROWS: [&str; 10] = [
    "continues after a crash",
    "continues after an orderly stop",
    "continues after a lapse",
    "continues after a fresh lease",
    "cut with an outward step",
    "cut twice",
    "claimed without steps",
    "answered when continuing",
    "answered in a later turn",
    "answered in a retry",
];

#[derive(Debug, Default, PartialEq)]
pub struct Tally(BTreeMap<&'static str, BTreeMap<String, u64>>);

impl Tally {
    pub(super) fn count(&mut self, group: &'static str, name: &str) {
        self.add(group, name, 1);
    }

    pub fn merge(&mut self, other: &Self) {
        for (group, counts) in &other.0 {
            for (name, count) in counts {
                self.add(group, name, *count);
            }
        }
    }

    pub fn reached(&self, group: &str, name: &str) -> bool {
        self.0.get(group).is_some_and(|counts| counts.contains_key(name))
    }

    /// The statuses, outcomes, restart rows and cuts of a step that no run reached.
    pub fn unreached(&self) -> Vec<String> {
        let statuses = Status::ALL.iter().map(|status| ("status", status.as_str()));
        let outcomes = Outcome::ALL.iter().map(|outcome| ("outcome", outcome.as_str()));
        let rows = Reconciled::ALL.iter().map(|row| ("restart row", row.as_str()));
        let kept = Status::ALL.iter().filter(|&&status| !status.is_terminal());
        let all = statuses.chain(outcomes).chain(rows).chain(kept.map(|status| ("kept at restart", status.as_str())));
        let cuts: Vec<_> = cut_names().collect();
        let all =
            all.chain(STEP_ROWS.map(|row| ("step row", row))).chain(cuts.iter().map(|cut| ("cut at a step", &**cut)));
        all.filter(|(group, name)| !self.reached(group, name)).map(|(group, name)| format!("{group} {name}")).collect()
    }

    fn add(&mut self, group: &'static str, name: &str, more: u64) {
        let counts = self.0.entry(group).or_default();
        match counts.get_mut(name) {
            Some(count) => *count += more,
            None => drop(counts.insert(name.into(), more)),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (group, counts) in &self.0 {
            writeln!(f, "{group}")?;
            counts.iter().try_for_each(|(name, count)| writeln!(f, "  {name:<40}{count:>12}"))?;
        }
        Ok(())
    }
}
