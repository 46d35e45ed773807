//! The tools with which a bot reaches rooms.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wardroom_core::{Fault, Result};
use wardroom_schema::{
    AssignmentId, BotId, Refusal, RoomId, TurnId,
    room::{OpenRoom, PostToRoom},
    runtime::{Empty, Mode, Origin, Tool, Work},
};
use wardroom_tree::{Tree, hands_out_again};

use super::{Runtime, tools::parse};
use crate::access::Caller;

const MOST_LISTED: u32 = 50;

struct Asker {
    id: AssignmentId,
    work: Work,
    origin: Origin,
}

impl Asker {
    /// An outsider's work must learn nothing of the person's other rooms.
    fn may_reach(&self, room: RoomId) -> bool {
        !self.origin.is_outside() || self.work.room_id == Some(room)
    }

    fn check_reach(&self, room: RoomId) -> Result<(), Refusal> {
        if self.may_reach(room) { Ok(()) } else { Err(Refusal::NotFound { what: "room" }) }
    }

    fn check_acts(&self) -> Result<(), Refusal> {
        if self.work.mode == Mode::Consult { Err(Refusal::ConsultOnly) } else { Ok(()) }
    }
}

/// Returns two sets. First, the failed work that `n` or an ancestor repeats, as a retry or because its brief was handed
/// out again. Second, the work that does not count as an earlier attempt: `n`, its ancestors, and what a retry was told
/// to repeat.
fn retried(tree: &Tree, n: u32) -> (Vec<AssignmentId>, BTreeSet<AssignmentId>) {
    let (mut failed, mut exempt) = (Vec::new(), BTreeSet::new());
    for again in tree.chain(n) {
        exempt.insert(again.id);
        match &again.work.retry_of {
            Some(attempt) if attempt.repeat_effects => drop(exempt.insert(attempt.assignment_id)),
            attempt => failed.extend(attempt.as_ref().map(|attempt| attempt.assignment_id)),
        }
        let siblings = again.parent().into_iter().flat_map(|parent| &tree.node(parent).children);
        let same_work = siblings.map(|&sibling| tree.node(sibling)).filter(|sibling| hands_out_again(sibling, again));
        failed.extend(same_work.map(|sibling| sibling.id));
    }
    (failed, exempt)
}

impl Runtime {
    async fn asker(&self, caller: &Caller, turn: TurnId) -> Result<Asker> {
        self.in_turn(caller, turn, true, move |rules| {
            let node = rules.running(turn)?;
            Ok(Asker { id: node.id, work: node.work.clone(), origin: rules.origin.clone() })
        })
        .await
    }

    /// The same bot's assignments in the other attempts at `asker`'s work, or at work that it is part of. A retry repeats
    /// nothing that those did in a room.
    async fn earlier_attempts(&self, asker: &Asker) -> Result<Vec<AssignmentId>> {
        let n = asker.id.n;
        let (mut unvisited, mut seen) = self.decide(asker.id.root, move |rules| Ok(retried(rules, n))).await?;
        let mut earlier = Vec::new();
        while let Some(next) = unvisited.pop() {
            if !seen.insert(next) {
                continue;
            }
            let bot = asker.work.assignee.bot.clone();
            let read = self.decide(next.root, move |rules| {
                let own = rules.nodes.iter().filter(|node| node.work.assignee.bot == bot);
                let within = own.map(|node| node.id).filter(|id| rules.is_within(id.n, next.n));
                Ok((Vec::from_iter(within), rules.trace(next.n)))
            });
            let (within, trace) = match read.await {
                // Retention has deleted it.
                Err(Fault::Refused(Refusal::NotFound { .. })) => continue,
                read => read?,
            };
            earlier.extend(within);
            unvisited.extend(trace.retry_of);
            for failed in trace.failed {
                unvisited.extend(self.store().retried_by(failed)?);
            }
        }
        Ok(earlier)
    }

    pub(super) async fn room_tool(&self, caller: &Caller, turn: TurnId, tool: Tool, args: Value) -> Result<Value> {
        let asker = self.asker(caller, turn).await?;
        let (bot, person) = (&asker.work.assignee.bot, &asker.origin.person);
        match tool {
            Tool::PostToRoom => {
                let PostToRoom { room_id, text } = parse(args)?;
                asker.check_acts().and(asker.check_reach(room_id))?;
                let earlier = self.earlier_attempts(&asker).await?;
                let event = self.rooms()?.post(room_id, person.clone(), bot.clone(), asker.id, earlier, text).await?;
                Ok(json!({ "ok": true, "event_id": event }))
            }
            Tool::OpenRoom => {
                let new: OpenRoom = parse(args)?;
                asker.check_acts()?;
                if asker.origin.is_outside() {
                    return Err(Refusal::not_allowed("work from outside opens no room for the person").into());
                }
                let earlier = self.earlier_attempts(&asker).await?;
                let room = self.rooms()?.open_for(person.clone(), bot.clone(), asker.id, earlier, new).await?;
                let next =
                    "The person takes the owner's seat from this room's page in the inspector. Tell them its id.";
                Ok(json!({ "ok": true, "room_id": room, "next": next }))
            }
            Tool::DecideGoal => {
                let decision = parse(args)?;
                let room = asker.work.room_id.ok_or_else(crate::room::leads_no_run)?;
                self.rooms()?.decide_goal(room, asker.id, decision).await?;
                Ok(json!({ "ok": true, "next": "It is recorded, and takes effect when you end your turn." }))
            }
            _ => {
                let Empty {} = parse(args)?;
                let rooms = self.store().rooms_with(person, bot, MOST_LISTED)?.into_iter();
                let rooms = rooms.filter(|(room, _)| asker.may_reach(room.id));
                let rooms = rooms
                    .map(|(room, bots)| json!({ "id": room.id, "goal": room.goal, "phase": room.phase, "bots": bots }));
                Ok(json!({ "ok": true, "rooms": rooms.collect::<Value>() }))
            }
        }
    }

    pub(super) async fn check_hand_in(&self, caller: &Caller, turn: TurnId, room: RoomId, to: &[BotId]) -> Result<()> {
        let asker = self.asker(caller, turn).await?;
        asker.check_acts().and(asker.check_reach(room))?;
        self.rooms()?.check_members(room, asker.origin.person, asker.id, to.to_vec()).await
    }
}
