//! The live assignments by thread. Most threads have one, so they share flat sets and have none of their own.

use std::collections::{BTreeSet, HashMap};

use ulid::Ulid;
use wardroom_schema::{AssignmentId, RootId, ThreadId, Timestamp};

use crate::root::Facts;

const FIRST: AssignmentId = AssignmentId { root: RootId(Ulid(0)), n: 0 };
const LAST: AssignmentId = AssignmentId { root: RootId(Ulid(u128::MAX)), n: u32::MAX };

#[derive(Default)]
pub struct Threads {
    live: BTreeSet<(ThreadId, AssignmentId)>,
    running: HashMap<ThreadId, AssignmentId>,
    asking: BTreeSet<(ThreadId, Timestamp, AssignmentId)>,
    /// The live work that each conversation waits on.
    awaited: BTreeSet<(ThreadId, AssignmentId)>,
}

fn under(set: &BTreeSet<(ThreadId, AssignmentId)>, thread: ThreadId) -> impl Iterator<Item = AssignmentId> {
    set.range((thread, FIRST)..=(thread, LAST)).map(|(_, id)| *id)
}

impl Threads {
    pub fn add(&mut self, id: AssignmentId, facts: &Facts) {
        self.live.insert((facts.thread, id));
        self.awaited.extend(facts.sender.as_ref().filter(|_| facts.awaited).map(|(_, sender)| (*sender, id)));
    }

    pub fn remove(&mut self, id: AssignmentId, facts: &Facts, asks: Option<Timestamp>) {
        self.live.remove(&(facts.thread, id));
        self.set_running(id, facts.thread, false);
        self.set_asking(id, facts.thread, asks, None);
        facts.sender.as_ref().map(|(_, sender)| self.awaited.remove(&(*sender, id)));
    }

    pub fn set_running(&mut self, id: AssignmentId, thread: ThreadId, runs: bool) {
        if runs {
            self.running.insert(thread, id);
        } else if self.running(thread) == Some(id) {
            self.running.remove(&thread);
        }
    }

    pub fn set_asking(&mut self, id: AssignmentId, thread: ThreadId, was: Option<Timestamp>, is: Option<Timestamp>) {
        was.map(|at| self.asking.remove(&(thread, at, id)));
        self.asking.extend(is.map(|at| (thread, at, id)));
    }

    pub fn live(&self, thread: ThreadId) -> impl Iterator<Item = AssignmentId> {
        under(&self.live, thread)
    }

    pub fn awaited_by(&self, thread: ThreadId) -> impl Iterator<Item = AssignmentId> {
        under(&self.awaited, thread)
    }

    pub fn running(&self, thread: ThreadId) -> Option<AssignmentId> {
        self.running.get(&thread).copied()
    }

    /// The oldest question first.
    pub fn asking(&self, thread: ThreadId) -> impl DoubleEndedIterator<Item = AssignmentId> {
        let all = (thread, Timestamp(i64::MIN), FIRST)..=(thread, Timestamp(i64::MAX), LAST);
        self.asking.range(all).map(|(.., id)| *id)
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_empty() && self.running.is_empty() && self.asking.is_empty() && self.awaited.is_empty()
    }
}
