//! What a room's viewers read: its feed, its log and its files.

use wardroom_core::{Fault, Log, Result, decode};
use wardroom_room::{
    Room, Viewer,
    results::ExportedFile,
    view::{self, ResultDownload},
};
use wardroom_schema::{
    EventId, Refusal, RoomId,
    chain::{Digest, Link},
    room::{RoomLogEntry, RoomLogPage, RoomLogQuery, RoomServices},
};

use super::{service::Rooms, stream::find_event};
use crate::{access::Caller, feed::FeedConnection};

const DEFAULT_PAGE_SIZE: u32 = 200;
const MAX_PAGE_SIZE: u32 = 1000;

impl Rooms {
    pub async fn services(&self, room: RoomId, viewer: Viewer) -> Result<RoomServices> {
        self.transact(room, move |tx| Ok(view::services_for(tx, viewer))).await
    }

    /// Reads the journal, and wakes no actor.
    pub fn events(&self, room: RoomId, viewer: Viewer, query: RoomLogQuery) -> Result<RoomLogPage> {
        let size = query.limit.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
        if size == 0 {
            return Err(Refusal::invalid(format!("limit is from 1 to {MAX_PAGE_SIZE}")).into());
        }
        let stream = room.to_string();
        let mut links =
            self.context.store().streams().checked_links(Log::Rooms, &stream, query.after.unwrap_or(0), size + 1)?;
        let more = links.len() > size as usize;
        links.truncate(size as usize);
        let entry = |link: &Link| {
            // The parser's own message could quote an event that this viewer may not read.
            let damaged =
                |_| Fault::Damaged { stream: stream.clone(), why: format!("event {} cannot be read", link.seq) };
            let event = Some(decode::<Room>(room, link).map_err(damaged)?.event)
                .filter(|event| viewer.may_read(&event.statement));
            Ok(RoomLogEntry { seq: link.seq, at: link.at, digest: Digest::of(&link.json), event })
        };
        Ok(RoomLogPage {
            events: links.iter().map(entry).collect::<Result<_>>()?,
            next: if more { links.last().map(|link| link.seq) } else { None },
            hash: links.last().map(|link| link.hash),
        })
    }

    pub async fn follow(&self, room: RoomId, viewer: Viewer) -> Result<FeedConnection> {
        self.feeds.connect(&self.actors, room, viewer).await
    }

    /// Follows the room that a seat's or watcher's token names, until that token is revoked.
    pub async fn follow_as(&self, caller: &Caller) -> Result<(RoomId, FeedConnection)> {
        let (token, (room, viewer)) =
            caller.token_id().zip(caller.grant().and_then(Viewer::from_grant)).ok_or(Fault::Bug)?;
        // Watchers share one feed, so that a crowd of them costs the room no commands.
        if viewer.seat().is_some() {
            self.refresh(room).await?;
        }
        Ok((room, self.follow(room, viewer).await?.bound_to_token(token, self.context.store().clone())?))
    }

    /// A result as a file. Results are public, so every viewer gets the same file.
    pub fn download_result(&self, room: RoomId, result: EventId) -> Result<ExportedFile<Vec<u8>>> {
        let logged = find_event(self.context.store(), room, result)?.ok_or(Fault::not_found("result"))?;
        match view::result_download(&logged)? {
            ResultDownload::Text(ExportedFile { name, media_type, body }) => {
                Ok(ExportedFile { name, media_type, body: body.into() })
            }
            ResultDownload::Picture { stem, hash } => self.picture(room, &stem, hash),
        }
    }

    pub fn picture(&self, room: RoomId, stem: &str, hash: Digest) -> Result<ExportedFile<Vec<u8>>> {
        let (media_type, body) = self.context.store().rooms().media(room, hash)?.ok_or(Fault::not_found("picture"))?;
        Ok(ExportedFile {
            name: format!("{stem}.{}", media_type.trim_start_matches("image/")),
            media_type: media_type.into(),
            body,
        })
    }
}
