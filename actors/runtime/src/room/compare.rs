//! The private comparison. The host asks each vault, and publishes only what all of them share.

use wardroom_schema::{
    SeatId, SlotId,
    room::{Act, CallStatus, Observed, Sender, Source, Step},
};

use super::{calls::Job, clerk::Clerk, jobs, sets, text::count};

/// The fewest calendars whose overlap is published. One person's overlap would be their whole calendar.
const FEWEST: usize = 2;

/// Compares free times and the pack's sets. An outside seat has no vault here, and is left out.
pub fn all(clerk: &mut Clerk) {
    let table = clerk.table();
    let seats = table.people().map(|(id, _)| id).filter(|seat| table.takes_part(*seat) && !table.is_outside(*seat));
    let seats: Vec<_> = seats.collect();
    times(clerk, seats.clone());
    sets::compare(clerk, &seats);
}

fn times(clerk: &mut Clerk, seats: Vec<SeatId>) {
    let mut shared: Vec<SlotId> = clerk.table().slots.iter().map(|slot| slot.id).collect();
    if shared.is_empty() {
        return;
    }
    let job = Job::of_host(Step::CompareTimes);
    jobs::start(clerk, job, Source::Rules);
    let query = clerk.tell(Sender::Host, Act::Query { seats: seats.clone(), set: None });
    let mut compared = 0;
    for seat in seats {
        let vault = clerk.vaults.of(seat);
        if let Some(free) = vault.times() {
            shared.retain(|slot| free.contains(slot));
            compared += 1;
        }
        clerk.confide(seat, Some(query), Act::Answer { gave: vault.times().is_some() });
    }
    let matched = clerk.reply(Sender::Host, Some(query), Act::Match { compared: compared as u32 });
    let mut refs = vec![query, matched];
    let result = if compared >= FEWEST {
        let content = serde_json::to_string(&shared).expect("ids are plain data").into();
        refs.push(clerk.reply(
            Sender::Host,
            Some(matched),
            Act::Observe { source: Observed::Overlap, content, via: None },
        ));
        format!("Compared {compared} calendars: {} in common", count(shared.len(), "time"))
    } else {
        "Too few people gave times to compare them".into()
    };
    jobs::close(clerk, job, CallStatus::Done, Source::Rules, result, refs);
}
