//! Paging back through a chat room's lines.

use std::sync::Arc;

use wardroom_core::{Fault, Result};
use wardroom_room::{ChatEntry, MAX_CHAT_LINES_SHOWN, PublicState, Viewer};
use wardroom_schema::{
    Refusal, RoomId,
    room::{ChatLinePage, ChatLineQuery},
};
use wardroom_store::Store;

use super::{
    service::Rooms,
    stream::{misindexed, read_event},
};
use crate::paging::page_size;

const MAX_PAGE_SIZE: u32 = 100;

/// The lines that one viewer may read of a chat room, as of one commit.
pub struct ChatHistory {
    store: Store,
    public: Arc<PublicState>,
    viewer: Viewer,
}

impl Rooms {
    pub async fn chat_history(&self, room: RoomId, viewer: Viewer) -> Result<ChatHistory> {
        let public = self.actors.command(room, |room| Ok(room.public.clone())).await?;
        if !public.work.is_chat() {
            let why = "only a chat room pages its lines; a plan room's are among its events".into();
            return Err(Refusal::WrongRoomKind { why }.into());
        }
        Ok(ChatHistory { store: self.context.store().clone(), public, viewer })
    }
}

impl ChatHistory {
    /// Blocks while it reads the store. It reads no more than a page of public lines and a page of private ones, however
    /// long the room is.
    pub fn page(&self, query: ChatLineQuery) -> Result<ChatLinePage> {
        let PublicState { room, seq: last_seq, ref work, .. } = *self.public;
        let size = page_size(query.limit, MAX_CHAT_LINES_SHOWN as u32, MAX_PAGE_SIZE)? as usize;
        // A commit between the two reads must not show in just one of them.
        let before = query.before.unwrap_or(u32::MAX).min(last_seq + 1);
        let rooms = self.store.rooms();
        let mut entries = Vec::new();
        for seq in rooms.chat_line_seqs(room, before, size + 1)? {
            let entry = read_event(&self.store, room, seq)?.and_then(|logged| ChatEntry::public(work, &logged));
            entries.push(entry.ok_or_else(|| self.missing_line(seq))?);
        }
        if let Some(seat) = self.viewer.seat() {
            let private = rooms.vault_lines(room, seat, before, size + 1)?;
            entries.extend(private.into_iter().map(|(seq, notice)| ChatEntry::private(work, seat, seq, notice)));
        }
        entries.sort_by_key(ChatEntry::seq);
        let (older, page) = entries.split_at(entries.len().saturating_sub(size));
        let next = if older.is_empty() { None } else { page.first().map(ChatEntry::seq) };
        Ok(ChatLinePage { lines: page.iter().map(ChatEntry::rendered).collect(), next })
    }

    /// Why an indexed line was not in the log: the room was deleted meanwhile, or is damaged.
    fn missing_line(&self, seq: u32) -> Fault {
        match self.store.rooms().get(self.public.room) {
            Ok(Some(_)) => misindexed(self.public.room, seq, "chat_lines"),
            Ok(None) => Fault::not_found("room"),
            Err(fault) => fault,
        }
    }
}
