//! A thread's stored conversation, in a provider-neutral form.
//!
//! A call and its result are one entry, and each change is committed before it is acted on. So whenever a turn is cut,
//! every call has a result that says truthfully how far it got.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_core::Result;
use wardroom_runtime::turns::Checkpoint;
use wardroom_schema::runtime::{Seen, Steer};

use super::{entry::HistoryEntry, window};
use crate::{
    providers::ModelStep,
    turn::{
        EngineTurn,
        unfinished::{EarlierAssignment, check_earlier_assignment},
    },
};

/// How many steps with waiting calls are kept after they leave the context. The calls of stopped work wait forever.
const MAX_WAITING_STEPS: usize = 16;

pub struct ThreadHistory {
    entries: BTreeMap<u64, HistoryEntry>,
    unsaved: BTreeSet<u64>,
    seen: Option<u32>,
}

impl ThreadHistory {
    /// An unreadable entry is removed. Each entry is self-contained, so the rest stay valid.
    pub fn load(running: &EngineTurn) -> Result<Self> {
        let mut history = Self { entries: BTreeMap::new(), unsaved: BTreeSet::new(), seen: None };
        for (n, body) in running.memory()? {
            match serde_json::from_str(&body) {
                Ok(entry) => drop(history.entries.insert(n, entry)),
                Err(_) => history.remove(n),
            }
        }
        Ok(history)
    }

    pub fn entries(&self) -> &BTreeMap<u64, HistoryEntry> {
        &self.entries
    }

    pub fn last(&self) -> u64 {
        self.entries.last_key_value().map_or(0, |(&n, _)| n)
    }

    pub fn push(&mut self, entry: HistoryEntry) -> u64 {
        let n = self.last() + 1;
        self.put(n, entry);
        n
    }

    pub fn put(&mut self, n: u64, entry: HistoryEntry) {
        self.entries.insert(n, entry);
        self.unsaved.insert(n);
    }

    pub fn remove(&mut self, n: u64) {
        self.entries.remove(&n);
        self.unsaved.insert(n);
    }

    /// Appends steering lines. They count as seen in the commit that stores them.
    pub fn push_steering(&mut self, lines: Vec<Steer>) {
        for line in lines {
            self.push(HistoryEntry::Line(line.envelope.whole().to_string()));
            self.seen = self.seen.max(Some(line.seq));
        }
    }

    /// Each request that has ended unfinished since the last turn gets a note that says so, within its own entry.
    pub async fn mark_ended(&mut self, running: &EngineTurn) -> Result<()> {
        for (&n, entry) in &mut self.entries {
            let HistoryEntry::Prompt(prompt) = entry else { continue };
            let Some(id) = prompt.open.filter(|&id| id != running.turn.assignment_id) else { continue };
            match check_earlier_assignment(running, id).await? {
                EarlierAssignment::Live => continue,
                EarlierAssignment::Done => {}
                EarlierAssignment::Unfinished(note) => prompt.text.extend(["\n\n", &note]),
            }
            prompt.open = None;
            self.unsaved.insert(n);
        }
        Ok(())
    }

    /// The model's steps, latest first.
    pub fn steps(&self) -> impl Iterator<Item = (u64, &ModelStep)> {
        self.entries.iter().rev().filter_map(|(&n, entry)| match entry {
            HistoryEntry::Step(step) => Some((n, step)),
            HistoryEntry::Prompt(_) | HistoryEntry::Line(_) => None,
        })
    }

    /// Removes the entries that no longer fit in `capacity` bytes.
    pub fn trim(&mut self, capacity: usize) {
        let waiting: Vec<_> =
            self.steps().filter(|(_, step)| step.has_waiting_calls()).map(|(n, _)| n).take(MAX_WAITING_STEPS).collect();
        for n in window::entries_to_drop(&self.entries, capacity).into_iter().filter(|n| !waiting.contains(n)) {
            self.remove(n);
        }
    }

    /// Commits what changed. Returns the steering lines that are still unseen.
    pub async fn save(&mut self, running: &EngineTurn) -> Result<Vec<Steer>> {
        let body = |entry| serde_json::to_string(entry).expect("an entry is plain data");
        let memory =
            std::mem::take(&mut self.unsaved).into_iter().map(|n| (n, self.entries.get(&n).map(body))).collect();
        running.checkpoint(Checkpoint { memory, seen: self.seen.take().map(Seen::Through) }).await
    }
}
