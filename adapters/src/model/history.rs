//! A thread's conversation, in a provider-neutral form. It is drawn from the thread's steps, and is stored nowhere else:
//! a request's step gives the model's answer, a call's step its result, and each carries whatever else has changed since
//! the step before.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wardroom_core::{BodyReader, Result, steps::SentRequest};
use wardroom_schema::runtime::{HistoryRole, Seen, Steer};
use wardroom_tree::NewHistoryPlace;

use super::{
    attachments,
    entry::{HistoryChange, HistoryEntry},
    omissions::{HistoryPart, Omissions, OptionalContent},
    window,
};
use crate::{
    providers::{ModelCall, ModelStep},
    secrets::Redactor,
    turn::{
        EngineTurn,
        unfinished::{EarlierAssignment, check_earlier_assignment},
    },
};

#[derive(Default)]
pub struct ThreadHistory {
    entries: BTreeMap<u64, HistoryEntry>,
    /// The position of the step that each entry came with. An entry from before steps were recorded has none.
    origins: BTreeMap<u64, u64>,
    /// The highest number that an entry has had, and the position of the latest step.
    last_entry: u64,
    position: u64,
    /// What the next step is to carry.
    unrecorded: Vec<HistoryChange>,
    seen: Option<u32>,
    /// What requests go without. A turn may add to it for itself, with no change to record.
    pub omissions: Omissions,
    pub last_request: Option<SentRequest>,
}

impl ThreadHistory {
    pub fn entries(&self) -> &BTreeMap<u64, HistoryEntry> {
        &self.entries
    }

    /// The number of the latest entry.
    pub fn last(&self) -> u64 {
        self.entries.last_key_value().map_or(0, |(&n, _)| n)
    }

    pub fn next_entry(&self) -> u64 {
        self.last_entry + 1
    }

    /// The model's steps, latest first.
    pub fn steps(&self) -> impl Iterator<Item = (u64, &ModelStep)> {
        self.entries.iter().rev().filter_map(|(&n, entry)| match entry {
            HistoryEntry::Step(step) => Some((n, step)),
            HistoryEntry::Prompt(_) | HistoryEntry::Line(_) => None,
        })
    }

    pub fn step(&self, n: u64) -> Option<&ModelStep> {
        if let HistoryEntry::Step(step) = self.entries.get(&n)? { Some(step) } else { None }
    }

    pub fn call_mut(&mut self, n: u64, index: usize) -> Option<&mut ModelCall> {
        if let HistoryEntry::Step(step) = self.entries.get_mut(&n)? { step.calls.get_mut(index) } else { None }
    }

    /// Applies a change that came with the step at `position`.
    pub fn apply(&mut self, position: u64, change: HistoryChange) {
        match change {
            HistoryChange::Put(n, entry) => {
                self.entries.insert(n, entry);
                self.origins.insert(n, position);
                self.last_entry = self.last_entry.max(n);
            }
            HistoryChange::Remove(n) => self.forget(n),
            HistoryChange::Close(n, note) => {
                if let Some(HistoryEntry::Prompt(prompt)) = self.entries.get_mut(&n) {
                    prompt.text.extend(note.iter().flat_map(|note| ["\n\n", note]));
                    prompt.open = None;
                }
            }
            HistoryChange::Detach(through) => self.omissions.omit(OptionalContent::Reasoning, through),
            HistoryChange::Withhold(part, source) => drop(self.omissions.withheld.insert(part, source)),
        }
    }

    /// Makes a change, which the next step will carry.
    fn change(&mut self, change: HistoryChange) {
        self.unrecorded.push(change.clone());
        self.apply(self.position + 1, change);
    }

    /// Leaves an entry out of this turn's requests. Its step keeps it.
    fn forget(&mut self, n: u64) {
        self.entries.remove(&n);
        self.origins.remove(&n);
    }

    pub fn forget_unless(&mut self, keep: impl Fn(u64, &HistoryEntry) -> bool) {
        let Self { entries, origins, .. } = self;
        entries.retain(|n, entry| keep(origins[n], entry));
        origins.retain(|n, _| entries.contains_key(n));
    }

    pub fn push(&mut self, entry: HistoryEntry) -> u64 {
        let n = self.next_entry();
        self.change(HistoryChange::Put(n, entry));
        n
    }

    pub fn detach(&mut self, through: u64) {
        self.change(HistoryChange::Detach(through));
    }

    pub fn withhold(&mut self, part: HistoryPart, source: String) {
        self.change(HistoryChange::Withhold(part, source));
    }

    /// Adds one of the engine's own lines, unless the cut turn that this one continues had just added it.
    pub fn push_line(&mut self, line: &str) {
        let mut latest_lines = self.entries.values().rev().map_while(HistoryEntry::as_line);
        if !latest_lines.any(|added| added == line) {
            self.push(HistoryEntry::Line(line.into()));
        }
    }

    /// Moves entry `n` past all others, in the form `entry`. Returns its new number.
    pub fn move_to_end(&mut self, n: u64, entry: HistoryEntry) -> u64 {
        self.change(HistoryChange::Remove(n));
        self.push(entry)
    }

    /// Appends steering lines. They count as seen in the commit of the step that carries them.
    pub fn push_steering(&mut self, lines: Vec<Steer>, secrets: &Redactor) {
        for line in lines {
            self.push(HistoryEntry::Line(secrets.redact(line.envelope.whole())));
            self.seen = self.seen.max(Some(line.seq));
        }
    }

    pub fn seen(&self) -> Option<Seen> {
        self.seen.map(Seen::Through)
    }

    /// Each request that has ended unfinished since the last turn gets a note that says so, within its own entry.
    pub async fn mark_ended(&mut self, running: &EngineTurn) -> Result<()> {
        let open = |(&n, entry): (&u64, &HistoryEntry)| match entry {
            HistoryEntry::Prompt(prompt) => Some((n, prompt.open.filter(|&id| id != running.turn.assignment_id)?)),
            HistoryEntry::Line(_) | HistoryEntry::Step(_) => None,
        };
        for (n, id) in self.entries.iter().filter_map(open).collect::<Vec<_>>() {
            match check_earlier_assignment(running, id).await? {
                EarlierAssignment::Live => {}
                EarlierAssignment::Done => self.change(HistoryChange::Close(n, None)),
                EarlierAssignment::Unfinished(note) => self.change(HistoryChange::Close(n, Some(note))),
            }
        }
        Ok(())
    }

    /// Leaves out the entries that no longer fit in `capacity` bytes.
    pub fn trim(&mut self, capacity: usize) {
        for n in window::entries_to_drop(&self.entries, capacity) {
            self.forget(n);
        }
    }

    /// Reads the images of the latest messages, so that requests show them.
    pub fn load_images(&mut self, bodies: &BodyReader) -> Result<()> {
        let entries = self.entries.values_mut().rev();
        let prompts =
            entries.filter_map(|entry| if let HistoryEntry::Prompt(prompt) = entry { Some(prompt) } else { None });
        attachments::load_images(prompts, bodies)
    }

    /// The position of the step that an entry came with.
    pub fn origin(&self, n: u64) -> u64 {
        self.origins.get(&n).copied().unwrap_or(0)
    }

    pub fn has_unrecorded_changes(&self) -> bool {
        !self.unrecorded.is_empty()
    }

    /// The place of the next step. Call `recorded` once that has begun.
    pub fn next_place(&self, role: HistoryRole) -> NewHistoryPlace {
        let changes = if self.unrecorded.is_empty() { Value::Null } else { json!(self.unrecorded) };
        NewHistoryPlace { position: self.position + 1, role, changes }
    }

    pub fn recorded(&mut self) {
        self.skip_to(self.position + 1, 0);
        self.unrecorded.clear();
        self.seen = None;
    }

    /// Notes that the thread has a step at `position`, and has had an entry `n`.
    pub fn skip_to(&mut self, position: u64, n: u64) {
        (self.position, self.last_entry) = (self.position.max(position), self.last_entry.max(n));
    }

    /// Adds the answer of the request that was recorded last.
    pub fn put_answer(&mut self, step: ModelStep) -> u64 {
        let n = self.next_entry();
        self.apply(self.position, HistoryChange::Put(n, HistoryEntry::Step(step)));
        n
    }

    /// The same entries as the start of another thread, whose first step will carry them all.
    pub fn into_new_thread(self, mut adapt: impl FnMut(&mut HistoryEntry)) -> Self {
        let mut copy = Self::default();
        for (n, mut entry) in self.entries {
            adapt(&mut entry);
            copy.change(HistoryChange::Put(n, entry));
        }
        if self.omissions.reasoning_through > 0 {
            copy.detach(self.omissions.reasoning_through.min(copy.last()));
        }
        for (part, source) in self.omissions.withheld {
            if copy.entries.contains_key(&part.entry) {
                copy.withhold(part, source);
            }
        }
        copy
    }
}
