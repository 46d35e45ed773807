//! What a commit tells the supervisor: the new state of each assignment that it touched.

use std::{collections::BTreeMap, sync::Arc};

use wardroom_core::{BodyReader, outbox::OutboxMessage, work_owner::WorkOwner};
use wardroom_schema::{
    AssignmentId, BotId, RoomId, RootId, Text, ThreadId, Timestamp, TokenId, TurnId, WaitId,
    chain::Logged,
    runtime::{Change, Event, Origin, Reply, Until, WaitState},
};

use super::{Node, Phase, RequestKeys, Tree, sharing};

#[derive(Debug)]
pub struct CommitSummary {
    pub root: RootId,
    /// The token that started the tree.
    pub token: Option<TokenId>,
    /// Whether the tree has live work or an open wait.
    pub is_unfinished: bool,
    pub updates: Vec<AssignmentUpdate>,
    /// When the tree's next timeout or wait expires.
    pub next_deadline: Option<Timestamp>,
    /// Whether the commit wrote to the outbox.
    pub wrote_outbox: bool,
    /// The external runtime whose inbox the commit wrote to.
    pub inbox_reader: Option<Origin>,
    /// The waits for an idle bot that the commit set or ended, and whether each is open.
    pub idle_waits: Vec<(BotId, WaitId, bool)>,
}

#[derive(Debug)]
pub struct AssignmentUpdate {
    pub id: AssignmentId,
    /// Set when the assignment is enqueued, and again after a restart.
    pub facts: Option<AssignmentFacts>,
    pub stage: SchedulingStage,
    /// When the assignment raised an open card that a message settles: a question, or a call of a page's tool.
    pub asked_at: Option<Timestamp>,
    /// Whether the assignment ended, parked, was cut or had a card decided, which is what a long poll waits for.
    pub wakes_pollers: bool,
}

/// What never changes about an assignment.
#[derive(Clone, Debug)]
pub struct AssignmentFacts {
    pub bot: BotId,
    pub thread: ThreadId,
    pub owner: Arc<WorkOwner>,
    /// The root's thread: the conversation that the assignment counts against when slots are shared out.
    pub conversation: ThreadId,
    pub created_at: Timestamp,
    /// The bot that requested the assignment, and that bot's thread.
    pub sender: Option<(BotId, ThreadId)>,
    pub awaited: bool,
    /// The keys for matching identical requests. Boxed, since most work has none.
    pub request_keys: Option<Box<RequestKeys>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SchedulingStage {
    Ready {
        resource: Option<Text>,
        may_join: bool,
        /// Whether its next turn continues one that was cut.
        continues: bool,
    },
    Joined {
        leader: AssignmentId,
    },
    /// Boxed, since the supervisor keeps a stage for everything live, and most of that is idle.
    Running(Box<RunningTurn>),
    /// Waiting on children or on a person, and holding nothing.
    Idle,
    /// The tree is held after a restore. No other work queues behind the assignment or waits for its answer.
    Held,
    Ended,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunningTurn {
    pub turn: TurnId,
    pub worker: Option<TokenId>,
    pub resource: Option<Text>,
    pub waits_on_card: bool,
}

/// An assignment that a message to its thread might go into.
#[derive(Clone, Debug)]
pub struct ActiveAssignment {
    pub id: AssignmentId,
    pub sender: Option<BotId>,
    pub is_asking: bool,
}

impl CommitSummary {
    pub(crate) fn of(tree: &Tree, events: &[Logged<Event>], bodies: &BodyReader) -> Self {
        let mut updates = BTreeMap::new();
        let mut wrote_outbox = false;
        let mut wrote_inbox = false;
        let mut idle_waits = Vec::new();
        for Logged { event, .. } in events {
            let node = tree.node(event.assignment_id.n);
            wrote_outbox |= tree.room_to_notify(event).is_some() || tree.usage_message(event).is_some();
            if matches!(event.change, Change::Held { .. } | Change::Released) {
                for &n in &tree.live {
                    updates.entry(n).or_insert_with(|| assignment_update(tree, tree.node(n)));
                }
            }
            let update = updates.entry(node.id.n).or_insert_with(|| assignment_update(tree, node));
            match &event.change {
                Change::Enqueued { .. } | Change::RestartReconciled { .. } => {
                    update.facts = Some(facts(tree, node, bodies));
                    update.wakes_pollers |= matches!(event.change, Change::RestartReconciled { .. });
                }
                Change::Settled { .. } | Change::CardDecided { .. } | Change::CardClosed { .. } => {
                    update.wakes_pollers = true
                }
                Change::Parked { .. } | Change::Reported { .. } => {
                    update.wakes_pollers = true;
                    wrote_inbox |= node.work.reply == Reply::Poll;
                }
                Change::LineForwarded { to: Some(to), .. } => wrote_outbox |= to.root != tree.id,
                Change::WaitSet { wait_id, .. } | Change::WaitEnded { wait_id, .. } => {
                    let wait = tree.wait(wait_id.n);
                    wrote_outbox |= matches!(wait.state, WaitState::Fired | WaitState::TimedOut);
                    if let Until::Idle { bot } = &wait.until {
                        idle_waits.push((bot.clone(), wait.id, wait.state == WaitState::Open));
                    }
                }
                _ => {}
            }
        }
        let inbox_reader = wrote_inbox.then(|| tree.origin.clone());
        Self {
            root: tree.id,
            token: tree.origin.token_id,
            is_unfinished: tree.is_unfinished(),
            updates: updates.into_values().collect(),
            next_deadline: tree.next_deadline(),
            wrote_outbox,
            inbox_reader,
            idle_waits,
        }
    }
}

fn assignment_update(tree: &Tree, node: &Node) -> AssignmentUpdate {
    // A new message to a held tree's thread is new work, not an answer.
    let asked = tree.open_page_calls(node.id.n).chain(tree.questions(node.id.n)).last();
    let asked_at = if tree.hold.is_some() { None } else { asked.map(|card| card.raised_at) };
    AssignmentUpdate { id: node.id, facts: None, stage: stage(tree, node), asked_at, wakes_pollers: false }
}

fn facts(tree: &Tree, node: &Node, bodies: &BodyReader) -> AssignmentFacts {
    AssignmentFacts {
        bot: node.work.assignee.bot.clone(),
        thread: node.work.assignee.thread_id,
        owner: Arc::new(WorkOwner::of(&tree.origin)),
        conversation: tree.node(0).work.assignee.thread_id,
        created_at: node.created_at,
        sender: node.work.requester.conversation().map(|(bot, thread)| (bot.clone(), thread)),
        awaited: node.work.is_awaited(),
        request_keys: sharing::request_keys(tree, node, bodies).map(Box::new),
    }
}

fn stage(tree: &Tree, node: &Node) -> SchedulingStage {
    match node.phase {
        _ if tree.hold.is_some() && node.is_live() => SchedulingStage::Held,
        Phase::Queued | Phase::Resume => SchedulingStage::Ready {
            resource: node.resource.clone(),
            may_join: node.may_join(),
            continues: node.continues.is_some(),
        },
        Phase::Joined { leader } => SchedulingStage::Joined { leader },
        Phase::Running { turn } => SchedulingStage::Running(Box::new(RunningTurn {
            turn: TurnId { root: tree.id, n: turn },
            worker: tree.turn(turn).worker,
            resource: tree.turn(turn).resource.clone(),
            waits_on_card: !node.open_cards.is_empty(),
        })),
        Phase::Waiting | Phase::Parked { .. } => SchedulingStage::Idle,
        Phase::Ended { .. } => SchedulingStage::Ended,
    }
}

impl Tree {
    /// The outbox message that reports usage to a room,
    /// if it came from a member's turn there or from work handed out by one.
    pub(crate) fn usage_message(&self, Event { assignment_id: id, change }: &Event) -> Option<OutboxMessage> {
        let usage = change.usage()?;
        let room = self.self_and_ancestors(id.n).find_map(|node| node.work.room_id)?;
        Some(OutboxMessage::Usage { room, bot: self.node(id.n).work.assignee.bot.clone(), usage: usage.clone() })
    }

    /// The room to notify of an event, because a member's turn there has taken or given up the floor.
    pub(crate) fn room_to_notify(&self, Event { assignment_id: id, change }: &Event) -> Option<(RoomId, AssignmentId)> {
        let room = self.node(id.n).work.room_id?;
        let moved = match change {
            Change::Enqueued { .. } => id.n > 0,
            Change::Waiting
            | Change::Resume
            | Change::CardRaised { .. }
            | Change::CardDecided { .. }
            | Change::Parked { .. }
            | Change::Answered { .. }
            | Change::Settled { .. } => true,
            _ => false,
        };
        moved.then_some((room, *id))
    }
}
