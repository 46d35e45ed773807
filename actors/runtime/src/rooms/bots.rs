//! Service methods for a room's bots, called for people, for bots' tools and by the outbox.

use std::collections::BTreeSet;

use serde_json::json;
use tokio::sync::oneshot;
use wardroom_core::{Fault, Result, policy::Policy, write::Write};
use wardroom_schema::{
    AssignmentId, BotId, EventId, Person, Refusal, RoomId, SeatId, Text,
    chain::Digest,
    room::{GoalDecision, GoalStarted, Hushed, NewRoom, OpenRoom, RoomQuery, SeatRole, SeatedBot, StartGoal},
    runtime::{Lineage, Origin, Record, Requester, Usage},
};
use wardroom_store::Append;

use super::{
    runs,
    turns::{self, MAX_REPLY_CHARS},
};
use crate::{
    access::IdempotencyKey,
    room::{Rooms, arrive, clerk::RoomTransaction, say, text::check_text},
};

const MAX_BOTS: usize = 16;

/// Checks that `person` may talk to `bot`. A room can seat only the bots that its opener may talk to.
fn check_reach(policy: &Policy, person: &Person, bot: &BotId) -> Result<(), Refusal> {
    let origin = Origin { lineage: Lineage::Person, person: person.clone(), token_id: None };
    policy.check_route(&origin, &Requester::Person { name: person.clone() }, bot)
}

impl RoomTransaction<'_, '_> {
    pub fn seatable_bots(&self) -> Vec<BotId> {
        let unseated = self.policy.bots.keys().filter(|bot| self.work().bot_seat(bot).is_none());
        unseated.filter(|bot| check_reach(&self.policy, &self.opener, bot).is_ok()).cloned().collect()
    }

    /// The seat of `bot`, acting for `person`. Unless `person` is the opener, the room is reported as not found.
    fn member_bot_seat(&self, person: &Person, bot: &BotId) -> Result<SeatId, Refusal> {
        if self.opener != *person {
            return Err(Refusal::NotFound { what: "room" });
        }
        self.work().check_open(self.now())?;
        self.work()
            .bot_seat(bot)
            .ok_or_else(|| Refusal::not_allowed(format!("{bot} has no seat in that room; see list_rooms")))
    }
}

/// Seats a bot. Seating the same bot again changes nothing.
fn seat(tx: &mut RoomTransaction, bot: &BotId) -> Result<SeatId, Refusal> {
    check_reach(&tx.policy, &tx.opener, bot)?;
    match tx.work().bot_seat(bot) {
        Some(seat) => Ok(seat),
        None if tx.work().seated_bots().count() >= MAX_BOTS => {
            Err(Refusal::RoomLimit { what: "bots", limit: MAX_BOTS })
        }
        None => arrive::seat_device_or_bot(tx, bot.to_string(), SeatRole::Bot),
    }
}

impl Rooms {
    pub async fn seat_bot(&self, room: RoomId, owner: SeatId, bot: BotId) -> Result<SeatedBot> {
        let seated = self.transact(room, move |tx| {
            tx.work().check_seated(owner, tx.now())?;
            tx.work().check_owner(owner, "seat a bot")?;
            Ok(SeatedBot { seat: seat(tx, &bot)? })
        });
        seated.await
    }

    pub async fn start_goal(
        &self,
        room: RoomId,
        seat: SeatId,
        goal: StartGoal,
        idempotency_key: IdempotencyKey,
    ) -> Result<GoalStarted> {
        self.transact_idempotent(room, seat, idempotency_key, move |tx| runs::start(tx, seat, goal)).await
    }

    /// Stops bots' turns: all of them for the owner, and for anyone else the turns that their own lines started.
    pub async fn stop(&self, room: RoomId, seat: SeatId) -> Result<Hushed> {
        let hushed = self.transact(room, move |tx| {
            let work = tx.work();
            work.check_seated(seat, tx.now())?;
            let by = work.sender_for(seat);
            let of = if work.owner() == Some(seat) { None } else { Some(seat) };
            Ok(Hushed { stopped: turns::stop_turns(tx, by, of) })
        });
        hushed.await
    }

    pub(crate) async fn on_turn_update(
        &self,
        room: RoomId,
        record: Record,
        lead_in: Option<Text>,
        received: Write,
    ) -> Result<()> {
        let loads = self.context.supervisor().bot_loads(&self.context.policy()).into_iter();
        let busy: Vec<_> = loads.filter(|load| load.running >= load.slots).map(|load| load.id).collect();
        self.receive_outbox_message(room, received, move |tx| {
            turns::update_turn(tx, &record, lead_in.as_deref(), &busy)
        })
        .await
    }

    pub(crate) async fn on_bot_usage(&self, room: RoomId, bot: BotId, usage: Usage, received: Write) -> Result<()> {
        self.receive_outbox_message(room, received, move |tx| turns::count_usage(tx, &bot, usage)).await
    }

    /// Runs `rule` for an outbox message. The write `received` removes the message, even if the room was deleted.
    async fn receive_outbox_message(
        &self,
        room: RoomId,
        received: Write,
        rule: impl FnOnce(&mut RoomTransaction) + Send + 'static,
    ) -> Result<()> {
        if self.context.store().room(room)?.is_none() {
            let (done, committed) = oneshot::channel();
            self.context
                .journal()
                .submit(Append { extension: None, writes: vec![received] }, |result| drop(done.send(result)));
            return committed.await.unwrap_or(Err(Fault::Unavailable));
        }
        let heard = self.transact(room, move |tx| {
            tx.write([received]);
            rule(tx);
            Ok(())
        });
        heard.await
    }

    /// Posts a bot's line. An assignment posts the same text only once, however often its turn is run, and does not
    /// repeat a line that its `earlier` attempts posted.
    pub(crate) async fn post_bot_line(
        &self,
        room: RoomId,
        person: Person,
        bot: BotId,
        from: AssignmentId,
        earlier: Vec<AssignmentId>,
        text: Text,
    ) -> Result<EventId> {
        let posted = self.transact(room, move |tx| {
            let seat = tx.member_bot_seat(&person, &bot)?;
            check_text("a line", &text, MAX_REPLY_CHARS)?;
            let stamp_of = |id: AssignmentId| tx.signer(seat.into()).stamp_for(&format!("{id} {text}"), &[]);
            let posted = earlier.into_iter().map(stamp_of).find(|stamp| tx.line_outcomes.contains_key(&stamp.id));
            let stamp = posted.unwrap_or_else(|| stamp_of(from));
            let stopped = match tx.line_outcomes.get(&stamp.id) {
                Some(said) => said.stopped.as_ref().map(|policy| tx.work().explain_policy(policy)),
                None => {
                    say::check_line_quota(tx, seat).map(|()| turns::publish_bot_line(tx, stamp, seat, &text).err())?
                }
            };
            Ok(stopped.map_or(Ok(stamp.id), |why| Err(Refusal::not_allowed(format!("the Steward stopped it: {why}")))))
        });
        Ok(posted.await??)
    }

    /// Checks that `sender` may hand work to `bots`. Work that no room line began has only the runtime's limits.
    pub(crate) async fn check_members(
        &self,
        room: RoomId,
        person: Person,
        sender: AssignmentId,
        bots: Vec<BotId>,
    ) -> Result<()> {
        let checked = self.transact(room, move |tx| {
            bots.iter().try_for_each(|bot| tx.member_bot_seat(&person, bot).map(drop))?;
            let work = tx.work();
            work.bots.initiator_of(sender).map_or(Ok(()), |seat| turns::check_turns_left(work, seat, bots.len()))
        });
        checked.await
    }

    pub(crate) async fn decide_goal(&self, room: RoomId, step: AssignmentId, decision: GoalDecision) -> Result<()> {
        self.transact(room, move |tx| runs::decide(tx, step, decision)).await
    }

    /// Opens a room for `person` at the Chief's request. The Chief is given no token, since with the owner's token it
    /// could sign for the person.
    /// An assignment and its `earlier` attempts open one room for the same goal, seats and bots.
    pub(crate) async fn open_for_chief(
        &self,
        person: Person,
        chief: BotId,
        from: AssignmentId,
        earlier: Vec<AssignmentId>,
        new: OpenRoom,
    ) -> Result<RoomId> {
        let policy = self.context.policy();
        let bots: Vec<_> = [chief.clone()].into_iter().chain(new.bot_ids).collect();
        if bots.len() > MAX_BOTS {
            return Err(Refusal::RoomLimit { what: "bots", limit: MAX_BOTS }.into());
        }
        for bot in &bots {
            check_reach(&policy, &person, bot)?;
            if *bot != chief && !policy.bot(&chief)?.may_reach(bot) {
                return Err(Refusal::not_allowed(format!("{bot} is not one of your teammates")).into());
            }
        }
        let name = Text::from(&*person);
        let seats = new.seats.unwrap_or(1);
        let request = Digest::of(json!([seats, BTreeSet::from_iter(&bots)]).to_string());
        for attempt in earlier.into_iter().chain([from]) {
            let query = RoomQuery { r#ref: Some(attempt.to_string().into()), phase: None, after: None, limit: None };
            let opened = self.context.store().rooms(&query, Some(&person), 100)?;
            for room in opened.into_iter().filter(|room| &*room.goal == new.goal.trim()) {
                // A log of format 1 records no request.
                if self.rooms.command(room.id, |room| Ok(room.request)).await?.is_none_or(|asked| asked == request) {
                    return Ok(room.id);
                }
            }
        }
        let room = NewRoom {
            goal: new.goal,
            name,
            seats,
            closes: None,
            timezone: None,
            brief_wait: None,
            pack: None,
            r#ref: Some(from.to_string().into()),
            as_me: false,
        };
        let seat_all = move |tx: &mut RoomTransaction| bots.iter().try_for_each(|bot| seat(tx, bot).map(drop));
        Ok(self.create(person, room, Some(request), self.context.idempotency_keys().unkeyed(), seat_all).await?.0)
    }
}
