//! Which bots a room may seat, and what a seated bot may ask of it.

use wardroom_core::{Result, policy::Policy};
use wardroom_schema::{
    AssignmentId, BotId, EventId, Person, Refusal, SeatId,
    room::{SeatRole, SeatedBot},
    runtime::{Lineage, Origin, Requester},
};

use super::turns;
use crate::{
    membership::seating,
    text::check_text,
    transaction::{RoomTransaction, line_quota::check_line_quota},
};

const MAX_BOTS: usize = 16;

/// Checks that `person` may talk to `bot`. A room can seat only the bots that its opener may talk to.
fn check_reach(policy: &Policy, person: &Person, bot: &BotId) -> Result<(), Refusal> {
    let origin = Origin::new(Lineage::Person, person.clone(), None);
    policy.check_route(&origin, &Requester::Person { name: person.clone() }, bot)
}

impl RoomTransaction<'_, '_> {
    pub(crate) fn seatable_bots(&self) -> Vec<BotId> {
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
pub fn seat_bot(tx: &mut RoomTransaction, bot: &BotId) -> Result<SeatId, Refusal> {
    check_reach(&tx.policy, &tx.opener, bot)?;
    match tx.work().bot_seat(bot) {
        Some(seat) => Ok(seat),
        None if tx.work().seated_bots().count() >= MAX_BOTS => {
            Err(Refusal::RoomLimit { what: "bots", limit: MAX_BOTS })
        }
        None => seating::seat_device_or_bot(tx, bot.to_string(), SeatRole::Bot),
    }
}

pub fn seat_for_owner(tx: &mut RoomTransaction, owner: SeatId, bot: &BotId) -> Result<SeatedBot, Refusal> {
    tx.work().check_seated(owner, tx.now())?;
    tx.work().check_owner(owner, "seat a bot")?;
    Ok(SeatedBot { seat: seat_bot(tx, bot)? })
}

/// Checks that `sender` may hand work to `bots`. Work that no room line began has only the runtime's limits.
pub fn check_members(
    tx: &RoomTransaction,
    person: &Person,
    sender: AssignmentId,
    bots: &[BotId],
) -> Result<(), Refusal> {
    bots.iter().try_for_each(|bot| tx.member_bot_seat(person, bot).map(drop))?;
    let work = tx.work();
    work.bots.initiator_of(sender).map_or(Ok(()), |seat| turns::check_turns_left(tx, seat, bots.len()))
}

/// Posts a bot's line, unless `from` or one of its `earlier` attempts has. The inner refusal is the Steward's, whose
/// event must still be committed.
pub fn post_line(
    tx: &mut RoomTransaction,
    person: &Person,
    bot: &BotId,
    from: AssignmentId,
    earlier: Vec<AssignmentId>,
    text: &str,
) -> Result<Result<EventId, Refusal>> {
    let seat = tx.member_bot_seat(person, bot)?;
    check_text("a line", text, turns::max_reply_chars(tx.work()))?;
    let stamp_of = |id: AssignmentId| tx.signer(seat.into()).stamp_for(&format!("{id} {text}"), &[]);
    let mut stamp = stamp_of(from);
    let mut posted = None;
    for attempt in earlier.into_iter().chain([from]).map(stamp_of) {
        posted = tx.line_outcome(attempt.id)?;
        if posted.is_some() {
            stamp = attempt;
            break;
        }
    }
    let stopped = match posted {
        Some(said) => said.stopped.as_ref().map(|policy| tx.work().explain_policy(policy)),
        None => check_line_quota(tx, seat).map(|()| turns::publish_bot_line(tx, stamp, seat, text).err())?,
    };
    Ok(stopped.map_or(Ok(stamp.id), |why| Err(Refusal::not_allowed(format!("the Steward stopped it: {why}")))))
}

/// The bots of a room that the Chief opens for `person`: the Chief and the `others`. Both the person and the Chief must
/// be allowed to reach each.
pub fn bots_for_chief(
    policy: &Policy,
    person: &Person,
    chief: &BotId,
    others: Vec<BotId>,
) -> Result<Vec<BotId>, Refusal> {
    let bots: Vec<_> = [chief.clone()].into_iter().chain(others).collect();
    if bots.len() > MAX_BOTS {
        return Err(Refusal::RoomLimit { what: "bots", limit: MAX_BOTS });
    }
    for bot in &bots {
        check_reach(policy, person, bot)?;
        if bot != chief && !policy.bot(chief)?.may_reach(bot) {
            return Err(Refusal::not_allowed(format!("{bot} is not one of your teammates")));
        }
    }
    Ok(bots)
}
