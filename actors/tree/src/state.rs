//! A tree's state, folded from its events. Assignments are numbered from 0; turns, steps, cards,
//! lines and waits from 1. An effect has the number of its step.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use wardroom_schema::{
    AssignmentId, Body, CardId, EffectId, Refusal, RootId, Text, Timestamp, TokenId, TurnId,
    chain::Digest,
    runtime::{
        Card, CardKind, CardState, Clocks, Effect, Evidence, Guard, ItemKind, Line, MessageExtras, Origin, Outcome,
        RestartNote, Status, StepRecord, TurnKind, Usage, Wait, WaitKind, Work,
    },
};

use super::{Moment, MomentKind, RestoreHold, changes::LastChanges};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    pub id: RootId,
    pub seq: u32,
    pub(crate) last_event_at: Timestamp,
    pub origin: Origin,
    pub clocks: Clocks,
    pub nodes: Vec<Node>,
    /// The assignments that have yet to end.
    pub live: BTreeSet<u32>,
    pub turns: Vec<Execution>,
    pub steps: Vec<StepRecord>,
    /// In the order of their numbers.
    pub effects: Vec<Effect>,
    /// The action digests that were logged with effects, by their numbers.
    pub(crate) long_actions: BTreeMap<u32, Digest>,
    pub cards: Vec<RaisedCard>,
    pub lines: Vec<SentLine>,
    pub waits: Vec<StoredWait>,
    /// The items that an external runtime has yet to acknowledge, keyed by the `seq` that wrote each.
    pub inbox: BTreeMap<u32, InboxEntry>,
    pub spent: BudgetUsage,
    /// The sum over all assignments.
    pub(crate) usage: Option<Usage>,
    pub(crate) stall_window: StallWindow,
    pub(crate) hold: Option<RestoreHold>,
    pub(crate) last_changes: LastChanges,
    /// Each live assignment's own timeout, earliest first.
    #[serde(skip)]
    pub(crate) deadlines: BTreeSet<(Timestamp, u32)>,
    /// The digest of the root's normalized brief, computed on first use.
    #[serde(skip)]
    pub(crate) root_brief_digest: OnceLock<Digest>,
}

/// The three budgets' use since the tree last made progress.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct BudgetUsage {
    pub requests: u32,
    pub executions: u32,
    pub wakes: u32,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StallWindow {
    /// The last progress, moved later by each pause since. `None` until a turn has started.
    pub from: Option<Timestamp>,
    /// How many assignments are pausing the stall window, and when the pause began.
    pub pausers: u32,
    pub paused_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Queued,
    /// Waiting for the answer to an identical request from someone else.
    Joined {
        leader: AssignmentId,
    },
    Running {
        turn: u32,
    },
    Waiting,
    Resume,
    Parked {
        interrupts: bool,
    },
    Ended {
        outcome: Outcome,
        detail: Option<Body>,
        result: Option<Body>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub id: AssignmentId,
    pub work: Work,
    pub depth: u32,
    pub created_at: Timestamp,
    /// The parent's turn that handed out this assignment.
    pub(crate) parent_turn: Option<u32>,

    pub phase: Phase,
    pub since: Timestamp,
    /// When the queue timeout started counting.
    pub(crate) queued_from: Timestamp,
    pub held_up: Option<(WaitKind, Text)>,
    pub has_joined: bool,

    pub children: Vec<u32>,
    /// The awaited children that have yet to end.
    pub awaiting: BTreeSet<u32>,
    /// The children whose results (`unread`) or questions (`asking`) have not been given to any turn.
    pub(crate) unread: BTreeSet<u32>,
    pub asking: BTreeSet<u32>,

    pub(crate) next_inputs: TurnInputs,
    /// The cut turn that the next one is to continue.
    pub(crate) continues: Option<u32>,
    pub executions: u32,
    pub first_turn_at: Option<Timestamp>,
    pub(crate) restarts: u32,
    pub(crate) restart: Option<RestartNote>,
    pub(crate) guard: Option<Guard>,
    pub(crate) evidence: Option<Evidence>,
    pub(crate) usage: Option<Usage>,
    pub(crate) answered_by: Option<Text>,
    pub(crate) resource: Option<Text>,
    pub open_cards: Vec<u32>,
    pub effects: Vec<u32>,
    /// The latest step under each of a worker's keys.
    pub(crate) step_keys: BTreeMap<Text, u32>,
    pub(crate) lines: Vec<u32>,
    /// Oldest first, from the one at which it was enqueued.
    pub(crate) moments: Vec<Moment>,
    /// The event at which the bot began its latest passage, until a moment has that passage's words.
    pub(crate) passage: Option<u32>,
}

/// What a turn is started with, besides its children's results and questions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TurnInputs {
    pub rerun: bool,
    pub answered: bool,
    pub answer: Option<Body>,
    pub decided: Vec<u32>,
    /// What the last turn said when it stopped short.
    pub continued: Option<Body>,
    /// The assignment's earlier turn that was cut and not run again.
    pub cut: Option<u32>,
    pub cut_children: Vec<u32>,
    /// The assignment's earlier turn that handed out work and then failed or stopped short.
    pub unfinished: Option<u32>,
    /// The children whose results were given to a turn that was then cut, or failed.
    pub repeated_results: Vec<u32>,
    /// Whether this turn takes over from one that was cut or failed.
    pub takes_over: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TurnState {
    Live,
    Ended,
    /// Cut, cancelled or stalled.
    Stale,
    Returned,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Execution {
    pub node: u32,
    /// The event that started it.
    pub seq: u32,
    pub(crate) kind: TurnKind,
    pub state: TurnState,
    pub worker: Option<TokenId>,
    pub resource: Option<Text>,
    pub(crate) inputs: TurnInputs,
    pub(crate) settled: Vec<u32>,
    pub(crate) asked: Vec<u32>,
    pub(crate) withheld: Vec<u32>,
    pub(crate) children: Vec<u32>,
    pub(crate) effects: Vec<u32>,
    /// The assignment's cards that were decided during this turn, kept while the next turn may still need them.
    pub(crate) decided: Vec<u32>,
    pub final_text: Option<Body>,
    pub(crate) failed: bool,
    pub(crate) records_steps: bool,
    pub(crate) running_steps: BTreeSet<u32>,
    pub(crate) seen_lines: Vec<u32>,
    /// The first of the cut turns that this one continues. It has taken over their children, effects and decisions.
    pub continues: Option<u32>,
    /// Whether one of those was cut, other than by an orderly stop, and no step has finished since.
    pub(crate) was_cut_since_progress: bool,
    /// Whether the last restart that it outlived followed an orderly stop.
    pub(crate) was_kept_through_orderly_stop: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RaisedCard {
    pub card: Card,
    /// Whether the card represents a question asked in a turn's text.
    pub asked_in_text: bool,
    /// What came with the message that answered it.
    pub(crate) answer_extras: Option<Box<MessageExtras>>,
    /// How many steps the tree had when the card was raised.
    pub(crate) steps_before: u32,
    /// Server downtime since the card's reminder.
    pub(crate) downtime: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum LineState {
    Unseen,
    Seen,
    Forwarded,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SentLine {
    pub line: Line,
    pub(crate) state: LineState,
    pub seen_at: Option<Timestamp>,
    /// The work that it became, if no turn saw it.
    pub forwarded_to: Option<AssignmentId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredWait {
    pub wait: Wait,
    /// The turn that set the wait, and the digest of its call.
    pub(crate) turn: u32,
    pub(crate) request: Digest,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct InboxEntry {
    pub(crate) node: u32,
    pub(crate) kind: ItemKind,
    pub(crate) at: Timestamp,
}

impl Node {
    pub fn parent(&self) -> Option<u32> {
        self.work.parent_id.map(|parent| parent.n)
    }

    pub fn status(&self) -> Status {
        match self.phase {
            Phase::Queued => Status::Queued,
            Phase::Running { .. } => Status::Running,
            Phase::Waiting | Phase::Joined { .. } => Status::Waiting,
            Phase::Resume => Status::Resume,
            Phase::Parked { .. } => Status::NeedsInput,
            Phase::Ended { outcome, .. } => outcome.status(),
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        if let Phase::Ended { outcome, .. } = self.phase { Some(outcome) } else { None }
    }

    pub(crate) fn result(&self) -> Option<&Body> {
        if let Phase::Ended { result, .. } = &self.phase { result.as_ref() } else { None }
    }

    pub fn is_live(&self) -> bool {
        self.outcome().is_none()
    }

    pub fn was_live_at(&self, seq: u32) -> bool {
        let has_ended = |moment: &Moment| matches!(moment.kind, MomentKind::Ended) && moment.seq <= seq;
        self.moments[0].seq <= seq && !self.moments.iter().any(has_ended)
    }

    pub fn turn(&self) -> Option<u32> {
        if let Phase::Running { turn } = self.phase { Some(turn) } else { None }
    }

    /// The turn that is running, or that was cut and is to be continued.
    pub(crate) fn unfinished_turn(&self) -> Option<u32> {
        self.turn().or(self.continues)
    }

    /// Whether the assignment is in a blameless wait, which pauses the tree's stall window.
    pub(crate) fn pauses_window(&self) -> bool {
        match self.phase {
            _ if self.waits_for_missing_bot() => true,
            // A result for a busy requester waits as long as it must.
            Phase::Parked { .. } | Phase::Joined { .. } | Phase::Resume => true,
            Phase::Running { .. } => !self.open_cards.is_empty(),
            Phase::Queued => self.next_inputs.continued.is_some(),
            Phase::Waiting | Phase::Ended { .. } => false,
        }
    }
}

impl Tree {
    pub(crate) fn empty(id: RootId, origin: Origin, clocks: Clocks) -> Self {
        Self {
            id,
            seq: 0,
            last_event_at: Timestamp::default(),
            origin,
            clocks,
            nodes: Vec::new(),
            live: BTreeSet::new(),
            turns: Vec::new(),
            steps: Vec::new(),
            effects: Vec::new(),
            long_actions: BTreeMap::new(),
            cards: Vec::new(),
            lines: Vec::new(),
            waits: Vec::new(),
            inbox: BTreeMap::new(),
            spent: BudgetUsage::default(),
            usage: None,
            stall_window: StallWindow::default(),
            hold: None,
            last_changes: LastChanges::default(),
            deadlines: BTreeSet::new(),
            root_brief_digest: OnceLock::new(),
        }
    }

    pub fn node(&self, n: u32) -> &Node {
        &self.nodes[n as usize]
    }

    pub fn turn(&self, n: u32) -> &Execution {
        &self.turns[n as usize - 1]
    }

    pub(crate) fn effect(&self, n: u32) -> &Effect {
        &self.effects[self.effect_index(n).expect("the step is outward")]
    }

    pub(crate) fn effect_index(&self, n: u32) -> Option<usize> {
        self.effects.binary_search_by_key(&n, |effect| effect.id.n).ok()
    }

    pub fn card(&self, n: u32) -> &RaisedCard {
        &self.cards[n as usize - 1]
    }

    pub fn line(&self, n: u32) -> &SentLine {
        &self.lines[n as usize - 1]
    }

    pub fn find(&self, id: AssignmentId) -> Result<&Node, Refusal> {
        let node = if id.root == self.id { self.nodes.get(id.n as usize) } else { None };
        node.ok_or(Refusal::NotFound { what: "assignment" })
    }

    pub fn find_turn(&self, id: TurnId) -> Result<&Execution, Refusal> {
        self.find_numbered(&self.turns, id.root, id.n, "turn")
    }

    pub fn find_effect(&self, id: EffectId) -> Result<&Effect, Refusal> {
        let index = if id.root == self.id { self.effect_index(id.n) } else { None };
        index.map(|index| &self.effects[index]).ok_or(Refusal::NotFound { what: "effect" })
    }

    pub fn find_card(&self, id: CardId) -> Result<&RaisedCard, Refusal> {
        self.find_numbered(&self.cards, id.root, id.n, "card")
    }

    fn find_numbered<'a, T>(&self, list: &'a [T], root: RootId, n: u32, what: &'static str) -> Result<&'a T, Refusal> {
        let item = if root == self.id && n > 0 { list.get(n as usize - 1) } else { None };
        item.ok_or(Refusal::NotFound { what })
    }

    /// The assignment whose turn this is, while the turn lasts.
    pub fn running_assignment(&self, id: TurnId) -> Result<&Node, Refusal> {
        let turn = self.find_turn(id)?;
        if turn.state == TurnState::Live { Ok(self.node(turn.node)) } else { Err(Refusal::StaleTurn) }
    }

    /// An assignment, then its parent, and so on to the root.
    pub fn self_and_ancestors(&self, n: u32) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(self.node(n)), |node| node.parent().map(|parent| self.node(parent)))
    }

    /// Whether `n` is `top` or one of its descendants.
    pub fn is_within(&self, n: u32, top: u32) -> bool {
        self.self_and_ancestors(n).any(|above| above.id.n == top)
    }

    /// Whether an assignment can take no further turn until the person has acted.
    pub(crate) fn waits_on_person(&self, n: u32) -> bool {
        self.node(n).open_cards.iter().any(|&card| self.card(card).card.state == CardState::Open)
    }

    /// An assignment's open cards that can be answered with text.
    pub fn questions(&self, n: u32) -> impl Iterator<Item = &Card> {
        self.node(n).open_cards.iter().map(|&card| &self.card(card).card).filter(|card| card.kind == CardKind::Question)
    }

    /// The question of an assignment that its requester is to decide.
    pub(crate) fn question_for_requester(&self, n: u32) -> Option<&Card> {
        self.questions(n).find(|card| card.state == CardState::Deciding)
    }

    pub(crate) fn unseen_lines(&self, n: u32) -> impl Iterator<Item = u32> {
        self.node(n).lines.iter().copied().filter(|&line| self.line(line).state == LineState::Unseen)
    }
}
