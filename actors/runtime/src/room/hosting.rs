//! What a room's opener may do with it without holding a seat. The functions that are not async read the journal, and
//! block while they do.

use tokio::sync::oneshot;
use wardroom_core::{Fault, Result, write::Write};
use wardroom_schema::{
    EventId, Refusal, RoomId, SeatId,
    chain::Digest,
    room::{
        Act, Audience, DeletedRoom, HostedLogQuery, HostedRoom, InLog, Invitation, ListedRoom, Made, NewInvitation,
        NewLink, NewSeat, RoomAt, RoomLogPage, RoomLogQuery, RoomPage, RoomQuery, Seated, Sender,
    },
};
use wardroom_store::Append;

use super::{
    Room, Rooms, Viewer, arrive, bots,
    claim::{self, FIRST_SEAT},
    depart,
    export::{File, stem},
    invites,
    replay::{has_seat, result_file, state_for},
    service::{issue_seat, seat_someone, seated},
    text::check_words,
};
use crate::{
    access::{Caller, Once},
    runtime::{confined, page_size},
};

/// A picture is read from the journal, outside the room's actor.
enum Download {
    Text(File),
    Picture { stem: String, hash: Digest },
}

impl Rooms {
    /// Reads the index, and wakes no actor.
    pub fn list(&self, caller: &Caller, query: RoomQuery) -> Result<RoomPage> {
        let size = page_size(query.limit, 50, 500)?;
        let mut rooms = self.runtime.store().rooms(&query, confined(caller)?.as_ref(), size + 1)?;
        let more = rooms.len() > size as usize;
        rooms.truncate(size as usize);
        Ok(RoomPage { next: if more { rooms.last().map(|last| last.id) } else { None }, rooms })
    }

    fn hosted(&self, caller: &Caller, room: RoomId) -> Result<ListedRoom> {
        let person = confined(caller)?;
        let listed = self.runtime.store().room(room)?;
        listed.filter(|room| person.is_none_or(|person| person == room.person)).ok_or(Fault::not_found("room"))
    }

    /// The room's current state.
    pub async fn read(&self, caller: &Caller, room: RoomId, seat: Option<SeatId>) -> Result<HostedRoom> {
        let listed = self.hosted(caller, room)?;
        let viewer = viewer(caller, seat)?;
        self.refresh(room).await?;
        let read = self.rooms.command(room, move |room| {
            if seat.is_some_and(|seat| !room.table().seats.contains_key(&seat)) {
                return Err(Fault::not_found("seat"));
            }
            Ok(shown(listed, room, viewer, room.scene.seq))
        });
        read.await
    }

    /// The room's state at an earlier event. A seat that was not yet taken then is shown what a watcher saw.
    pub fn read_past(&self, caller: &Caller, room: RoomId, RoomAt { at, r#as }: RoomAt) -> Result<HostedRoom> {
        let listed = self.hosted(caller, room)?;
        let viewer = viewer(caller, r#as)?;
        if at == Some(0) {
            return Err(Refusal::invalid("events are numbered from 1").into());
        }
        let history = self.rooms.history(room)?;
        if r#as.is_some_and(|seat| !has_seat(&history, seat)) {
            return Err(Fault::not_found("seat"));
        }
        Ok(shown(listed, &history.fold(at)?, viewer, history.head.version))
    }

    pub fn hosted_events(&self, caller: &Caller, room: RoomId, query: HostedLogQuery) -> Result<RoomLogPage> {
        self.hosted(caller, room)?;
        self.events(room, viewer(caller, query.r#as)?, RoomLogQuery { after: query.after, limit: query.limit })
    }

    /// A result as a file. Results are public, so every viewer gets the same file.
    pub async fn file(&self, room: RoomId, result: EventId) -> Result<File<Vec<u8>>> {
        let found = self.rooms.command(room, move |room| {
            let filed = room.table().results.iter().find(|filing| filing.filed.id == result);
            let picture = filed.map(|filing| &filing.filed.document).and_then(|document| match &document.made {
                Made::Image(image) => Some((stem(document), image.hash?)),
                _ => None,
            });
            Ok(match picture {
                Some((stem, hash)) => Download::Picture { stem, hash },
                None => Download::Text(result_file(room, result)?),
            })
        });
        match found.await? {
            Download::Text(File { name, media_type, body }) => Ok(File { name, media_type, body: body.into() }),
            Download::Picture { stem, hash } => self.picture(room, &stem, hash),
        }
    }

    pub fn picture(&self, room: RoomId, stem: &str, hash: Digest) -> Result<File<Vec<u8>>> {
        let (media_type, body) = self.runtime.store().medium(room, hash)?.ok_or(Fault::not_found("picture"))?;
        Ok(File {
            name: format!("{stem}.{}", media_type.trim_start_matches("image/")),
            media_type: media_type.into(),
            body,
        })
    }

    pub fn hosted_picture(&self, caller: &Caller, room: RoomId, hash: Digest) -> Result<File<Vec<u8>>> {
        self.hosted(caller, room)?;
        self.picture(room, "picture", hash)
    }

    pub async fn hosted_file(&self, caller: &Caller, room: RoomId, result: EventId) -> Result<File<Vec<u8>>> {
        self.hosted(caller, room)?;
        self.file(room, result).await
    }

    pub async fn seat(&self, caller: &Caller, room: RoomId, new: NewSeat, once: Once, base: &str) -> Result<Seated> {
        self.hosted(caller, room)?;
        if let Some((room, seat)) = once.kept()? {
            return Ok(seated(room, seat, &once, base));
        }
        if let Some(reference) = &new.r#ref {
            check_words("a ref", reference, arrive::LONGEST_REF)?;
        }
        let (runtime, held) = (self.runtime.clone(), once.clone());
        let taken = self.act(room, move |clerk| {
            let (_, seat) = seat_someone(&runtime, clerk, &new.name, None, &held)?;
            if let Some(r#ref) = new.r#ref {
                clerk.sign(clerk.stamp(), Sender::Host, Audience::Host, None, Act::Enrol { seat, r#ref });
            }
            Ok(seat)
        });
        Ok(seated(room, taken.await?, &once, base))
    }

    pub async fn unseat(&self, caller: &Caller, room: RoomId, seat: SeatId) -> Result<InLog> {
        self.hosted(caller, room)?;
        self.remove(room, Sender::Host, seat).await
    }

    /// New links to join and to watch, which last until the room's links are next replaced.
    pub async fn hosted_invite(
        &self,
        caller: &Caller,
        room: RoomId,
        NewInvitation { rotate }: NewInvitation,
        once: Once,
        base: &str,
    ) -> Result<Invitation> {
        self.hosted(caller, room)?;
        if once.kept::<RoomId>()?.is_none() {
            let (runtime, once) = (self.runtime.clone(), once.clone());
            let issued = self.act_revoking(room, move |clerk| {
                if rotate {
                    invites::rotate(clerk, Sender::Host);
                }
                clerk
                    .write(invites::grants(room, &once).map(|(grant, secret)| runtime.tokens().mint(grant, &secret).1));
                clerk.write(once.keep(&room));
                Ok(())
            });
            issued.await?;
        }
        Ok(invites::invitation(&once, base))
    }

    pub async fn relink(
        &self,
        caller: &Caller,
        (room, seat): (RoomId, SeatId),
        NewLink { keep_vault, as_me }: NewLink,
        once: Once,
        base: &str,
    ) -> Result<Seated> {
        let opener = self.hosted(caller, room)?.person;
        if as_me && caller.person()? != opener {
            return Err(Refusal::not_allowed("only whoever opened the room can take a seat `as_me`").into());
        }
        if as_me && seat != FIRST_SEAT {
            return Err(Refusal::invalid(format!("`as_me` goes only with the first seat, {FIRST_SEAT}")).into());
        }
        if keep_vault && !caller.is_operator() {
            return Err(Refusal::not_allowed("only the operator can pass a seat's vault on to a new link").into());
        }
        if once.kept::<(RoomId, SeatId)>()?.is_none() {
            let (runtime, once) = (self.runtime.clone(), once.clone());
            let credential = runtime.tokens().credential(caller);
            let relinked = self.act_revoking(room, move |clerk| {
                depart::unlink(clerk, seat, keep_vault)?;
                if as_me && clerk.table().ended.is_none() {
                    claim::take(clerk, credential);
                }
                issue_seat(&runtime, clerk, seat, &once);
                Ok(())
            });
            relinked.await?;
        }
        Ok(seated(room, seat, &once, base))
    }

    /// Deletes a room, after stopping its bots. The deletion bypasses the room's actor, so a damaged room can be
    /// deleted too. Whatever that actor decides meanwhile fails its version check.
    pub async fn delete(&self, caller: &Caller, room: RoomId) -> Result<DeletedRoom> {
        self.hosted(caller, room)?;
        match self.act(room, |clerk| Ok(bots::hush(clerk, Sender::Host, None))).await {
            Ok(_) | Err(Fault::Damaged { .. }) => {}
            Err(fault) => return Err(fault),
        }
        let forget = self.forgetting(room);
        let (done, deleted) = oneshot::channel();
        let append = Append { extension: None, writes: vec![Write::DeleteRoom { room }] };
        // This callback runs even if the caller has gone.
        self.runtime.journal().submit(append, move |committed| {
            if committed.is_ok() {
                forget();
            }
            done.send(committed).ok();
        });
        deleted.await.unwrap_or(Err(Fault::Unavailable))?;
        Ok(DeletedRoom { id: room })
    }
}

fn viewer(caller: &Caller, seat: Option<SeatId>) -> Result<Viewer, Refusal> {
    match seat {
        None => Ok(Viewer::Watchers),
        Some(seat) if caller.is_operator() => Ok(Viewer::Seat(seat)),
        Some(_) => Err(Refusal::not_allowed("only the operator can look as a seat; leave `as` out")),
    }
}

fn shown(ListedRoom { id, r#ref, person, .. }: ListedRoom, room: &Room, viewer: Viewer, last_seq: u32) -> HostedRoom {
    let seat_refs = room.seat_refs.keys().map(|seat| room.seat_ref(*seat)).collect();
    let seq = room.scene.seq;
    let state = state_for(room, viewer);
    HostedRoom { id, r#ref, person, seq, last_seq, r#as: viewer.seat(), seat_refs, state }
}
