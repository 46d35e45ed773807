//! The terms on which an agent offers to take a need, within its person's limit.

use std::collections::BTreeMap;

use wardroom_schema::{
    NeedId, SeatId,
    room::{Act, CallStatus, NeedKind, Source, Step, Terms},
};

use crate::{
    state::calls::StepJob,
    text::pluralise,
    transaction::{RoomTransaction, calls},
};

/// The minutes that a need is expected to take. People are quicker at what they chose.
pub fn estimate_minutes(kind: NeedKind, preferred: bool) -> u32 {
    let usual = match kind {
        NeedKind::Place => 45,
        NeedKind::Budget | NeedKind::Draft | NeedKind::List => 30,
        NeedKind::Schedule => 15,
    };
    if preferred { usual * 2 / 3 } else { usual }
}

/// An agent's new terms on the needs that its person asked for, and none on those that it gives up.
pub fn revised_terms(
    tx: &RoomTransaction,
    seat: SeatId,
    takes: Vec<NeedId>,
    drops: Vec<NeedId>,
) -> BTreeMap<NeedId, Option<Terms>> {
    let work = tx.work();
    // Asking for a need overrides a limit of zero, which only said that the person had no time for any.
    let limit = tx.vaults.get_or_empty(seat).limit().filter(|limit| *limit > 0).unwrap_or(u32::MAX);
    let preferred_terms =
        |need| Terms { minutes: estimate_minutes(work.tasks[&need].need.kind, true).min(limit), preferred: true };
    let taken = takes.into_iter().map(|need| (need, Some(preferred_terms(need))));
    taken.chain(drops.into_iter().map(|need| (need, None))).collect()
}

/// Whether a need is one that the person asked for, or held until a change.
pub fn prefers(tx: &RoomTransaction, seat: SeatId, need: NeedId) -> bool {
    let work = tx.work();
    let chosen = tx.vaults.get_or_empty(seat).preference().is_some_and(|chosen| work.is_or_succeeds(need, chosen));
    chosen || work.tasks[&need].former_holder == Some(seat)
}

/// A person's limit caps each job, and a limit of zero means no offers.
pub fn publish_offers(tx: &mut RoomTransaction, seat: SeatId, estimates: BTreeMap<NeedId, u32>, source: Source) {
    let check = StepJob::of_seat(Step::CheckVault, seat);
    let is_person = tx.work().is_person(seat);
    let limit = tx.vaults.get_or_empty(seat).limit().unwrap_or(u32::MAX);
    if is_person {
        calls::start_call(tx, check, Source::Rules);
    }
    let mut offers = Vec::new();
    let mut descriptions = Vec::new();
    for (need, estimate) in estimates {
        let task = &tx.work().tasks[&need];
        let minutes = estimate.min(limit);
        if minutes > 0 && !task.declined.contains(&seat) {
            descriptions.push(format!("{} ({minutes} min)", task.need.title));
            let terms = Some(Terms { minutes, preferred: prefers(tx, seat, need) });
            offers.push(tx.emit_private(seat, Some(task.event), Act::Offer { need, terms, source }));
        }
    }
    if is_person {
        let result = format!("{} within your answers", pluralise(offers.len(), "offer"));
        calls::end_call(tx, check, CallStatus::Done, Source::Rules, result, offers);
        let notice = match &descriptions[..] {
            [] => "I offered nothing for you this time.".into(),
            _ => format!("I offered for you: {}. Nothing binds you until you sign.", descriptions.join("; ")),
        };
        tx.notify(seat, notice);
    }
}
