//! The seat that a room's opener holds in person. The seat acts as the opener only while the credential with which it
//! was claimed is valid.

use wardroom_core::{Draft, Result};
use wardroom_schema::{
    SeatId, Text, TokenId,
    room::{Act, Sender},
};

use super::{Room, clerk::Clerk, service::and_advance, table::Table};
use crate::runtime::Runtime;

pub const FIRST_SEAT: SeatId = SeatId(1);

#[derive(Clone)]
pub struct Claim {
    pub seat: SeatId,
    /// See `Tokens::credential`.
    pub credential: Text,
}

impl Table {
    pub fn is_opener(&self, seat: SeatId) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.seat == seat)
    }

    /// The issued token with which `seat` was claimed.
    pub fn claimed_with(&self, seat: SeatId) -> Option<TokenId> {
        self.claim.as_ref().filter(|claim| claim.seat == seat)?.credential.parse().ok()
    }
}

pub fn take(clerk: &mut Clerk, credential: Text) {
    clerk.tell(Sender::Host, Act::Claim { seat: FIRST_SEAT, credential });
}

/// Makes the opener's seat a guest's if the credential behind its claim has expired or been revoked. Returns whether it
/// did.
pub fn drop_if_lapsed(room: &mut Draft<Room>, runtime: &Runtime) -> Result<bool> {
    let seat = match &room.table().claim {
        Some(claim) if room.table().ended.is_none() && !runtime.access_lasts(&claim.credential)? => claim.seat,
        _ => return Ok(false),
    };
    and_advance(room, runtime, |clerk| Ok(clerk.tell(Sender::Host, Act::Unclaim { seat })))?;
    Ok(true)
}
