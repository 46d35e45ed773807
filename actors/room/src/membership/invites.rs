//! Who may join by a room's links, and who may replace them.

use wardroom_core::write::Write;
use wardroom_schema::{
    EventId, Refusal, RoomId, SeatId,
    room::{Act, Sender},
};

use crate::{
    state::{room::Room, work_state::WorkState},
    transaction::RoomTransaction,
};

/// The joins allowed until the links are replaced. Every join stays in the room's state, and anyone who has an invite
/// can join and leave repeatedly.
const MAX_JOINS: usize = 1000;
/// Links can be replaced this often even on a full disk or past the quota, since that is how they are revoked.
const MAX_UNCHECKED_REPLACEMENTS: usize = 16;

/// Lets someone join a room, unless its links are replaced first.
#[derive(Clone, Copy)]
pub struct JoinPermit {
    pub room: RoomId,
    links_replaced_by: Option<EventId>,
}

impl JoinPermit {
    pub fn for_room(room: &Room) -> Self {
        Self { room: room.public.room, links_replaced_by: room.work().links.replaced_by }
    }

    pub fn is_valid(self, work: &WorkState) -> bool {
        self.links_replaced_by == work.links.replaced_by
    }
}

pub fn check_joins(work: &WorkState) -> Result<(), Refusal> {
    if work.links.joins >= MAX_JOINS {
        return Err(Refusal::RoomLimit { what: "joins until its owner replaces the links", limit: MAX_JOINS });
    }
    Ok(())
}

/// Replaces the links because someone asked to.
pub fn rotate_on_request(tx: &mut RoomTransaction, by: Sender) -> Result<(), Refusal> {
    if tx.work().links.replacements >= MAX_UNCHECKED_REPLACEMENTS {
        tx.check_storage()?;
    }
    rotate_links(tx, by);
    Ok(())
}

pub(crate) fn rotate_links(tx: &mut RoomTransaction, by: Sender) {
    if tx.work().ended.is_none() {
        tx.emit_public(by, Act::Rotate {});
    }
    tx.write([Write::EraseInvitations { room: tx.public.room }]);
}

/// Checks that `seat` may be given links, and replaces the earlier ones if it `rotates` them. In an ended room only the
/// owner is given any, and only by replacing them.
pub fn prepare_invite(tx: &mut RoomTransaction, seat: SeatId, rotates: bool) -> Result<(), Refusal> {
    if !(rotates && tx.work().ended.is_some()) {
        tx.work().check_seated(seat, tx.now())?;
    }
    if rotates {
        tx.work().check_owner(seat, "replace its links")?;
        rotate_on_request(tx, tx.work().sender_for(seat))?;
    }
    Ok(())
}
