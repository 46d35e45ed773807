//! A resource takes a hold before it offers, confirms it on the decided plan, and releases it otherwise.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use wardroom_goal::{slots, times::to_zoned};
use wardroom_schema::{
    NeedId, SeatId, Text, Timestamp,
    room::{Act, Audience, Hold, HoldState, Manifest, NeedKind, NeedStatus, Source, Terms, Window},
};

use super::machine::{DeviceBehaviour, DeviceCall, DeviceMachine, max_hold_duration};
use crate::{
    state::{devices::pending_resource_offers, work_state::WorkState},
    transaction::RoomTransaction,
};

/// A hold in a window that has already opened starts at a multiple of this interval.
const HOLD_GRID_MS: i64 = 5 * 60 * 1000;
/// The shortest useful booking, unless the resource's own maximum is shorter.
const MIN_HOLD_DURATION: Duration = Duration::from_secs(30 * 60);

/// The windows to try to hold: the group's possible meeting times, those that suit everyone first. If none is within
/// the resource's hours, its earliest windows: on a named day for a place, and by that day for any other need.
fn candidate_windows(
    work: &WorkState,
    need: NeedId,
    manifest: &Manifest,
    booked: &[Window],
    now: Timestamp,
) -> Vec<Window> {
    let window_from = |start: Timestamp| {
        let open = manifest.windows.iter().find(|open| (open.start..open.end).contains(&start) && start >= now)?;
        let max_duration = max_hold_duration(manifest);
        let end = open.end;
        (end.since(start) >= max_duration.min(MIN_HOLD_DURATION))
            .then(|| Window { start, end: end.min(start + max_duration) })
    };
    let facts = work.facts();
    let main = facts.when.main();
    let days = main.days.as_ref().filter(|_| !main.deadline);
    let day = |start| to_zoned(start, &work.zone).date();
    let is_named = |start| days.is_none_or(|days| days.starts().contains(&day(start)));

    let common = work.overlap();
    let mut slots: Vec<_> = work.slots.iter().collect();
    slots.sort_by_key(|slot| !common.is_some_and(|(common, _)| common.contains(&slot.id)));
    // The slots come from the original goal, and a change may have moved its time.
    let current = slots::for_occasion(&facts, &work.zone, now, Timestamp(i64::MAX));
    let is_still_wanted = |start: &Timestamp| is_named(*start) && (main.hours.is_none() || current.contains(start));
    let mut fitting: Vec<_> =
        slots.iter().filter_map(|slot| slot.start).filter(is_still_wanted).filter_map(window_from).collect();
    if fitting.is_empty() {
        fitting.extend(current.iter().copied().filter_map(window_from));
    }
    if !fitting.is_empty() {
        return fitting;
    }
    let serves = |start: &Timestamp| match work.tasks[&need].need.kind {
        NeedKind::Place => is_named(*start) && (days.is_none() || main.hours.is_none()),
        _ => days.and_then(|days| days.last()).is_none_or(|last| day(*start) <= last),
    };
    let starts = manifest.windows.iter().map(|open| open.start).chain(booked.iter().map(|other| other.end));
    let starts: BTreeSet<_> = starts.chain([Timestamp((now.0 / HOLD_GRID_MS + 1) * HOLD_GRID_MS)]).collect();
    starts.into_iter().filter(serves).filter_map(window_from).collect()
}

fn set_hold_state(tx: &mut RoomTransaction, n: u32, state: HoldState) {
    let (seat, hold) = tx.work().devices.holds[&n];
    tx.emit_public(seat, Act::Hold { n, hold: Hold { state, ..hold } });
}

fn release(tx: &mut RoomTransaction, which: impl Fn(&WorkState, SeatId, Hold) -> bool) {
    let work = tx.work();
    let chosen = work.devices.holds.iter().filter(|(_, (seat, hold))| which(work, *seat, *hold));
    for n in chosen.map(|(n, _)| *n).collect::<Vec<_>>() {
        set_hold_state(tx, n, HoldState::Released);
    }
}

/// Takes a hold for `need` and offers on it, or declines. The resource's earlier hold for the need is released in the
/// same commit, so no other room can book in between.
fn book(tx: &mut RoomTransaction, seat: SeatId, need: NeedId, elsewhere: &[Window]) {
    release(tx, |work, holder, hold| holder == seat && work.is_or_succeeds(need, hold.need));
    let work = tx.work();
    let devices = &tx.work().devices;
    let resource = devices.resource_at(seat);
    let manifest = devices.seated_at(seat).manifest();
    let n = devices.holds_taken + 1;
    let is_same_resource = |other| other == seat || resource.is_some() && devices.resource_at(other) == resource;
    let here = devices.holds.values().filter(|(other, _)| is_same_resource(*other));
    let booked: Vec<_> = here.map(|(_, hold)| hold.window()).chain(elsewhere.iter().copied()).collect();
    let stamp = tx.signer(seat.into()).stamp_for(&format!("hold {n}"), &[]);
    let times = candidate_windows(work, need, manifest, &booked, tx.now());
    // No hold has had the number `n`, so its nonce is unused.
    let mut machine = DeviceMachine { manifest, booked, nonces: Vec::new() };
    let taken = times.into_iter().find(|window| machine.call(stamp.id, DeviceCall::Hold(*window)).is_ok());
    let cause = taken.map(|Window { start, end }| {
        let hold = Hold { need, start, end, state: HoldState::Held };
        tx.sign_and_emit(stamp, seat.into(), Audience::Room, None, Act::Hold { n, hold })
    });
    // A resource's offer costs nobody any minutes.
    let terms = taken.map(|_| Terms { minutes: 0, preferred: false });
    tx.emit_private(seat, cause, Act::Offer { need, terms, source: Source::Rules });
}

/// Confirms or releases one hold whose need is decided, and returns whether it did. A hold stands for as long as its
/// need, or that need's successor, may still go to its resource.
pub fn settle_holds(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    let due = work.devices.holds.iter().find_map(|(&n, &(seat, hold))| {
        let task = work.live_tasks().find(|task| work.is_or_succeeds(task.need.id, hold.need))?;
        let won = task.need.id == hold.need && task.holder.is_some_and(|holder| holder.seat == seat);
        match task.status {
            NeedStatus::Open | NeedStatus::Proposed => None,
            _ if won => (hold.state == HoldState::Held).then_some((n, HoldState::Confirmed)),
            _ => Some((n, HoldState::Released)),
        }
    });
    let Some((n, state)) = due else { return false };
    set_hold_state(tx, n, state);
    true
}

/// Releases all the holds of the resource `leaver`, or with `None` all unconfirmed holds: a confirmed booking outlives
/// its room.
pub fn release_unconfirmed(tx: &mut RoomTransaction, leaver: Option<SeatId>) {
    release(tx, |_, seat, hold| leaver.map_or(hold.state == HoldState::Held, |leaver| leaver == seat));
}

/// The names of the resources whose holds the room waits for. `None` stands for those that no other room shares.
pub fn resources_to_book(tx: &RoomTransaction) -> BTreeSet<Option<Text>> {
    let work = tx.work();
    if work.check_open(tx.now()).is_err() {
        return BTreeSet::new();
    }
    pending_resource_offers(work).into_iter().map(|(seat, _)| work.devices.resource_at(seat)).collect()
}

/// Takes the holds that the room waits for. `elsewhere` has the windows in which other rooms hold each resource.
pub fn book_pending(tx: &mut RoomTransaction, elsewhere: &BTreeMap<Option<Text>, Vec<Window>>) {
    for (seat, need) in pending_resource_offers(tx.work()) {
        if let Some(elsewhere) = elsewhere.get(&tx.work().devices.resource_at(seat)) {
            book(tx, seat, need, elsewhere);
        }
    }
}
