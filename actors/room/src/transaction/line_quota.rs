//! The limit on one seat's lines, whether a person, a bot or an outside agent says them.

use wardroom_schema::{Refusal, SeatId};

use super::RoomTransaction;

/// Bounds a plan room's log. Counting by seat keeps one member from using up the others' share.
pub const MAX_LINES_PER_SEAT: u32 = 50_000;

/// A chat room's lines are bounded only by what its opener may store.
pub fn check_line_quota(tx: &RoomTransaction, seat: SeatId) -> Result<(), Refusal> {
    if tx.work().is_chat() {
        return tx.check_storage();
    }
    let spent = tx.line_counts.get(&seat).is_some_and(|lines| *lines >= MAX_LINES_PER_SEAT);
    if spent { Err(Refusal::TooManyLines { limit: MAX_LINES_PER_SEAT }) } else { Ok(()) }
}
