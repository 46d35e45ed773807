//! The seat that a room's opener holds in person. The seat acts as the opener only while the credential with which it
//! was claimed is valid.

use wardroom_schema::{
    EventId, SeatId, Text,
    room::{Act, Sender},
};

use crate::transaction::RoomTransaction;

pub const FIRST_SEAT: SeatId = SeatId(1);

pub fn claim_first_seat(tx: &mut RoomTransaction, credential: Text) {
    tx.emit_public(Sender::Host, Act::Claim { seat: FIRST_SEAT, credential });
}

/// Makes the opener's seat a guest's.
pub fn drop_claim(tx: &mut RoomTransaction, seat: SeatId) -> EventId {
    tx.emit_public(Sender::Host, Act::Unclaim { seat })
}
