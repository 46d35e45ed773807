//! Leaving a room, revoking a seat's tokens, and ending the room. Private data is erased in the same commit.

use wardroom_core::write::Write;
use wardroom_schema::{
    EventId, Refusal, SeatId,
    room::{Act, Dissolution, InLog, Sender},
};

use super::{bots, clerk::RoomTransaction, devices, invites, jobs, quotas::Quota};

/// The limit on replacement tokens for people, and separately for devices. Each adds events to the log, and may cause a
/// brief to be asked again.
const MAX_RELINKS: u32 = 1000;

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
        invites::rotate(tx, Sender::Host);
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
    jobs::abandon_all(tx, Some(seat.into()));
    let event_id = tx.emit_public(by, Act::Leave { seat });
    let room = tx.public.room;
    let whose = Some(seat);
    tx.write([Write::EraseVaults { room, seat: whose }, Write::EraseRoomKeys { room, seat: whose }]);
    Ok(event_id)
}

/// Erases a seat's tokens and those of its devices, since whoever held the seat's token could have obtained them.
fn erase_tokens(tx: &mut RoomTransaction, seat: SeatId) {
    let room = tx.public.room;
    let devices = tx.work().devices_of(seat);
    tx.write(devices.into_iter().chain([seat]).map(|seat| Write::EraseSeatTokens { room, seat }));
}

/// Revokes a person's token, ready for a new one. The new bearer may be someone else, so the vault is erased unless
/// `keep_vault` is set.
pub fn revoke_person_token(tx: &mut RoomTransaction, seat: SeatId, keep_vault: bool) -> Result<(), Refusal> {
    if tx.work().ended.is_some() && tx.work().is_person(seat) {
        erase_tokens(tx, seat);
        return Ok(());
    }
    tx.work().check_seated(seat, tx.now())?;
    if tx.work().links.relinks >= MAX_RELINKS {
        return Err(Refusal::TooManyLinks { limit: MAX_RELINKS });
    }
    relink(tx, seat, keep_vault);
    Ok(())
}

/// Revokes the token of one of `owner`'s devices, ready for a new one.
pub fn revoke_device_token(tx: &mut RoomTransaction, owner: SeatId, device: SeatId) -> Result<(), Refusal> {
    if !tx.work().has_quota(Quota::DeviceTokens, MAX_RELINKS as usize, owner, 1) {
        return Err(Refusal::TooManyLinks { limit: MAX_RELINKS });
    }
    relink(tx, device, true);
    Ok(())
}

fn relink(tx: &mut RoomTransaction, seat: SeatId, keep_vault: bool) {
    let room = tx.public.room;
    if !keep_vault {
        // A running call's output would be based on the erased vault.
        jobs::abandon_all(tx, Some(seat.into()));
        tx.write([Write::EraseVaults { room, seat: Some(seat) }]);
    }
    tx.emit_public(Sender::Host, Act::Relink { seat, erased: !keep_vault });
    erase_tokens(tx, seat);
}

pub fn finish(tx: &mut RoomTransaction, seat: SeatId) -> Result<InLog, Refusal> {
    let work = tx.work();
    if let Some(event_id) = work.ended.filter(|_| work.owner() == Some(seat)) {
        return Ok(InLog { event_id });
    }
    work.check_seated(seat, tx.now())?;
    work.check_owner(seat, "finish it")?;
    Ok(InLog { event_id: dissolve(tx, work.sender_for(seat), Dissolution::Finished) })
}

pub fn dissolve(tx: &mut RoomTransaction, by: Sender, why: Dissolution) -> EventId {
    devices::release_unconfirmed(tx, None);
    bots::stop_turns(tx, Sender::Host, None);
    jobs::abandon_all(tx, None);
    let event = tx.emit_public(by, Act::Dissolve { why });
    let room = tx.public.room;
    tx.write([Write::EraseVaults { room, seat: None }, Write::EraseRoomKeys { room, seat: None }]);
    event
}
