//! Opening a room.

use wardroom_core::Result;
use wardroom_room::{
    RoomTransaction,
    lifecycle::{RoomOpening, sign_opening},
    membership,
};
use wardroom_schema::{
    Person, Refusal, RoomId, SeatId,
    chain::Digest,
    room::{NewRoom, OpenedRoom},
};

use super::{
    invites,
    seat_tokens::{seat_person, seated},
    service::Rooms,
    transact::run_and_advance,
};
use crate::access::{Caller, IdempotencyKey};

impl Rooms {
    /// Opens a room. `base` is the base URL of the links in the answer, here and in `join`.
    pub async fn open(
        &self,
        caller: &Caller,
        new: NewRoom,
        idempotency_key: IdempotencyKey,
        base: &str,
    ) -> Result<OpenedRoom> {
        let credential = new.as_me.then(|| self.context.tokens().credential(caller));
        let (context, token) = (self.context.clone(), caller.token_id());
        let claim = move |tx: &mut RoomTransaction| {
            context.check_not_erased(&tx.opener, token)?;
            if let Some(credential) = credential {
                membership::claim_first_seat(tx, credential);
            }
            Ok(())
        };
        let (room_id, seat) = match idempotency_key.stored_answer()? {
            Some(seated_at) => seated_at,
            None => self.create(caller.person()?, new, None, idempotency_key.clone(), claim).await?,
        };
        Ok(OpenedRoom {
            owner: seated(room_id, seat, &idempotency_key, base),
            invitation: invites::invitation(&idempotency_key, base),
        })
    }

    /// Creates a room. `set_up` runs in the same commit, once the owner is seated.
    pub(super) async fn create(
        &self,
        person: Person,
        new: NewRoom,
        request: Option<Digest>,
        idempotency_key: IdempotencyKey,
        set_up: impl FnOnce(&mut RoomTransaction) -> Result<(), Refusal> + Send + 'static,
    ) -> Result<(RoomId, SeatId)> {
        let context = self.context.clone();
        let room_id = RoomId(context.world().id());
        let RoomOpening { charter, opened, host_key } =
            sign_opening(room_id, person, &new, request, &context.policy(), context.world())?;
        let created = self.actors.create(room_id, charter, move |room| {
            room.emit(opened);
            room.write([host_key]);
            room.write(
                invites::grants(room_id, &idempotency_key)
                    .map(|(grant, secret)| context.tokens().mint(grant, &secret).1),
            );
            run_and_advance(room, &context, |tx| {
                tx.check_storage()?;
                context.check_spend(&tx.opener)?;
                context.check_not_erased(&tx.opener, None)?;
                let seated_at = seat_person(&context, tx, &new.name, None, &idempotency_key)?;
                set_up(tx)?;
                Ok(seated_at)
            })
        });
        created.await
    }
}
