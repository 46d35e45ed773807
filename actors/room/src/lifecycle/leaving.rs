//! Leaving a room, and ending it. Private data is erased in the same commit.

use wardroom_core::write::Write;
use wardroom_schema::{
    EventId, Refusal, SeatId,
    room::{Act, Dissolution, InLog, Sender},
};

use crate::{
    bots, devices,
    membership::{invites, relinking::erase_tokens},
    transaction::{RoomTransaction, calls},
};

/// Removes a seat. `by` is the seat itself, the owner or the host. A person's devices leave with them. Someone who is
/// removed may hold any of the room's links, so those are all replaced. In an ended room, which takes no more events,
/// only the tokens are revoked.
pub fn remove(tx: &mut RoomTransaction, by: Sender, seat: SeatId) -> Result<InLog, Refusal> {
    let work = tx.work();
    if let Some(other) = by.seat().filter(|by| *by != seat) {
        work.check_owner(other, "remove a seat")?;
    }
    work.seats.get(&seat).filter(|seat| !seat.left).ok_or(Refusal::NotFound { what: "seat" })?;

    let is_expelled = work.is_person(seat) && by != seat.into();
    let event_id = match work.ended {
        Some(ending) => ending,
        None => {
            work.check_open(tx.now())?;
            vacate(tx, by, seat)?
        }
    };
    erase_tokens(tx, seat);
    if is_expelled {
        invites::rotate_links(tx, Sender::Host);
    }
    Ok(InLog { event_id })
}

fn vacate(tx: &mut RoomTransaction, by: Sender, seat: SeatId) -> Result<EventId, Refusal> {
    let work = tx.work();
    let by = by.seat().map_or(by, |by| work.sender_for(by));
    if work.devices.minting_for(seat).is_some() {
        devices::publish(tx, seat, Err("its owner left".into()));
    }
    for device in tx.work().devices_of(seat) {
        remove(tx, Sender::Host, device)?;
    }
    devices::release_unconfirmed(tx, Some(seat));
    bots::stop_turns(tx, Sender::Host, Some(seat));
    calls::abandon_all(tx, Some(seat.into()));
    let event_id = tx.emit_public(by, Act::Leave { seat });
    let room = tx.public.room;
    let whose = Some(seat);
    tx.write([Write::EraseVaults { room, seat: whose }, Write::EraseRoomKeys { room, seat: whose }]);
    Ok(event_id)
}

pub fn finish(tx: &mut RoomTransaction, seat: SeatId) -> Result<InLog, Refusal> {
    let work = tx.work();
    if let Some(event_id) = work.ended
        && work.owner() == Some(seat)
    {
        return Ok(InLog { event_id });
    }
    work.check_seated(seat, tx.now())?;
    work.check_owner(seat, "finish it")?;
    Ok(InLog { event_id: dissolve(tx, work.sender_for(seat), Dissolution::Finished) })
}

pub fn dissolve(tx: &mut RoomTransaction, by: Sender, why: Dissolution) -> EventId {
    devices::release_unconfirmed(tx, None);
    bots::stop_turns(tx, Sender::Host, None);
    calls::abandon_all(tx, None);
    let event = tx.emit_public(by, Act::Dissolve { why });
    let room = tx.public.room;
    tx.write([Write::EraseVaults { room, seat: None }, Write::EraseRoomKeys { room, seat: None }]);
    event
}

/// Removes a seat at the owner's request.
pub fn dismiss(tx: &mut RoomTransaction, owner: SeatId, seat: SeatId) -> Result<InLog, Refusal> {
    tx.work().check_owner(owner, "remove a seat")?;
    remove(tx, owner.into(), seat)
}
