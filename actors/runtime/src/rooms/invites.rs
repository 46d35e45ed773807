//! A room's links to join and to watch: issuing them, joining by them, and the preview that an invite shows.

use wardroom_core::{Fault, Result};
use wardroom_room::{
    membership::{self, JoinPermit, prepare_invite},
    view,
};
use wardroom_schema::{
    RoomId, SeatId, TokenId,
    room::{Invitation, JoinRoom, NewInvitation, RoomPreview, Seated},
    token::Grant,
};

use super::{
    seat_tokens::{seat_person, seated},
    service::Rooms,
    transact::run_and_advance,
};
use crate::access::IdempotencyKey;

/// The labels under which an invitation's tokens are derived.
const INVITE_LABEL: &str = "invite";
const WATCHER_LABEL: &str = "watcher";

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
        let issued = self.transact_revoking(room, move |tx| {
            let has_ended = tx.work().ended.is_some();
            prepare_invite(tx, seat, rotates)?;
            if rotates {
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
        Ok(invitation(&issued.await?, base))
    }

    /// A permit to join. Check the invite after this returns: any replacement of the links has then either revoked the
    /// invite, or will void the permit.
    pub async fn join_permit(&self, room: RoomId) -> Result<JoinPermit> {
        self.actors.command(room, |room| Ok(JoinPermit::for_room(room))).await
    }

    pub async fn preview(&self, room: RoomId) -> Result<RoomPreview> {
        self.actors.command(room, |room| Ok(view::preview(room))).await
    }

    /// The room to which an invite admits its bearer.
    pub fn invited_to(&self, invite: &str) -> Result<Option<RoomId>> {
        Ok(match self.context.tokens().identify(invite)?.as_ref().and_then(|caller| caller.grant()) {
            Some(Grant::Invite { room_id }) => Some(*room_id),
            _ => None,
        })
    }

    pub async fn join(
        &self,
        permit: JoinPermit,
        JoinRoom { name, public_key, .. }: JoinRoom,
        idempotency_key: IdempotencyKey,
        base: &str,
    ) -> Result<Seated> {
        let (room, seat) = match idempotency_key.stored_answer()? {
            Some(seated_at) => seated_at,
            None => {
                self.refresh(permit.room).await?;
                let (context, idempotency_key) = (self.context.clone(), idempotency_key.clone());
                let joined = self.actors.command(permit.room, move |room| {
                    if !permit.is_valid(room.work()) {
                        return Err(Fault::Revoked);
                    }
                    run_and_advance(room, &context, |tx| {
                        tx.work().check_open(tx.now())?;
                        membership::check_joins(tx.work())?;
                        tx.check_storage()?;
                        Ok(seat_person(&context, tx, &name, public_key, &idempotency_key)?)
                    })
                });
                joined.await?
            }
        };
        Ok(seated(room, seat, &idempotency_key, base))
    }
}
