//! Service methods for a room's devices.
//!
//! One opener's rooms share resources, so holds are taken under a single lock, against the journal's committed state.

use std::collections::BTreeMap;

use wardroom_core::Result;
use wardroom_room::devices;
use wardroom_schema::{
    DeviceId, RoomId, SeatId, Text,
    room::{ApproveDevice, DeviceToken, MintDevice, Minted, PostReading, ReadingTaken},
    token::Grant,
};

use super::service::Rooms;
use crate::access::IdempotencyKey;

const TOKEN_PURPOSE: &str = "device";

impl Rooms {
    pub async fn mint(
        &self,
        room: RoomId,
        owner: SeatId,
        form: MintDevice,
        idempotency_key: IdempotencyKey,
    ) -> Result<Minted> {
        self.transact_idempotent(room, owner, idempotency_key, move |tx| devices::mint(tx, owner, form)).await
    }

    pub async fn approve(
        &self,
        (room_id, owner): (RoomId, SeatId),
        id: DeviceId,
        ApproveDevice { manifest }: ApproveDevice,
        idempotency_key: IdempotencyKey,
    ) -> Result<DeviceToken> {
        let context = self.context.clone();
        let token = idempotency_key.derive_token(TOKEN_PURPOSE);
        let secret = token.clone();
        let approved = self.transact_idempotent(room_id, owner, idempotency_key, move |tx| {
            let seat = devices::approve(tx, owner, id, &manifest)?;
            let (_, grant) = context.tokens().mint(Grant::Device { room_id, seat }, &secret);
            tx.write([grant]);
            Ok(seat)
        });
        Ok(DeviceToken { seat: approved.await?, token })
    }

    pub async fn report_reading(
        &self,
        room: RoomId,
        seat: SeatId,
        id: DeviceId,
        reading: PostReading,
    ) -> Result<ReadingTaken> {
        self.transact_reading(room, move |tx| {
            tx.check_storage()?;
            devices::record_reading(tx, seat, id, reading)
        })
        .await
    }

    /// Runs the room's due work, then takes the holds that the room is waiting for.
    pub(super) async fn wake(&self, room: RoomId) -> Result<()> {
        let (opener, resources) =
            self.transact(room, |tx| Ok((tx.opener.clone(), devices::resources_to_book(tx)))).await?;
        if resources.is_empty() {
            return Ok(());
        }
        let _booking_guard = self.booking_lock.lock().await;
        let store = self.context.store();
        let now = self.context.world().now();
        let read = |name: Option<Text>| {
            let booked =
                name.as_ref().map(|name| store.rooms().booked_windows(&opener, name, room, now)).transpose()?;
            Ok((name, booked.unwrap_or_default()))
        };
        let elsewhere: BTreeMap<_, _> = resources.into_iter().map(read).collect::<Result<_>>()?;
        let booked = self.transact(room, move |tx| {
            devices::book_pending(tx, &elsewhere);
            Ok(())
        });
        booked.await
    }
}
