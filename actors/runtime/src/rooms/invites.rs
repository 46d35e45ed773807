//! A room's links to join and to watch: issuing them, replacing them, and the preview that an invite shows.

use wardroom_core::{Result, write::Write};
use wardroom_schema::{
    EventId, Refusal, RoomId, SeatId, TokenId,
    room::{Act, Invitation, NewInvitation, RoomPreview, Sender},
    token::Grant,
};

use super::{Room, Rooms, clerk::RoomTransaction, table::WorkState};
use crate::access::IdempotencyKey;

/// The labels under which an invitation's tokens are derived.
const INVITE_LABEL: &str = "invite";
const WATCHER_LABEL: &str = "watcher";
/// The joins allowed until the links are replaced. Every join stays in the room's state, and anyone who has an invite
/// can join and leave repeatedly.
const MAX_JOINS: usize = 1000;

#[derive(Clone, Copy, Default)]
pub struct LinkState {
    /// The event that last revoked every invite and watcher's token.
    pub replaced_by: Option<EventId>,
    /// How many people have joined since the links were last replaced.
    pub joins: usize,
    /// How many new links have been issued for people's seats in the room's life.
    pub relinks: u32,
}

/// Lets someone join a room, unless its links are replaced first.
#[derive(Clone, Copy)]
pub struct JoinPermit {
    pub(super) room: RoomId,
    links_replaced_by: Option<EventId>,
}

impl JoinPermit {
    pub(super) fn for_room(room: &Room) -> Self {
        Self { room: room.public.room, links_replaced_by: room.work().links.replaced_by }
    }

    pub(super) fn is_valid(self, work: &WorkState) -> bool {
        self.links_replaced_by == work.links.replaced_by
    }
}

pub(super) fn check_joins(work: &WorkState) -> Result<(), Refusal> {
    if work.links.joins >= MAX_JOINS {
        return Err(Refusal::RoomLimit { what: "joins until its owner replaces the links", limit: MAX_JOINS });
    }
    Ok(())
}

pub(super) fn rotate(tx: &mut RoomTransaction, by: Sender) {
    if tx.work().ended.is_none() {
        tx.emit_public(by, Act::Rotate {});
    }
    tx.write([Write::EraseInvitations { room: tx.public.room }]);
}

pub(super) fn invitation(idempotency_key: &IdempotencyKey, base: &str) -> Invitation {
    let invite = idempotency_key.derive_token(INVITE_LABEL);
    let watch_token = idempotency_key.derive_token(WATCHER_LABEL);
    let invite_url = format!("{base}/#invite={invite}");
    let watch_url = format!("{base}/#watch={watch_token}");
    Invitation { invite, invite_url, watch_token, watch_url }
}

/// The tokens of `invitation`, with what each grants.
pub(super) fn grants(room_id: RoomId, idempotency_key: &IdempotencyKey) -> [(Grant, String); 2] {
    [
        (Grant::Invite { room_id }, idempotency_key.derive_token(INVITE_LABEL)),
        (Grant::Watcher { room_id }, idempotency_key.derive_token(WATCHER_LABEL)),
    ]
}

impl Rooms {
    /// Issues a seat's links to join and to watch. The tokens are derived from the seat's own, `bearer`, and from the
    /// latest replacement of the links. So a seat has one pair however often it asks, the pair is revoked with the
    /// seat's token, and no revoked pair is ever derived again.
    ///
    /// An ended room records no replacement to derive from. So it issues a pair only when its owner replaces the links,
    /// and derives that pair from the request's `IdempotencyKey`.
    pub async fn invite(
        &self,
        (room, seat): (RoomId, SeatId),
        (lender, bearer): (TokenId, &str),
        new: NewInvitation,
        idempotency_key: IdempotencyKey,
        base: &str,
    ) -> Result<Invitation> {
        let had_ended = idempotency_key.stored_answer::<bool>()?;
        if had_ended == Some(true) {
            return Ok(invitation(&idempotency_key, base));
        }
        let rotates = new.rotate && had_ended.is_none();
        let context = self.context.clone();
        let bearer = bearer.to_owned();
        let lent = self.transact_revoking(room, move |tx| {
            let has_ended = tx.work().ended.is_some();
            if !(rotates && has_ended) {
                tx.work().check_seated(seat, tx.now())?;
            }
            if rotates {
                tx.work().check_owner(seat, "replace its links")?;
                rotate(tx, tx.work().sender_for(seat));
                tx.write(idempotency_key.save_answer(&has_ended));
            }
            let secrets = match tx.work().links.replaced_by {
                _ if has_ended => idempotency_key,
                Some(event) => IdempotencyKey::derived(&format!("{bearer} {event}")),
                None => IdempotencyKey::derived(&bearer),
            };
            tx.write(grants(room, &secrets).map(|(grant, secret)| context.tokens().lend(lender, grant, &secret)));
            Ok(secrets)
        });
        Ok(invitation(&lent.await?, base))
    }

    /// A permit to join. Check the invite after this returns: any replacement of the links has then either revoked the
    /// invite, or will void the permit.
    pub async fn join_permit(&self, room: RoomId) -> Result<JoinPermit> {
        self.rooms.command(room, |room| Ok(JoinPermit::for_room(room))).await
    }

    pub async fn preview(&self, room: RoomId) -> Result<RoomPreview> {
        let read = self.rooms.command(room, |room| {
            let work = room.work();
            Ok(RoomPreview {
                goal: work.charter.goal.clone(),
                closes: work.charter.closes,
                open_seats: work.check_open(room.now()).map_or(0, |()| work.open_seats()),
                names: work.people().map(|(_, seat)| seat.label.clone()).collect(),
                phase: work.phase(),
            })
        });
        read.await
    }
}
