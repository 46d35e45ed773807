//! The seat that a room's opener holds in person. The seat acts as the opener only while the credential with which it
//! was claimed is valid.

use wardroom_core::{Draft, Result};
use wardroom_schema::{
    SeatId, Text, TokenId,
    room::{Act, Sender},
};

use super::{Room, clerk::RoomTransaction, service::run_and_advance, table::WorkState};
use crate::context::RuntimeContext;

pub const FIRST_SEAT: SeatId = SeatId(1);

#[derive(Clone)]
pub struct OpenerClaim {
    pub seat: SeatId,
    /// See `Tokens::credential`.
    pub credential: Text,
}

impl WorkState {
    pub fn is_opener(&self, seat: SeatId) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.seat == seat)
    }

    /// The issued token with which `seat` was claimed.
    pub fn claimed_with(&self, seat: SeatId) -> Option<TokenId> {
        self.claim.as_ref().filter(|claim| claim.seat == seat)?.credential.parse().ok()
    }
}

pub fn claim_first_seat(tx: &mut RoomTransaction, credential: Text) {
    tx.emit_public(Sender::Host, Act::Claim { seat: FIRST_SEAT, credential });
}

/// Makes the opener's seat a guest's if the credential behind its claim has expired or been revoked. Returns whether it
/// did.
pub fn drop_if_lapsed(room: &mut Draft<Room>, context: &RuntimeContext) -> Result<bool> {
    let seat = match &room.work().claim {
        Some(claim)
            if room.work().ended.is_none() && !context.tokens().has_access(&claim.credential, &context.policy())? =>
        {
            claim.seat
        }
        _ => return Ok(false),
    };
    run_and_advance(room, context, |tx| Ok(tx.emit_public(Sender::Host, Act::Unclaim { seat })))?;
    Ok(true)
}
