//! Builds `chat`, a chat room's conversation as one viewer sees it.

use std::sync::Arc;

use wardroom_schema::room::{ChatLine, ChatView};

use super::viewer_state::ViewerState;
use crate::state::chat::MAX_CHAT_LINES_SHOWN;

impl ViewerState {
    /// `None` in a plan room. Nobody is `present`, since only the feeds know who is.
    pub(super) fn chat(&self) -> Option<ChatView> {
        let work = &self.public.work;
        work.is_chat().then(|| ChatView {
            title: work.charter.goal.clone(),
            lines: self.chat_lines(),
            present: Vec::new(),
            writing: work.bots.writing(),
            open_seats: if work.ended.is_some() { 0 } else { work.open_seats() },
        })
    }

    /// The latest of the public lines and the viewer's own private ones, oldest first.
    pub fn chat_lines(&self) -> Vec<Arc<ChatLine>> {
        let private = self.vault.iter().flat_map(|vault| &vault.chat_lines);
        let mut entries: Vec<_> = self.public.chat_lines.iter().chain(private).collect();
        entries.sort_by_key(|entry| entry.seq());
        entries[entries.len().saturating_sub(MAX_CHAT_LINES_SHOWN)..].iter().map(|entry| entry.rendered()).collect()
    }

    /// Whether a new public line changes this viewer's lines just as it changes a watcher's. Private lines make a
    /// viewer's list start to slide sooner.
    pub fn slides_like_a_watcher(&self) -> bool {
        self.public.chat_lines.len() == MAX_CHAT_LINES_SHOWN
            || self.vault.as_ref().is_none_or(|vault| vault.chat_lines.is_empty())
    }
}
