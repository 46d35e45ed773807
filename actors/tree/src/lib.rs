//! One tree of assignments: its state, how events change it, and the rules that decide them.
//!
//! Nothing here awaits, reads a clock or touches the journal. One family of transitions is one file.

mod apply;
mod attempts;
mod clocks;
mod coordinate;
mod cross_tree;
mod effects;
mod ending;
mod enqueue;
mod hold;
mod index;
pub mod invariants;
mod level;
mod lines;
mod missing;
mod notices;
mod questions;
mod record;
mod restart;
mod settle;
mod sharing;
mod start;
mod state;
mod summary;
pub mod text;
mod tools;
mod transcript;
mod waits;

use std::{collections::BTreeSet, ops::Deref, time::Duration};

pub use attempts::{Trace, hands_out_again};
pub use coordinate::{Coordinated, HandOff};
pub use cross_tree::{Errand, Intent};
pub use enqueue::first_event;
pub use hold::Hold;
pub use sharing::{RequestKeys, SharedAnswer};
pub use start::Dispatch;
pub use state::*;
pub use summary::{Facts, News, Presence, Stage, Standing};
pub use transcript::transcript;
pub use waits::{check_signal, wait_request};
use wardroom_core::{
    Draft, Fold, Log,
    index::{Row, Table, tables},
    outbox::Owed,
    policy::Policy,
};
use wardroom_schema::{
    AssignmentId, EffectId, RootId, ThreadId, Timestamp,
    chain::Logged,
    notice::NewNotice,
    runtime::{Change, EffectState, Event},
};

/// A tree holds at most this many assignments, and as many effects, cards and lines, since its actor holds them all.
pub const MOST_IN_TREE: usize = 10_000;

impl Fold for Tree {
    type Id = RootId;
    type Event = Event;
    type News = News;

    const LOG: Log = Log::Assignments;
    const WHAT: &'static str = "root";
    const TABLES: &'static [&'static Table] = &[
        &tables::ROOTS,
        &tables::ASSIGNMENTS,
        &tables::CLOSED_THREADS,
        &tables::EFFECTS,
        &tables::CARDS,
        &tables::INBOX,
        &tables::WAITS,
        &tables::HELD_ROOTS,
    ];

    fn before(id: RootId, first: &Event) -> Option<Self> {
        let Change::Enqueued { origin: Some(origin), clocks: Some(clocks), .. } = &first.change else { return None };
        Some(Self::empty(id, origin.clone(), *clocks))
    }

    fn apply(&mut self, logged: &Logged<Event>) {
        self.absorb(logged);
    }

    fn rows(&self, events: &[Logged<Event>]) -> Vec<Row> {
        index::rows(self, events)
    }

    fn notice(&self, logged: &Logged<Event>) -> Option<NewNotice> {
        notices::of(self, logged)
    }

    fn news(&self, events: Vec<Logged<Event>>) -> News {
        News::of(self, &events)
    }
}

/// What a tree's rules can ask about the outside. Answers may be stale; the tree concerned makes the final decision.
pub trait Surroundings {
    fn fresh_root(&self) -> RootId;
    /// The assignments in a thread that are running or asking a question in words.
    fn present_in(&self, thread: ThreadId) -> Vec<Presence>;
    /// Whether one conversation is waiting, directly or not, on work in another.
    fn waits_on(&self, waiter: ThreadId, on: ThreadId) -> bool;
    /// The state of an effect in any tree. An effect that cannot be looked up is uncertain.
    fn effect_state(&self, effect: EffectId) -> EffectState;
    fn retried_by(&self, failed: AssignmentId) -> Option<AssignmentId>;
    /// How long the server was down between two wall-clock times.
    fn downtime_between(&self, from: Timestamp, until: Timestamp) -> Duration;
}

/// One command's transaction on a tree: the draft, and what the rules need in order to decide.
pub struct Rules<'a, 'd> {
    pub draft: &'a mut Draft<'d, Tree>,
    pub policy: &'a Policy,
    pub around: &'a dyn Surroundings,
}

impl Rules<'_, '_> {
    fn emit(&mut self, n: u32, change: Change) {
        if self.draft.emitted().is_empty() {
            self.excuse_downtime();
        }
        let assignment_id = AssignmentId { root: self.id, n };
        self.draft.emit(Event { assignment_id, change });
    }

    /// Propagates a command's changes to the assignments that wait on those it changed. Call it after each command.
    pub fn conclude(&mut self) {
        let mut done = 0;
        while let Some(logged) = self.draft.emitted().get(done) {
            let n = logged.event.assignment_id.n;
            self.advance(n);
            if let Some(parent) = self.node(n).parent() {
                self.advance(parent);
            }
            done += 1;
        }
    }

    /// Queues outbox messages for the rooms that this command's events affect. Call it once, when the command is over.
    pub fn tell_rooms(&mut self) {
        let told: BTreeSet<_> =
            self.draft.emitted().iter().filter_map(|logged| self.room_told_of(&logged.event)).collect();
        for (room, id) in told {
            let key = format!("standing-{id}-{}", self.seq);
            self.draft.write([Owed::Standing { room, id }.under(key)]);
        }
        let used = self.draft.emitted().iter().filter_map(|logged| {
            Some(self.usage_owed(&logged.event)?.under(format!("spent-{}-{}", self.id, logged.seq)))
        });
        let used: Vec<_> = used.collect();
        self.draft.write(used);
    }
}

impl Deref for Rules<'_, '_> {
    type Target = Tree;
    fn deref(&self) -> &Tree {
        self.draft
    }
}
