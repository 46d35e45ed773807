//! A resource takes a hold before it offers, confirms it on the decided plan, and releases it otherwise.
//!
//! One opener's rooms share their resources, so a hold is taken only under one lock, from what the journal has committed.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use wardroom_core::Result;
use wardroom_schema::{
    NeedId, RoomId, SeatId, Text, Timestamp,
    room::{Act, Audience, Hold, HoldState, Manifest, NeedKind, NeedStatus, Source, Terms, Window},
};

use super::machine::{Call, Device, Machine, longest_hold};
use crate::room::{
    Rooms,
    clerk::Clerk,
    goal,
    table::{Stage, Table},
    times::local,
};

/// In milliseconds. A hold in hours that have already begun starts on one of these.
const GRID: i64 = 5 * 60 * 1000;
/// Nobody wants a shorter booking, unless the resource gives no longer ones.
const SHORTEST_HOLD: Duration = Duration::from_secs(30 * 60);

/// The resources that have yet to offer on a need, or say that they cannot. Plans wait for them.
pub fn wanted(table: &Table) -> Vec<(SeatId, NeedId)> {
    let silent = table.bookable().filter(|(seat, task)| {
        (&table.stage, task.status) == (&Stage::Plan, NeedStatus::Open)
            && !task.offers.contains_key(seat)
            && !task.declined.contains(seat)
    });
    silent.map(|(seat, task)| (seat, task.need.id)).collect()
}

/// The times at which the group might meet, those that suit everyone first. If none is within the resource's hours, the
/// earliest that it has: for a place on a day that is named, and for anything else by that day.
fn candidates(table: &Table, need: NeedId, manifest: &Manifest, booked: &[Window], now: Timestamp) -> Vec<Window> {
    let from = |start: Timestamp| {
        let open = manifest.windows.iter().find(|open| (open.start..open.end).contains(&start) && start >= now)?;
        let (longest, end) = (longest_hold(manifest), open.end);
        (end.since(start) >= longest.min(SHORTEST_HOLD)).then(|| Window { start, end: end.min(start + longest) })
    };
    let facts = table.facts();
    let main = facts.when.main();
    let days = main.days.as_ref().filter(|_| !main.deadline);
    let day = |start| local(start, &table.zone).date();
    let is_named = |start| days.is_none_or(|days| days.starts().contains(&day(start)));

    let common = table.overlap();
    let mut slots: Vec<_> = table.slots.iter().collect();
    slots.sort_by_key(|slot| !common.is_some_and(|(common, _)| common.contains(&slot.id)));
    // The slots are those of the goal, and a change may have moved it.
    let current = goal::slots::for_occasion(&facts, &table.zone, now, Timestamp(i64::MAX));
    let stands = |start: &Timestamp| is_named(*start) && (main.hours.is_none() || current.contains(start));
    let mut fitting: Vec<_> = slots.iter().filter_map(|slot| slot.start).filter(stands).filter_map(from).collect();
    if fitting.is_empty() {
        fitting.extend(current.iter().copied().filter_map(from));
    }
    if !fitting.is_empty() {
        return fitting;
    }
    let serves = |start: &Timestamp| match table.tasks[&need].need.kind {
        NeedKind::Place => is_named(*start) && (days.is_none() || main.hours.is_none()),
        _ => days.and_then(|days| days.last()).is_none_or(|last| day(*start) <= last),
    };
    let starts = manifest.windows.iter().map(|open| open.start).chain(booked.iter().map(|other| other.end));
    let starts: BTreeSet<_> = starts.chain([Timestamp((now.0 / GRID + 1) * GRID)]).collect();
    starts.into_iter().filter(serves).filter_map(from).collect()
}

fn change(clerk: &mut Clerk, n: u32, state: HoldState) {
    let (seat, hold) = clerk.table().devices.holds[&n];
    clerk.tell(seat, Act::Hold { n, hold: Hold { state, ..hold } });
}

fn release(clerk: &mut Clerk, which: impl Fn(&Table, SeatId, Hold) -> bool) {
    let table = clerk.table();
    let chosen = table.devices.holds.iter().filter(|(_, (seat, hold))| which(table, *seat, *hold));
    for n in chosen.map(|(n, _)| *n).collect::<Vec<_>>() {
        change(clerk, n, HoldState::Released);
    }
}

/// What it held for the need before a change is given up in the same commit, so no other room can come between.
fn book(clerk: &mut Clerk, seat: SeatId, need: NeedId, elsewhere: &[Window]) {
    release(clerk, |table, holder, hold| holder == seat && table.is_or_succeeds(need, hold.need));
    let (table, devices) = (clerk.table(), &clerk.table().devices);
    let (resource, manifest, n) =
        (devices.resource_at(seat), devices.seated_at(seat).manifest(), devices.holds_taken + 1);
    let is_it = |other| other == seat || resource.is_some() && devices.resource_at(other) == resource;
    let here = devices.holds.values().filter(|(other, _)| is_it(*other));
    let booked: Vec<_> = here.map(|(_, hold)| hold.window()).chain(elsewhere.iter().copied()).collect();
    let stamp = clerk.pen(seat.into()).stamp_for(&format!("hold {n}"), &[]);
    let times = candidates(table, need, manifest, &booked, clerk.now());
    let mut machine = Machine { manifest, booked, nonces: Vec::from_iter(clerk.knows(stamp.id).then_some(stamp.id)) };
    let taken = times.into_iter().find(|window| machine.call(stamp.id, Call::Hold(*window)).is_ok());
    let cause = taken.map(|Window { start, end }| {
        let hold = Hold { need, start, end, state: HoldState::Held };
        clerk.sign(stamp, seat.into(), Audience::Room, None, Act::Hold { n, hold })
    });
    // It takes none of anyone's time.
    let terms = taken.map(|_| Terms { minutes: 0, preferred: false });
    clerk.confide(seat, cause, Act::Offer { need, terms, source: Source::Rules });
}

/// A hold stands for as long as its need, or that need's successor, may yet go to its resource.
pub fn settle_holds(clerk: &mut Clerk) -> bool {
    let table = clerk.table();
    let due = table.devices.holds.iter().find_map(|(&n, &(seat, hold))| {
        let task = table.live().find(|task| table.is_or_succeeds(task.need.id, hold.need))?;
        let won = task.need.id == hold.need && task.holder.is_some_and(|holder| holder.seat == seat);
        match task.status {
            NeedStatus::Open | NeedStatus::Proposed => None,
            _ if won => (hold.state == HoldState::Held).then_some((n, HoldState::Confirmed)),
            _ => Some((n, HoldState::Released)),
        }
    });
    due.map(|(n, state)| change(clerk, n, state)).is_some()
}

/// A resource that leaves gives up all that it has. A booking that was confirmed outlives its room.
pub fn release_unconfirmed(clerk: &mut Clerk, leaver: Option<SeatId>) {
    release(clerk, |_, seat, hold| leaver.map_or(hold.state == HoldState::Held, |leaver| leaver == seat));
}

impl Rooms {
    /// Lets a room do what is due, and takes the holds that it then waits for.
    pub(in crate::room) async fn wake(&self, room: RoomId) -> Result<()> {
        let asked = self.act(room, |clerk| {
            let is_open = clerk.table().check_open(clerk.now()).is_ok();
            let names = wanted(clerk.table())
                .into_iter()
                .filter(|_| is_open)
                .map(|(seat, _)| clerk.table().devices.resource_at(seat));
            Ok((clerk.opener.clone(), names.collect::<BTreeSet<_>>()))
        });
        let (opener, resources) = asked.await?;
        if resources.is_empty() {
            return Ok(());
        }
        let _alone = self.booking.lock().await;
        let (store, now) = (self.runtime.store(), self.runtime.world().now());
        let read = |name: Option<Text>| {
            let booked = name.as_ref().map(|name| store.booked(&opener, name, room, now)).transpose()?;
            Ok((name, booked.unwrap_or_default()))
        };
        let elsewhere: BTreeMap<_, _> = resources.into_iter().map(read).collect::<Result<_>>()?;
        let booked = self.act(room, move |clerk| {
            for (seat, need) in wanted(clerk.table()) {
                if let Some(elsewhere) = elsewhere.get(&clerk.table().devices.resource_at(seat)) {
                    book(clerk, seat, need, elsewhere);
                }
            }
            Ok(())
        });
        booked.await
    }
}
