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
    turns::{self, LONGEST_REPLY},
};
use crate::{
    access::Once,
    room::{Rooms, arrive, clerk::Clerk, say, text::check_words},
};

const MOST_BOTS: usize = 16;

/// Checks that `person` may talk to `bot`. A room can seat only the bots that its opener may talk to.
fn check_reach(policy: &Policy, person: &Person, bot: &BotId) -> Result<(), Refusal> {
    let origin = Origin { lineage: Lineage::Person, person: person.clone(), token_id: None };
    policy.route(&origin, &Requester::Person { name: person.clone() }, bot)
}

impl Clerk<'_, '_> {
    pub fn seatable_bots(&self) -> Vec<BotId> {
        let unseated = self.policy.bots.keys().filter(|bot| self.table().seat_of(bot).is_none());
        unseated.filter(|bot| check_reach(&self.policy, &self.opener, bot).is_ok()).cloned().collect()
    }

    /// The seat of `bot`, acting for `person`. Unless `person` is the opener, the room is reported as not found.
    fn member(&self, person: &Person, bot: &BotId) -> Result<SeatId, Refusal> {
        if self.opener != *person {
            return Err(Refusal::NotFound { what: "room" });
        }
        self.table().check_open(self.now())?;
        self.table()
            .seat_of(bot)
            .ok_or_else(|| Refusal::not_allowed(format!("{bot} has no seat in that room; see list_rooms")))
    }
}

/// Seats a bot. Seating the same bot again changes nothing.
fn seat(clerk: &mut Clerk, bot: &BotId) -> Result<SeatId, Refusal> {
    check_reach(&clerk.policy, &clerk.opener, bot)?;
    match clerk.table().seat_of(bot) {
        Some(seat) => Ok(seat),
        None if clerk.table().seated_bots().count() >= MOST_BOTS => {
            Err(Refusal::RoomLimit { what: "bots", limit: MOST_BOTS })
        }
        None => arrive::seat_machine(clerk, bot.to_string(), SeatRole::Bot),
    }
}

impl Rooms {
    pub async fn seat_bot(&self, room: RoomId, owner: SeatId, bot: BotId) -> Result<SeatedBot> {
        let seated = self.act(room, move |clerk| {
            clerk.table().check_seated(owner, clerk.now())?;
            clerk.table().check_owner(owner, "seat a bot")?;
            Ok(SeatedBot { seat: seat(clerk, &bot)? })
        });
        seated.await
    }

    pub async fn start_goal(&self, room: RoomId, seat: SeatId, goal: StartGoal, once: Once) -> Result<GoalStarted> {
        self.act_once(room, seat, once, move |clerk| runs::start(clerk, seat, goal)).await
    }

    /// Stops bots' turns: all of them for the owner, and for anyone else the turns that their own lines started.
    pub async fn stop(&self, room: RoomId, seat: SeatId) -> Result<Hushed> {
        let hushed = self.act(room, move |clerk| {
            let table = clerk.table();
            table.check_seated(seat, clerk.now())?;
            let by = table.signer(seat);
            let of = if table.owner() == Some(seat) { None } else { Some(seat) };
            Ok(Hushed { stopped: turns::hush(clerk, by, of) })
        });
        hushed.await
    }

    pub(crate) async fn hear_of_turn(
        &self,
        room: RoomId,
        record: Record,
        lead_in: Option<Text>,
        received: Write,
    ) -> Result<()> {
        let loads = self.runtime.hub().board().loads(&self.runtime.policy()).into_iter();
        let busy: Vec<_> = loads.filter(|load| load.running >= load.slots).map(|load| load.id).collect();
        self.receive(room, received, move |clerk| turns::hear(clerk, &record, lead_in.as_deref(), &busy)).await
    }

    pub(crate) async fn hear_of_usage(&self, room: RoomId, bot: BotId, usage: Usage, received: Write) -> Result<()> {
        self.receive(room, received, move |clerk| turns::count_usage(clerk, &bot, usage)).await
    }

    /// Runs `rule` for an outbox message. The write `received` removes the message, even if the room was deleted.
    async fn receive(
        &self,
        room: RoomId,
        received: Write,
        rule: impl FnOnce(&mut Clerk) + Send + 'static,
    ) -> Result<()> {
        if self.runtime.store().room(room)?.is_none() {
            let (done, committed) = oneshot::channel();
            self.runtime
                .journal()
                .submit(Append { extension: None, writes: vec![received] }, |result| drop(done.send(result)));
            return committed.await.unwrap_or(Err(Fault::Unavailable));
        }
        let heard = self.act(room, move |clerk| {
            clerk.write([received]);
            rule(clerk);
            Ok(())
        });
        heard.await
    }

    /// Posts a bot's line. An assignment posts the same text only once, however often its turn is run, and does not
    /// repeat a line that its `earlier` attempts posted.
    pub(crate) async fn post(
        &self,
        room: RoomId,
        person: Person,
        bot: BotId,
        from: AssignmentId,
        earlier: Vec<AssignmentId>,
        text: Text,
    ) -> Result<EventId> {
        let posted = self.act(room, move |clerk| {
            let seat = clerk.member(&person, &bot)?;
            check_words("a line", &text, LONGEST_REPLY)?;
            let stamp_of = |id: AssignmentId| clerk.pen(seat.into()).stamp_for(&format!("{id} {text}"), &[]);
            let posted = earlier.into_iter().map(stamp_of).find(|stamp| clerk.said.contains_key(&stamp.id));
            let stamp = posted.unwrap_or_else(|| stamp_of(from));
            let stopped = match clerk.said.get(&stamp.id) {
                Some(said) => said.stopped.as_ref().map(|policy| clerk.table().explain(policy)),
                None => say::check_count(clerk, seat).map(|()| turns::speak(clerk, stamp, seat, &text).err())?,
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
        let checked = self.act(room, move |clerk| {
            bots.iter().try_for_each(|bot| clerk.member(&person, bot).map(drop))?;
            let table = clerk.table();
            table.bots.person_behind(sender).map_or(Ok(()), |seat| turns::check_turns_left(table, seat, bots.len()))
        });
        checked.await
    }

    pub(crate) async fn decide_goal(&self, room: RoomId, step: AssignmentId, decision: GoalDecision) -> Result<()> {
        self.act(room, move |clerk| runs::decide(clerk, step, decision)).await
    }

    /// Opens a room for `person` at the Chief's request. The Chief is given no token, since with the owner's token it
    /// could sign for the person.
    /// An assignment and its `earlier` attempts open one room for the same goal, seats and bots.
    pub(crate) async fn open_for(
        &self,
        person: Person,
        chief: BotId,
        from: AssignmentId,
        earlier: Vec<AssignmentId>,
        new: OpenRoom,
    ) -> Result<RoomId> {
        let policy = self.runtime.policy();
        let bots: Vec<_> = [chief.clone()].into_iter().chain(new.bot_ids).collect();
        if bots.len() > MOST_BOTS {
            return Err(Refusal::RoomLimit { what: "bots", limit: MOST_BOTS }.into());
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
            let opened = self.runtime.store().rooms(&query, Some(&person), 100)?;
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
        let seat_all = move |clerk: &mut Clerk| bots.iter().try_for_each(|bot| seat(clerk, bot).map(drop));
        Ok(self.create(person, room, Some(request), self.runtime.keys().unkeyed(), seat_all).await?.0)
    }
}
