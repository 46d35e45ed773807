//! Finding a room's events by their ids, which is how a repeat or a replay is recognised.
//!
//! The ids are not part of the state, which would then grow with every line. Those of committed events are in the
//! `room_event_ids` index, and the rest in `UncommittedEvents`. Every event is indexed: the log does not show which ids
//! their senders chose, and an outside agent may name any event.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use wardroom_core::{
    index::{Row, tables},
    lock,
};
use wardroom_schema::{
    EventId, SeatId, Text,
    chain::Logged,
    room::{Act, Observed, Paper, RoomEvent, Salt, SayRoute, Statement},
};

/// What became of a line, so that a repeat gets the first answer.
#[derive(Clone, Debug)]
pub struct LineOutcome {
    pub seat: SeatId,
    /// Distinguishes a repeat from a different line with the same id.
    pub salt: Salt,
    pub route: SayRoute,
    /// The id of the policy that stopped the line, if one did.
    pub stopped: Option<Text>,
}

impl LineOutcome {
    /// `None` unless the event records a seat's line.
    pub fn of(Statement { sender, act, salt, .. }: &Statement) -> Option<Self> {
        let (seat, route, stopped) = match act {
            Act::Observe { source: Observed::Chat, .. } => (sender.seat(), SayRoute::Room, None),
            Act::Note {} => (sender.seat(), SayRoute::Private, None),
            Act::Keep { what: Paper::Whisper } => (sender.seat(), SayRoute::Talk, None),
            Act::Ripple { .. } => (sender.seat(), SayRoute::Change, None),
            Act::Stop { seat, route: Some(route), policy, .. } => (*seat, *route, Some(policy.clone())),
            _ => return None,
        };
        Some(Self { seat: seat?, salt: *salt, route, stopped })
    }
}

#[derive(Clone, Debug)]
pub struct UncommittedEvent {
    pub seq: u32,
    pub id: EventId,
    pub line: Option<LineOutcome>,
}

/// The events that rules have emitted and the index may not hold yet, oldest first. The list is shared with each
/// `CommittedRoom`, which shortens it. If a commit fails, the list is dropped with the rest of the state.
#[derive(Clone, Debug, Default)]
pub struct UncommittedEvents(Arc<Mutex<VecDeque<UncommittedEvent>>>);

impl UncommittedEvents {
    pub fn push(&self, event: UncommittedEvent) {
        lock(&self.0).push_back(event);
    }

    pub fn find(&self, id: EventId) -> Option<UncommittedEvent> {
        lock(&self.0).iter().find(|event| event.id == id).cloned()
    }

    /// Forgets the events up to and including `seq`.
    pub fn release_through(&self, seq: u32) {
        let mut events = lock(&self.0);
        let committed = events.partition_point(|event| event.seq <= seq);
        events.drain(..committed);
    }
}

pub fn index_row(logged: &Logged<RoomEvent>) -> Row {
    let id = logged.event.statement.id.to_string();
    Row { table: &tables::ROOM_EVENT_IDS, n: logged.seq, cells: Some(vec![id.into()]) }
}
