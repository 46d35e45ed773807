//! The tools with which a bot reaches rooms.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wardroom_core::{Fault, Result};
use wardroom_room::bots::not_lead_refusal;
use wardroom_schema::{
    AssignmentId, BotId, Refusal, RoomId, TurnId,
    room::{OpenRoom, PostToRoom},
    runtime::{Empty, Mode, Origin, Tool, Work},
};
use wardroom_tree::{Tree, repeats_failed_work};

use super::{Tools, parse_args};
use crate::access::Caller;

const MAX_LISTED_ROOMS: u32 = 50;

struct RoomToolCaller {
    id: AssignmentId,
    work: Work,
    origin: Origin,
}

impl RoomToolCaller {
    /// An outsider's or a customer's work must learn nothing of the person's other rooms.
    fn may_reach(&self, room: RoomId) -> bool {
        !(self.origin.is_outside() || self.origin.customer) || self.work.room_id == Some(room)
    }

    fn check_reach(&self, room: RoomId) -> Result<(), Refusal> {
        if self.may_reach(room) { Ok(()) } else { Err(Refusal::NotFound { what: "room" }) }
    }

    fn check_may_act(&self) -> Result<(), Refusal> {
        if self.origin.fork.is_some() {
            return Err(Refusal::not_allowed("a fork does nothing in a room; go on without it"));
        }
        if self.origin.customer {
            return Err(Refusal::not_allowed("a customer's work does nothing in a room; go on without it"));
        }
        if self.work.mode == Mode::Consult { Err(Refusal::ConsultOnly) } else { Ok(()) }
    }
}

/// Returns two sets. First, the failed work that `n` or an ancestor repeats, as a retry or because its brief was handed
/// out again. Second, the work that does not count as an earlier attempt: `n`, its ancestors, and what a retry was told
/// to repeat.
fn retry_sources(tree: &Tree, n: u32) -> (Vec<AssignmentId>, BTreeSet<AssignmentId>) {
    let mut failed = Vec::new();
    let mut exempt = BTreeSet::new();
    for node in tree.self_and_ancestors(n) {
        exempt.insert(node.id);
        match &node.work.retry_of {
            Some(attempt) if attempt.repeat_effects => drop(exempt.insert(attempt.assignment_id)),
            attempt => failed.extend(attempt.as_ref().map(|attempt| attempt.assignment_id)),
        }
        let siblings = node.parent().into_iter().flat_map(|parent| &tree.node(parent).children);
        let same_work =
            siblings.map(|&sibling| tree.node(sibling)).filter(|sibling| repeats_failed_work(sibling, node));
        failed.extend(same_work.map(|sibling| sibling.id));
    }
    (failed, exempt)
}

impl Tools {
    async fn room_tool_caller(&self, caller: &Caller, turn: TurnId) -> Result<RoomToolCaller> {
        self.actors
            .in_turn(caller, turn, true, move |tx| {
                let node = tx.running_assignment(turn)?;
                Ok(RoomToolCaller { id: node.id, work: node.work.clone(), origin: tx.origin.clone() })
            })
            .await
    }

    /// The same bot's assignments in the other attempts at `sender`'s work, or at work that it is part of. A retry repeats
    /// nothing that those did in a room.
    async fn earlier_attempts(&self, sender: &RoomToolCaller) -> Result<Vec<AssignmentId>> {
        let n = sender.id.n;
        let (mut unvisited, mut seen) = self.actors.decide(sender.id.root, move |tx| Ok(retry_sources(tx, n))).await?;
        let mut earlier = Vec::new();
        while let Some(next) = unvisited.pop() {
            if !seen.insert(next) {
                continue;
            }
            let bot = sender.work.assignee.bot.clone();
            let read = self.actors.decide(next.root, move |tx| {
                let own = tx.nodes.iter().filter(|node| node.work.assignee.bot == bot);
                let within = own.map(|node| node.id).filter(|id| tx.is_within(id.n, next.n));
                Ok((Vec::from_iter(within), tx.attempt_trace(next.n)))
            });
            let (within, trace) = match read.await {
                // Retention has deleted it.
                Err(Fault::Refused(Refusal::NotFound { .. })) => continue,
                read => read?,
            };
            earlier.extend(within);
            unvisited.extend(trace.retry_of);
            for failed in trace.failed {
                unvisited.extend(self.context.store().trees().retried_by(failed)?);
            }
        }
        Ok(earlier)
    }

    pub(super) async fn room_tool(&self, caller: &Caller, turn: TurnId, tool: Tool, args: Value) -> Result<Value> {
        let sender = self.room_tool_caller(caller, turn).await?;
        let (bot, person) = (&sender.work.assignee.bot, &sender.origin.person);
        match tool {
            Tool::PostToRoom => {
                let PostToRoom { room_id, text } = parse_args(args)?;
                sender.check_may_act().and(sender.check_reach(room_id))?;
                let earlier = self.earlier_attempts(&sender).await?;
                let event =
                    self.rooms.post_bot_line(room_id, person.clone(), bot.clone(), sender.id, earlier, text).await?;
                Ok(json!({ "ok": true, "event_id": event }))
            }
            Tool::OpenRoom => {
                let new: OpenRoom = parse_args(args)?;
                sender.check_may_act()?;
                if sender.origin.is_outside() {
                    return Err(Refusal::not_allowed("work from outside opens no room for the person").into());
                }
                let earlier = self.earlier_attempts(&sender).await?;
                let room = self.rooms.open_for_chief(person.clone(), bot.clone(), sender.id, earlier, new).await?;
                let next =
                    "The person takes the owner's seat from this room's page in the inspector. Tell them its id.";
                Ok(json!({ "ok": true, "room_id": room, "next": next }))
            }
            Tool::DecideGoal => {
                let decision = parse_args(args)?;
                let room = sender.work.room_id.ok_or_else(not_lead_refusal)?;
                self.rooms.decide_goal(room, sender.id, decision).await?;
                Ok(json!({ "ok": true, "next": "It is recorded, and takes effect when you end your turn." }))
            }
            _ => {
                let Empty {} = parse_args(args)?;
                let rooms = self.context.store().rooms().open_with_bot(person, bot, MAX_LISTED_ROOMS)?.into_iter();
                let rooms = rooms.filter(|(room, _)| sender.may_reach(room.id));
                let rooms = rooms
                    .map(|(room, bots)| json!({ "id": room.id, "goal": room.goal, "phase": room.phase, "bots": bots }));
                Ok(json!({ "ok": true, "rooms": rooms.collect::<Value>() }))
            }
        }
    }

    pub(super) async fn check_room_hand_off(
        &self,
        caller: &Caller,
        turn: TurnId,
        room: RoomId,
        to: &[BotId],
    ) -> Result<()> {
        let sender = self.room_tool_caller(caller, turn).await?;
        sender.check_may_act().and(sender.check_reach(room))?;
        self.rooms.check_members(room, sender.origin.person, sender.id, to.to_vec()).await
    }
}
