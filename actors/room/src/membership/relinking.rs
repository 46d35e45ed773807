//! Revoking a seat's tokens, ready for new ones.

use wardroom_core::write::Write;
use wardroom_schema::{
    Refusal, SeatId,
    room::{Act, Sender},
};

use crate::{
    state::quotas::Quota,
    transaction::{RoomTransaction, calls},
};

/// The limit on replacement tokens for people, and separately for devices. Each adds events to the log, and may cause a
/// brief to be asked again.
const MAX_RELINKS: u32 = 1000;

/// Erases a seat's tokens and those of its devices, since whoever held the seat's token could have obtained them.
pub fn erase_tokens(tx: &mut RoomTransaction, seat: SeatId) {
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
        calls::abandon_all(tx, Some(seat.into()));
        tx.write([Write::EraseVaults { room, seat: Some(seat) }]);
    }
    tx.emit_public(Sender::Host, Act::Relink { seat, erased: !keep_vault });
    erase_tokens(tx, seat);
}
