//! Leaving a room, revoking a seat's tokens, and ending the room. Private data is erased in the same commit.

use wardroom_core::write::Write;
use wardroom_schema::{
    EventId, Refusal, SeatId,
    room::{Act, Dissolution, InLog, Sender},
};

use super::{bots, clerk::Clerk, devices, invites, jobs, quotas::Quota};

/// The limit on replacement tokens for people, and separately for devices. Each adds events to the log, and may cause a
/// brief to be asked again.
const MAX_RELINKS: u32 = 1000;

/// Removes a seat. `by` is the seat itself, the owner or the host. A person's devices leave with them. Someone who is
/// removed may hold any of the room's links, so those are all replaced. In an ended room, which takes no more events,
/// only the tokens are revoked.
pub fn remove(clerk: &mut Clerk, by: Sender, seat: SeatId) -> Result<InLog, Refusal> {
    let table = clerk.table();
    if let Some(other) = by.seat().filter(|by| *by != seat) {
        table.check_owner(other, "remove a seat")?;
    }
    table.seats.get(&seat).filter(|seat| !seat.left).ok_or(Refusal::NotFound { what: "seat" })?;

    let is_expelled = table.is_person(seat) && by != seat.into();
    let event_id = match table.ended {
        Some(ending) => ending,
        None => {
            table.check_open(clerk.now())?;
            vacate(clerk, by, seat)?
        }
    };
    erase_tokens(clerk, seat);
    if is_expelled {
        invites::rotate(clerk, Sender::Host);
    }
    Ok(InLog { event_id })
}

fn vacate(clerk: &mut Clerk, by: Sender, seat: SeatId) -> Result<EventId, Refusal> {
    let table = clerk.table();
    let by = by.seat().map_or(by, |by| table.signer(by));
    if table.devices.minting_for(seat).is_some() {
        devices::publish(clerk, seat, Err("its owner left".into()));
    }
    for device in clerk.table().devices_of(seat) {
        remove(clerk, Sender::Host, device)?;
    }
    devices::release_unconfirmed(clerk, Some(seat));
    bots::hush(clerk, Sender::Host, Some(seat));
    jobs::abandon_all(clerk, Some(seat.into()));
    let event_id = clerk.tell(by, Act::Leave { seat });
    let room = clerk.scene.room;
    let whose = Some(seat);
    clerk.write([Write::EraseVaults { room, seat: whose }, Write::EraseKeys { room, seat: whose }]);
    Ok(event_id)
}

/// Erases a seat's tokens and those of its devices, since whoever held the seat's token could have obtained them.
fn erase_tokens(clerk: &mut Clerk, seat: SeatId) {
    let room = clerk.scene.room;
    let devices = clerk.table().devices_of(seat);
    clerk.write(devices.into_iter().chain([seat]).map(|seat| Write::EraseTokens { room, seat }));
}

/// Revokes a person's token, ready for a new one. The new bearer may be someone else, so the vault is erased unless
/// `keep_vault` is set.
pub fn unlink(clerk: &mut Clerk, seat: SeatId, keep_vault: bool) -> Result<(), Refusal> {
    if clerk.table().ended.is_some() && clerk.table().is_person(seat) {
        erase_tokens(clerk, seat);
        return Ok(());
    }
    clerk.table().check_seated(seat, clerk.now())?;
    if clerk.table().links.relinks >= MAX_RELINKS {
        return Err(Refusal::TooManyLinks { limit: MAX_RELINKS });
    }
    relink(clerk, seat, keep_vault);
    Ok(())
}

/// Revokes the token of one of `owner`'s devices, ready for a new one.
pub fn revoke(clerk: &mut Clerk, owner: SeatId, device: SeatId) -> Result<(), Refusal> {
    if !clerk.table().has_quota(Quota::DeviceTokens, MAX_RELINKS as usize, owner, 1) {
        return Err(Refusal::TooManyLinks { limit: MAX_RELINKS });
    }
    relink(clerk, device, true);
    Ok(())
}

fn relink(clerk: &mut Clerk, seat: SeatId, keep_vault: bool) {
    let room = clerk.scene.room;
    if !keep_vault {
        // A running call's output would be based on the erased vault.
        jobs::abandon_all(clerk, Some(seat.into()));
        clerk.write([Write::EraseVaults { room, seat: Some(seat) }]);
    }
    clerk.tell(Sender::Host, Act::Relink { seat, erased: !keep_vault });
    erase_tokens(clerk, seat);
}

pub fn finish(clerk: &mut Clerk, seat: SeatId) -> Result<InLog, Refusal> {
    let table = clerk.table();
    if let Some(event_id) = table.ended.filter(|_| table.owner() == Some(seat)) {
        return Ok(InLog { event_id });
    }
    table.check_seated(seat, clerk.now())?;
    table.check_owner(seat, "finish it")?;
    Ok(InLog { event_id: dissolve(clerk, table.signer(seat), Dissolution::Finished) })
}

pub fn dissolve(clerk: &mut Clerk, by: Sender, why: Dissolution) -> EventId {
    devices::release_unconfirmed(clerk, None);
    bots::hush(clerk, Sender::Host, None);
    jobs::abandon_all(clerk, None);
    let event = clerk.tell(by, Act::Dissolve { why });
    let room = clerk.scene.room;
    clerk.write([Write::EraseVaults { room, seat: None }, Write::EraseKeys { room, seat: None }]);
    event
}
