//! One tree of assignments: its state, how events change it, and the rules that decide them.
//!
//! Nothing here awaits, reads a clock or touches the journal. One family of transitions is one file.

mod apply;
mod approvals;
mod attempts;
mod changes;
mod clocks;
mod coordinate;
mod cross_tree;
mod effects;
mod ending;
mod enqueue;
mod extras;
mod forks;
mod hold;
mod index;
pub mod invariants;
mod level;
mod missing_bots;
mod notices;
mod output_schema;
mod page_tools;
mod questions;
mod record;
mod restart;
mod settle;
mod sharing;
mod spending;
mod start;
mod state;
mod steering;
mod steps;
mod summary;
pub mod text;
mod tools;
mod transcript;
mod waits;

use std::{collections::BTreeSet, ops::Deref, time::Duration};

pub use attempts::{AttemptTrace, repeats_failed_work};
pub use coordinate::{CoordinateOutcome, HandOff};
pub use cross_tree::{CrossTreeIntent, CrossTreeMessage};
pub use effects::is_same_json;
pub use enqueue::first_event;
pub use extras::{MAX_ATTACHMENTS_BYTES, checked_extras};
use hold::RestoreHold;
pub use page_tools::{ASK_PERSON_TOOL, MAX_CALL_ID_BYTES};
pub use restart::LastStop;
pub use sharing::{RequestKeys, SharedAnswer};
pub use start::TurnDispatch;
pub use state::{BudgetUsage, Execution, InboxEntry, Node, Phase, RaisedCard, SentLine, StoredWait, Tree, TurnState};
use state::{LineState, TurnInputs};
pub use steps::{
    EarlierAttempts, KeyedStep, MAX_STEP_NAME_BYTES, NewHistoryPlace, RetriedStep, StepOutcome, StepStart,
};
pub use summary::{ActiveAssignment, AssignmentFacts, AssignmentUpdate, CommitSummary, SchedulingStage};
pub use transcript::{Moment, MomentKind};
pub use waits::{check_signal, wait_request_digest};
use wardroom_core::{
    BodyReader, Draft, Fold, Log,
    index::{IndexTable, Row, tables},
    outbox::OutboxMessage,
    policy::Policy,
};
use wardroom_schema::{
    AssignmentId, Body, EffectId, Person, Refusal, RootId, Text, ThreadId, Timestamp,
    body::{BodyRef, from_stored_json, stored_json},
    chain::Logged,
    notice::NewNotice,
    runtime::{Change, EffectState, Event},
};

/// A tree holds at most this many assignments, and as many effects, cards and lines, since its actor holds them all.
pub(crate) const MAX_ITEMS_PER_TREE: usize = 10_000;
/// In a tree of more assignments than this, only the root's record shows the stall window. Otherwise each child's end
/// would change the record of every other.
pub(crate) const MAX_NARROW_TREE_ASSIGNMENTS: usize = 64;

impl Fold for Tree {
    type Id = RootId;
    type Event = Event;
    type Summary = CommitSummary;

    const LOG: Log = Log::Assignments;
    const NOUN: &'static str = "root";
    const TABLES: &'static [&'static IndexTable] = &[
        &tables::ROOTS,
        &tables::ASSIGNMENTS,
        &tables::CLOSED_THREADS,
        &tables::EFFECTS,
        &tables::CARDS,
        &tables::INBOX,
        &tables::WAITS,
        &tables::HELD_ROOTS,
        &tables::ROOT_RECORDS,
        &tables::CARD_RECORDS,
        &tables::EFFECT_RECORDS,
        &tables::THREAD_STEPS,
        &tables::ROOT_METADATA,
        &tables::CONVERSATION_ROOTS,
        &tables::FORKS,
        &tables::UNSUCCESSFUL_ASSIGNMENTS,
    ];
    const SNAPSHOT_VERSION: u32 = 5;

    fn initial_state(id: RootId, first: &Event) -> Option<Self> {
        let Change::Enqueued { origin: Some(origin), clocks: Some(clocks), .. } = &first.change else { return None };
        Some(Self::empty(id, origin.clone(), *clocks))
    }

    fn apply(&mut self, logged: &Logged<Event>) {
        self.apply_event(logged);
    }

    fn index_rows(&self, events: &[Logged<Event>]) -> Vec<Row> {
        index::rows(self, events)
    }

    fn notice(&self, logged: &Logged<Event>) -> Option<NewNotice> {
        notices::of(self, logged)
    }

    fn summary(&self, events: Vec<Logged<Event>>, bodies: &BodyReader) -> CommitSummary {
        CommitSummary::of(self, &events, bodies)
    }

    fn store_long_values(&self, event: &mut Event) {
        event.change.store_long_values(&self.origin.person);
    }

    fn encode(event: &Event) -> (String, Vec<BodyRef>) {
        stored_json(event)
    }

    fn decode_snapshot(json: &str) -> serde_json::Result<Self> {
        let mut tree: Self = from_stored_json(json)?;
        tree.index_deadlines();
        Ok(tree)
    }

    fn decode(json: &str) -> serde_json::Result<Event> {
        serde_json::from_str(json)
    }
}

impl Tree {
    /// The form that a text takes in this tree, in which it can be compared with the tree's own.
    pub(crate) fn body_of(&self, text: &Text) -> Body {
        Body::new(&self.origin.person, text.clone())
    }
}

/// What a tree's rules can ask about the outside. Answers may be stale; the tree concerned makes the final decision.
pub trait TreeEnvironment {
    fn new_root_id(&self) -> RootId;
    /// A number that nobody can guess.
    fn new_salt(&self) -> u128;
    /// The assignments in a thread that are running or asking a question in words.
    fn active_in_thread(&self, thread: ThreadId) -> Vec<ActiveAssignment>;
    /// Whether one conversation is waiting, directly or not, on work in another.
    fn waits_on(&self, waiter: ThreadId, on: ThreadId) -> bool;
    /// The state of an effect in any tree. An effect that cannot be looked up is uncertain.
    fn effect_state(&self, effect: EffectId) -> EffectState;
    fn retried_by(&self, failed: AssignmentId) -> Option<AssignmentId>;
    /// The refusal for a person who has reached `limits.person_spend`, counting `uncharged` billionths more.
    fn over_budget(&self, person: &Person, uncharged: f64) -> wardroom_core::Result<Option<Refusal>>;
    /// How long the server was down between two wall-clock times.
    fn downtime_between(&self, from: Timestamp, until: Timestamp) -> Duration;
}

/// One command's transaction on a tree: the draft, and what the rules need in order to decide.
pub struct TreeTransaction<'a, 'd> {
    pub draft: &'a mut Draft<'d, Tree>,
    pub policy: &'a Policy,
    pub environment: &'a dyn TreeEnvironment,
}

impl TreeTransaction<'_, '_> {
    fn emit(&mut self, n: u32, change: Change) {
        if self.draft.emitted().is_empty() {
            self.credit_downtime();
        }
        let assignment_id = AssignmentId { root: self.id, n };
        self.draft.emit(Event { assignment_id, change });
    }

    /// Propagates a command's changes to the assignments that wait on those it changed. Call it after each command.
    pub fn propagate(&mut self) {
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
    pub fn notify_rooms(&mut self) {
        let events = || self.draft.emitted().iter().map(|logged| &logged.event);
        // Usage goes first, so that a room has counted what a turn spent before it decides who speaks next.
        let usage = events().filter_map(|event| self.usage_message(event));
        let affected: BTreeSet<_> = events().filter_map(|event| self.room_to_notify(event)).collect();
        let standings = affected.into_iter().map(|(room, id)| OutboxMessage::Standing { room, id });
        let writes: Vec<_> = usage.chain(standings).map(|message| message.to_write()).collect();
        self.draft.write(writes);
    }
}

impl Deref for TreeTransaction<'_, '_> {
    type Target = Tree;
    fn deref(&self) -> &Tree {
        self.draft
    }
}
