//! The private comparison. The host asks each vault, and publishes only what all of them share.

use wardroom_schema::{
    SeatId, SlotId,
    room::{Act, CallStatus, Observed, Sender, Source, Step},
};

use super::sets;
use crate::{
    state::calls::StepJob,
    text::pluralise,
    transaction::{RoomTransaction, calls},
};

/// The fewest calendars whose overlap is published. One person's overlap would be their whole calendar.
const MIN_CALENDARS: usize = 2;

/// Compares free times and the pack's sets. An outside seat has no vault here, and is left out.
pub fn compare_vaults(tx: &mut RoomTransaction) {
    let work = tx.work();
    let seats = work.people().map(|(id, _)| id).filter(|seat| work.takes_part(*seat) && !work.is_outside(*seat));
    let seats: Vec<_> = seats.collect();
    compare_times(tx, seats.clone());
    sets::compare(tx, &seats);
}

fn compare_times(tx: &mut RoomTransaction, seats: Vec<SeatId>) {
    let mut shared: Vec<SlotId> = tx.work().slots.iter().map(|slot| slot.id).collect();
    if shared.is_empty() {
        return;
    }
    let job = StepJob::of_host(Step::CompareTimes);
    calls::start_call(tx, job, Source::Rules);
    let query = tx.emit_public(Sender::Host, Act::Query { seats: seats.clone(), set: None });
    let mut compared = 0;
    for seat in seats {
        let vault = tx.vaults.get_or_empty(seat);
        if let Some(free) = vault.times() {
            shared.retain(|slot| free.contains(slot));
            compared += 1;
        }
        tx.emit_private(seat, Some(query), Act::Answer { gave: vault.times().is_some() });
    }
    let matched = tx.emit_reply(Sender::Host, Some(query), Act::Match { compared: compared as u32 });
    let mut refs = vec![query, matched];
    let result = if compared >= MIN_CALENDARS {
        let content = serde_json::to_string(&shared).expect("ids are plain data").into();
        refs.push(tx.emit_reply(
            Sender::Host,
            Some(matched),
            Act::Observe { source: Observed::Overlap, content, via: None },
        ));
        format!("Compared {compared} calendars: {} in common", pluralise(shared.len(), "time"))
    } else {
        "Too few people gave times to compare them".into()
    };
    calls::end_call(tx, job, CallStatus::Done, Source::Rules, result, refs);
}
