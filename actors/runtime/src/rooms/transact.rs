//! Running a rule in a room's actor.

use std::ops::ControlFlow;

use serde::{Serialize, de::DeserializeOwned};
use wardroom_core::{Draft, Result};
use wardroom_room::{
    Room, RoomTransaction, bots,
    lifecycle::{advance, log_downtime, unlogged_downtime},
    membership::drop_claim,
};
use wardroom_schema::{Person, Refusal, RoomId, SeatId};

use super::{service::Rooms, stream::find_event};
use crate::{access::IdempotencyKey, context::RuntimeContext, feed::Feeds};

impl Rooms {
    /// Like `transact`, for a rule that signs with the seat's key. An outside seat is refused.
    pub(super) async fn transact_as<T: Send + 'static>(
        &self,
        room: RoomId,
        seat: SeatId,
        rule: impl FnOnce(&mut RoomTransaction) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        self.transact(room, move |tx| check_host_signs(tx, seat).and_then(|()| rule(tx))).await
    }

    /// Like `transact_as`, for a rule that adds something new. The answer is stored under the request's idempotency key.
    pub(super) async fn transact_idempotent<T: Serialize + DeserializeOwned + Send + 'static>(
        &self,
        room: RoomId,
        seat: SeatId,
        idempotency_key: IdempotencyKey,
        rule: impl FnOnce(&mut RoomTransaction) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        match idempotency_key.stored_answer()? {
            Some(answer) => Ok(answer),
            None => {
                self.transact_as(room, seat, move |tx| {
                    tx.check_storage()?;
                    rule(tx).inspect(|answer| tx.write(idempotency_key.save_answer(answer)))
                })
                .await
            }
        }
    }

    /// Runs a rule in the room's actor, and then whatever the room does next by itself, all in one commit.
    pub(super) async fn transact<T: Send + 'static>(
        &self,
        room: RoomId,
        rule: impl FnOnce(&mut RoomTransaction) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        self.transact_reading(room, move |tx| Ok(rule(tx)?)).await
    }

    /// Like `transact`, for a rule that looks events up in the store, and so may fail as well as refuse.
    pub(super) async fn transact_reading<T: Send + 'static>(
        &self,
        room: RoomId,
        mut rule: impl FnOnce(&mut RoomTransaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        loop {
            let context = self.context.clone();
            // Catching up takes a commit of its own, since the rule may refuse.
            let ran = self.actors.command(room, move |room| match catch_up(room, &context)? {
                true => Ok(ControlFlow::Continue(rule)),
                false => run_and_advance(room, &context, rule).map(ControlFlow::Break),
            });
            match ran.await? {
                ControlFlow::Continue(unused) => rule = unused,
                ControlFlow::Break(answer) => return Ok(answer),
            }
        }
    }

    /// Brings a room's timers and its opener's claim up to date, for a caller that does not go through `transact`.
    pub(super) async fn refresh(&self, room: RoomId) -> Result<()> {
        let context = self.context.clone();
        self.actors.command(room, move |room| catch_up(room, &context).map(drop)).await
    }

    /// Like `transact`, for a rule that may revoke tokens. An ended room logs no event, so no `RoomUpdate` reports the
    /// revocation, and the tokens are rechecked here.
    pub(super) async fn transact_revoking<T: Send + 'static>(
        &self,
        room: RoomId,
        rule: impl FnOnce(&mut RoomTransaction) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        let (context, feeds) = (self.context.clone(), self.feeds.clone());
        let committed = self.transact(room, move |tx| {
            let answer = rule(tx)?;
            Ok((answer, tx.work().ended.map(|_| RecheckTokensOnDrop { context, feeds, room })))
        });
        Ok(committed.await?.0)
    }
}

/// Refuses an outside seat, whose key the host does not hold.
pub(super) fn check_host_signs(tx: &RoomTransaction, seat: SeatId) -> Result<(), Refusal> {
    if tx.work().is_outside(seat) { Err(Refusal::SignsForItself) } else { Ok(()) }
}

/// Rechecks a room's tokens when dropped. It is returned in a command's answer, so that the recheck follows the commit
/// even if the caller has gone.
struct RecheckTokensOnDrop {
    context: RuntimeContext,
    feeds: Feeds,
    room: RoomId,
}

impl Drop for RecheckTokensOnDrop {
    fn drop(&mut self) {
        self.context.tokens().evict_room(self.room);
        self.feeds.recheck_tokens(self.room);
    }
}

/// Logs any downtime or lapsed claim since the room's last event. Returns whether it logged anything.
fn catch_up(room: &mut Draft<Room>, context: &RuntimeContext) -> Result<bool> {
    Ok(record_downtime(room, context)? | drop_lapsed_claim(room, context)?)
}

/// Makes the opener's seat a guest's if the credential behind its claim has expired or been revoked. Returns whether it
/// did.
fn drop_lapsed_claim(room: &mut Draft<Room>, context: &RuntimeContext) -> Result<bool> {
    let seat = match &room.work().claim {
        Some(claim)
            if room.work().ended.is_none() && !context.tokens().has_access(&claim.credential, &context.policy())? =>
        {
            claim.seat
        }
        _ => return Ok(false),
    };
    run_and_advance(room, context, |tx| Ok(drop_claim(tx, seat)))?;
    Ok(true)
}

/// Logs the downtime since the room's last event, and returns whether it did. Call it before emitting any other event.
fn record_downtime(room: &mut Draft<Room>, context: &RuntimeContext) -> Result<bool> {
    let Some(millis) = unlogged_downtime(room, context.world()) else { return Ok(false) };
    run_and_advance(room, context, |tx| Ok(log_downtime(tx, millis)))?;
    Ok(true)
}

pub(super) fn run_and_advance<T>(
    room: &mut Draft<Room>,
    context: &RuntimeContext,
    rule: impl FnOnce(&mut RoomTransaction) -> Result<T>,
) -> Result<T> {
    let id = room.public.room;
    let find_committed = |event| Ok(find_event(context.store(), id, event)?.map(|logged| logged.event));
    let check_storage = |opener: &Person| context.check_storage(opener);
    let mut tx = RoomTransaction::new(room, context.world(), context.policy(), &find_committed)
        .with_storage_check(&check_storage);
    let answer = rule(&mut tx)?;
    let opener_token = bots::needs_opener_token(tx.work()).then(|| context.tokens().live_token(&tx.opener));
    advance(&mut tx, opener_token.as_ref());
    Ok(answer)
}
