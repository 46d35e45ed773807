//! Service methods for a room's bots, called for people, for bots' tools and by the outbox.

use std::collections::BTreeSet;

use serde_json::json;
use tokio::sync::oneshot;
use wardroom_core::{Fault, Result, write::Write};
use wardroom_room::{RoomTransaction, bots};
use wardroom_schema::{
    AssignmentId, BotId, EventId, Person, RoomId, SeatId, Text,
    chain::Digest,
    room::{GoalDecision, GoalStarted, Hushed, NewRoom, OpenRoom, RoomKind, RoomQuery, SeatedBot, StartGoal},
    runtime::{Record, Usage},
};
use wardroom_store::{Append, RowRange};

use super::service::Rooms;
use crate::access::IdempotencyKey;

impl Rooms {
    pub async fn seat_bot(&self, room: RoomId, owner: SeatId, bot: BotId) -> Result<SeatedBot> {
        self.transact(room, move |tx| bots::seat_for_owner(tx, owner, &bot)).await
    }

    pub async fn start_goal(
        &self,
        room: RoomId,
        seat: SeatId,
        goal: StartGoal,
        idempotency_key: IdempotencyKey,
    ) -> Result<GoalStarted> {
        if let Some(started) = idempotency_key.stored_answer()? {
            return Ok(started);
        }
        self.check_spend(room)?;
        self.transact_idempotent(room, seat, idempotency_key, move |tx| bots::start_run(tx, seat, goal)).await
    }

    /// Stops bots' turns: all of them for the owner, and for anyone else the turns that their own lines started.
    pub async fn stop(&self, room: RoomId, seat: SeatId) -> Result<Hushed> {
        self.transact(room, move |tx| bots::hush(tx, seat)).await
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
        self.receive_outbox_message(room, received, move |tx| bots::update_turn(tx, &record, lead_in.as_deref(), &busy))
            .await
    }

    pub(crate) async fn on_bot_usage(&self, room: RoomId, bot: BotId, usage: Usage, received: Write) -> Result<()> {
        self.receive_outbox_message(room, received, move |tx| bots::count_usage(tx, &bot, usage)).await
    }

    /// Runs `rule` for an outbox message. The write `received` removes the message, even if the room was deleted.
    async fn receive_outbox_message(
        &self,
        room: RoomId,
        received: Write,
        rule: impl FnOnce(&mut RoomTransaction) + Send + 'static,
    ) -> Result<()> {
        if self.context.store().rooms().get(room)?.is_none() {
            let (done, committed) = oneshot::channel();
            self.context
                .journal()
                .submit(Append { extension: None, writes: vec![received] }, |result| drop(done.send(result)));
            return committed.await.unwrap_or(Err(Fault::Unavailable));
        }
        let handled = self.transact(room, move |tx| {
            tx.write([received]);
            rule(tx);
            Ok(())
        });
        handled.await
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
        let posted = self.transact_reading(room, move |tx| bots::post_line(tx, &person, &bot, from, earlier, &text));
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
        self.transact(room, move |tx| bots::check_members(tx, &person, sender, &bots)).await
    }

    pub(crate) async fn decide_goal(&self, room: RoomId, step: AssignmentId, decision: GoalDecision) -> Result<()> {
        self.transact(room, move |tx| bots::decide_run(tx, step, decision)).await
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
        let bots = bots::bots_for_chief(&policy, &person, &chief, new.bot_ids)?;
        let name = Text::from(&*person);
        let seats = new.seats.unwrap_or(1);
        let request = Digest::of(json!([seats, BTreeSet::from_iter(&bots)]).to_string());
        for attempt in earlier.into_iter().chain([from]) {
            let query = RoomQuery { r#ref: Some(attempt.to_string().into()), ..RoomQuery::default() };
            let opened = self.context.store().rooms().list(&query, Some(&person), &RowRange::default(), 100)?;
            for room in opened.into_iter().filter(|room| &*room.goal == new.goal.trim()) {
                // A log of format 1 records no request.
                if self.actors.command(room.id, |room| Ok(room.request)).await?.is_none_or(|asked| asked == request) {
                    return Ok(room.id);
                }
            }
        }
        let room = NewRoom {
            kind: RoomKind::Plan,
            goal: Some(new.goal),
            title: None,
            name,
            seats: Some(seats),
            closes: None,
            timezone: None,
            brief_wait: None,
            pack: None,
            r#ref: Some(from.to_string().into()),
            as_me: false,
        };
        let seat_all =
            move |tx: &mut RoomTransaction| bots.iter().try_for_each(|bot| bots::seat_bot(tx, bot).map(drop));
        Ok(self.create(person, room, Some(request), self.context.idempotency_keys().unkeyed(), seat_all).await?.0)
    }
}
