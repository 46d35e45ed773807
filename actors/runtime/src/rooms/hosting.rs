//! `RoomHosting`: what a room's opener may do with it without holding a seat. The functions that are not async read the
//! journal, and block while they do.

use std::sync::Arc;

use tokio::sync::oneshot;
use wardroom_core::{Fault, Result, search::RowKey, write::Write};
use wardroom_room::{
    Viewer, bots,
    membership::{self, FIRST_SEAT},
    results::ExportedFile,
    view::{has_seat, hosted_room_view},
};
use wardroom_schema::{
    EventId, Refusal, RoomId, SeatId,
    chain::Digest,
    room::{
        DeletedRoom, HostedLogQuery, HostedRoom, InLog, Invitation, ListedRoom, NewInvitation, NewLink, NewSeat,
        RoomAt, RoomLogPage, RoomLogQuery, RoomPage, RoomQuery, Seated, Sender,
    },
};

use super::{
    chat_history::ChatHistory,
    invites,
    seat_tokens::{issue_seat_token, seat_person, seated},
    service::Rooms,
};
use crate::{
    access::{Caller, IdempotencyKey},
    context::RuntimeContext,
    listing::Listing,
    paging::{page_size, person_filter},
};

#[derive(Clone)]
pub struct RoomHosting {
    pub(crate) context: RuntimeContext,
    pub(crate) rooms: Arc<Rooms>,
}

impl RoomHosting {
    /// Reads the index, and wakes no actor.
    pub fn list(&self, caller: &Caller, query: RoomQuery) -> Result<RoomPage> {
        let size = page_size(query.limit, 50, 500)?;
        let person = person_filter(caller)?;
        let RoomQuery { since, until, after, .. } = query;
        let after = after.map(|room| RowKey::of_stream(room.0));
        let list = |range: &_, limit| self.context.store().rooms().list(&query, person.as_ref(), range, limit);
        let page =
            Listing { q: query.q.as_ref(), since, until, after, size }
                .page(&self.context, caller, list, |_| Ok(true))?;
        Ok(RoomPage { rooms: page.rows, next: page.next, hits: page.hits, index_behind: page.index_behind })
    }

    fn authorize_opener(&self, caller: &Caller, room: RoomId) -> Result<ListedRoom> {
        let person = person_filter(caller)?;
        let listed = self.context.store().rooms().get(room)?;
        listed.filter(|room| person.is_none_or(|person| person == room.person)).ok_or(Fault::not_found("room"))
    }

    /// The room's current state.
    pub async fn read(&self, caller: &Caller, room: RoomId, seat: Option<SeatId>) -> Result<HostedRoom> {
        let listed = self.authorize_opener(caller, room)?;
        let viewer = viewer_for(caller, seat)?;
        self.rooms.refresh(room).await?;
        let read = self.rooms.actors.command(room, move |room| {
            if seat.is_some_and(|seat| !room.work().seats.contains_key(&seat)) {
                return Err(Fault::not_found("seat"));
            }
            Ok(hosted_room_view(listed, room, viewer, room.public.seq))
        });
        let mut hosted = read.await?;
        if let Some(chat) = &mut hosted.state.room.chat {
            chat.present = self.rooms.feeds.present(room);
        }
        Ok(hosted)
    }

    /// A chat room's lines, as a watcher reads them.
    pub async fn hosted_chat_history(&self, caller: &Caller, room: RoomId) -> Result<ChatHistory> {
        self.authorize_opener(caller, room)?;
        self.rooms.chat_history(room, Viewer::Watchers).await
    }

    /// The room's state at an earlier event. A seat that was not yet taken then is shown what a watcher saw.
    pub fn read_past(&self, caller: &Caller, room: RoomId, RoomAt { at, r#as }: RoomAt) -> Result<HostedRoom> {
        let listed = self.authorize_opener(caller, room)?;
        let viewer = viewer_for(caller, r#as)?;
        if at == Some(0) {
            return Err(Refusal::invalid("events are numbered from 1").into());
        }
        let state = self.rooms.actors.committed_state(room, at)?;
        // Only a seat that was not yet taken calls for the rest of the log.
        if let Some(seat) = r#as
            && !state.work().seats.contains_key(&seat)
            && !has_seat(&self.rooms.actors.history(room)?, seat)
        {
            return Err(Fault::not_found("seat"));
        }
        let head = self.context.store().streams().head(&room.to_string())?.ok_or(Fault::not_found("room"))?;
        Ok(hosted_room_view(listed, &state, viewer, head.version))
    }

    pub fn hosted_events(&self, caller: &Caller, room: RoomId, query: HostedLogQuery) -> Result<RoomLogPage> {
        self.authorize_opener(caller, room)?;
        self.rooms.events(
            room,
            viewer_for(caller, query.r#as)?,
            RoomLogQuery { after: query.after, limit: query.limit },
        )
    }

    pub fn hosted_picture(&self, caller: &Caller, room: RoomId, hash: Digest) -> Result<ExportedFile<Vec<u8>>> {
        self.authorize_opener(caller, room)?;
        self.rooms.picture(room, "picture", hash)
    }

    pub async fn hosted_file(&self, caller: &Caller, room: RoomId, result: EventId) -> Result<ExportedFile<Vec<u8>>> {
        self.authorize_opener(caller, room)?;
        self.rooms.download_result(room, result)
    }

    pub async fn add_seat(
        &self,
        caller: &Caller,
        room: RoomId,
        new: NewSeat,
        idempotency_key: IdempotencyKey,
        base: &str,
    ) -> Result<Seated> {
        self.authorize_opener(caller, room)?;
        if let Some((room, seat)) = idempotency_key.stored_answer()? {
            return Ok(seated(room, seat, &idempotency_key, base));
        }
        if let Some(reference) = &new.r#ref {
            membership::check_ref(reference)?;
        }
        let (context, key_for_actor) = (self.context.clone(), idempotency_key.clone());
        let taken = self.rooms.transact(room, move |tx| {
            tx.check_storage()?;
            let (_, seat) = seat_person(&context, tx, &new.name, None, &key_for_actor)?;
            if let Some(r#ref) = new.r#ref {
                membership::enrol(tx, seat, r#ref);
            }
            Ok(seat)
        });
        Ok(seated(room, taken.await?, &idempotency_key, base))
    }

    pub async fn remove_seat(&self, caller: &Caller, room: RoomId, seat: SeatId) -> Result<InLog> {
        self.authorize_opener(caller, room)?;
        self.rooms.remove(room, Sender::Host, seat).await
    }

    /// New links to join and to watch, which last until the room's links are next replaced.
    pub async fn hosted_invite(
        &self,
        caller: &Caller,
        room: RoomId,
        NewInvitation { rotate }: NewInvitation,
        idempotency_key: IdempotencyKey,
        base: &str,
    ) -> Result<Invitation> {
        self.authorize_opener(caller, room)?;
        if idempotency_key.stored_answer::<RoomId>()?.is_none() {
            let (context, idempotency_key) = (self.context.clone(), idempotency_key.clone());
            let issued = self.rooms.transact_revoking(room, move |tx| {
                if rotate {
                    membership::rotate_on_request(tx, Sender::Host)?;
                } else {
                    tx.check_storage()?;
                }
                tx.write(
                    invites::grants(room, &idempotency_key)
                        .map(|(grant, secret)| context.tokens().mint(grant, &secret).1),
                );
                tx.write(idempotency_key.save_answer(&room));
                Ok(())
            });
            issued.await?;
        }
        Ok(invites::invitation(&idempotency_key, base))
    }

    pub async fn relink(
        &self,
        caller: &Caller,
        (room, seat): (RoomId, SeatId),
        NewLink { keep_vault, as_me }: NewLink,
        idempotency_key: IdempotencyKey,
        base: &str,
    ) -> Result<Seated> {
        let opener = self.authorize_opener(caller, room)?.person;
        if as_me && caller.person()? != opener {
            return Err(Refusal::not_allowed("only whoever opened the room can take a seat `as_me`").into());
        }
        if as_me && seat != FIRST_SEAT {
            return Err(Refusal::invalid(format!("`as_me` goes only with the first seat, {FIRST_SEAT}")).into());
        }
        if keep_vault && !caller.is_operator() {
            return Err(Refusal::not_allowed("only the operator can pass a seat's vault on to a new link").into());
        }
        if idempotency_key.stored_answer::<(RoomId, SeatId)>()?.is_none() {
            let (context, idempotency_key) = (self.context.clone(), idempotency_key.clone());
            let credential = context.tokens().credential(caller);
            let relinked = self.rooms.transact_revoking(room, move |tx| {
                membership::revoke_person_token(tx, seat, keep_vault)?;
                if as_me && tx.work().ended.is_none() {
                    membership::claim_first_seat(tx, credential);
                }
                issue_seat_token(&context, tx, seat, &idempotency_key);
                Ok(())
            });
            relinked.await?;
        }
        Ok(seated(room, seat, &idempotency_key, base))
    }

    /// Deletes a room, after stopping its bots. The deletion bypasses the room's actor, so a damaged room can be
    /// deleted too. Whatever that actor decides meanwhile fails its version check.
    pub async fn delete(&self, caller: &Caller, room: RoomId) -> Result<DeletedRoom> {
        self.authorize_opener(caller, room)?;
        match self.rooms.transact(room, |tx| Ok(bots::stop_turns(tx, Sender::Host, None))).await {
            Ok(_) | Err(Fault::Damaged { .. }) => {}
            Err(fault) => return Err(fault),
        }
        let (context, rooms) = (self.context.clone(), self.rooms.clone());
        let delete = async move {
            context.journal().write(vec![Write::DeleteRoom { room }]).await?;
            rooms.forget_callback(room)();
            context.journal().retention().finish_deleting(room).await?;
            // A token whose row was in a later batch may have been read again meanwhile.
            rooms.forget_callback(room)();
            Ok(())
        };
        // This goes on even if the caller has gone.
        let (done, deleted) = oneshot::channel();
        self.context.arbiter().spawn(async move { drop(done.send(delete.await)) });
        deleted.await.unwrap_or(Err(Fault::Unavailable))?;
        Ok(DeletedRoom { id: room })
    }
}

fn viewer_for(caller: &Caller, seat: Option<SeatId>) -> Result<Viewer, Refusal> {
    match seat {
        None => Ok(Viewer::Watchers),
        Some(seat) if caller.is_operator() => Ok(Viewer::Seat(seat)),
        Some(_) => Err(Refusal::not_allowed("only the operator can look as a seat; leave `as` out")),
    }
}
