//! The words that a tree's bots are writing, as one viewer's text messages. The tree's state has the finished text.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use serde_json::json;

use super::frames::{self, FrameBuffer};
use crate::partial_replies::{PartialReply, ReplyCursor};

#[derive(Default)]
pub(super) struct TreeWords {
    /// The messages that have been started and not ended, by their assignments' numbers.
    open: BTreeMap<u32, ReplyCursor>,
}

fn message_id(reply: &PartialReply) -> String {
    frames::message_id(reply.assignment.root, reply.passage)
}

impl TreeWords {
    /// The next frames that bring the viewer towards `replies`, which are all that it may read now.
    pub fn next_frames(&mut self, replies: Vec<Arc<PartialReply>>) -> Option<Bytes> {
        let mut output = FrameBuffer::default();
        if self.open.values().any(|cursor| cursor.reply.is_withdrawn()) {
            // Only a snapshot takes words back. It takes the other messages too, so those start again.
            for cursor in std::mem::take(&mut self.open).into_values() {
                output.push_text_end(&message_id(&cursor.reply));
            }
            output.push(json!({"type": "MESSAGES_SNAPSHOT", "messages": []}));
        }
        self.open.retain(|_, cursor| {
            let (id, piece) = (message_id(&cursor.reply), cursor.next_piece());
            let is_current = replies.iter().any(|reply| Arc::ptr_eq(reply, &cursor.reply));
            let has_ended = piece.is_none() && !is_current && !cursor.reply.is_withdrawn();
            match piece {
                Some(piece) => output.push_text_content(&id, &piece),
                None if has_ended => output.push_text_end(&id),
                None => {}
            }
            !has_ended
        });
        for reply in replies {
            if self.open.contains_key(&reply.assignment.n) {
                continue;
            }
            let mut cursor = ReplyCursor::new(reply);
            if let Some(piece) = cursor.next_piece() {
                let PartialReply { assignment, bot, .. } = &*cursor.reply;
                let id = message_id(&cursor.reply);
                let metadata = json!({"assignment_id": assignment});
                output.push(json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant", "name": bot, "metadata": metadata}));
                output.push_text_content(&id, &piece);
                self.open.insert(assignment.n, cursor);
            }
        }
        output.take().map(|frames| frames.text.into())
    }
}
