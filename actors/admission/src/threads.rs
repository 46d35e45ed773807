//! The live assignments by thread. Most threads have only one, so all threads share flat sets instead of a set each.

use std::collections::{BTreeSet, HashMap};

use ulid::Ulid;
use wardroom_schema::{AssignmentId, RootId, ThreadId, Timestamp};
use wardroom_tree::AssignmentFacts;

const MIN_ID: AssignmentId = AssignmentId { root: RootId(Ulid(0)), n: 0 };
const MAX_ID: AssignmentId = AssignmentId { root: RootId(Ulid(u128::MAX)), n: u32::MAX };
const NOT_ASKING: Timestamp = Timestamp(i64::MIN);

#[derive(Default)]
pub struct ThreadIndex {
    /// The live assignments, with when each raised its open question, or `NOT_ASKING`.
    live: BTreeSet<(ThreadId, Timestamp, AssignmentId)>,
    running: HashMap<ThreadId, AssignmentId>,
    /// The live work that each conversation waits on.
    awaited: BTreeSet<(ThreadId, AssignmentId)>,
}

impl ThreadIndex {
    pub fn add(&mut self, id: AssignmentId, facts: &AssignmentFacts) {
        self.live.insert((facts.thread, NOT_ASKING, id));
        if facts.awaited
            && let Some((_, sender)) = facts.sender
        {
            self.awaited.insert((sender, id));
        }
    }

    pub fn remove(&mut self, id: AssignmentId, facts: &AssignmentFacts, asked_at: Option<Timestamp>) {
        self.live.remove(&(facts.thread, asked_at.unwrap_or(NOT_ASKING), id));
        self.set_running(id, facts.thread, false);
        if let Some((_, sender)) = facts.sender {
            self.awaited.remove(&(sender, id));
        }
    }

    pub fn set_running(&mut self, id: AssignmentId, thread: ThreadId, runs: bool) {
        if runs {
            self.running.insert(thread, id);
        } else if self.running(thread) == Some(id) {
            self.running.remove(&thread);
        }
    }

    pub fn set_asking(&mut self, id: AssignmentId, thread: ThreadId, was: Option<Timestamp>, is: Option<Timestamp>) {
        if was != is {
            self.live.remove(&(thread, was.unwrap_or(NOT_ASKING), id));
            self.live.insert((thread, is.unwrap_or(NOT_ASKING), id));
        }
    }

    /// Rebuilds `live`, since the nodes of a B-tree that was filled in order stay half empty.
    pub fn compact(&mut self) {
        self.live = std::mem::take(&mut self.live).into_iter().collect();
    }

    fn asked_since(&self, thread: ThreadId, from: Timestamp) -> impl DoubleEndedIterator<Item = AssignmentId> {
        self.live.range((thread, from, MIN_ID)..=(thread, Timestamp(i64::MAX), MAX_ID)).map(|(.., id)| *id)
    }

    pub fn live(&self, thread: ThreadId) -> impl Iterator<Item = AssignmentId> {
        self.asked_since(thread, NOT_ASKING)
    }

    pub fn awaited_by(&self, thread: ThreadId) -> impl Iterator<Item = AssignmentId> {
        self.awaited.range((thread, MIN_ID)..=(thread, MAX_ID)).map(|(_, id)| *id)
    }

    pub fn running(&self, thread: ThreadId) -> Option<AssignmentId> {
        self.running.get(&thread).copied()
    }

    /// A thread's assignments with an open question, oldest question first.
    pub fn asking(&self, thread: ThreadId) -> impl DoubleEndedIterator<Item = AssignmentId> {
        self.asked_since(thread, Timestamp(NOT_ASKING.0 + 1))
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_empty() && self.running.is_empty() && self.awaited.is_empty()
    }
}
