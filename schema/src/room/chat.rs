//! Chat rooms: their lines, and pages of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{EventId, SeatId, Text, Timestamp, words};

words! {
    /// A `plan` room takes a goal to a signed plan. A `chat` room is a conversation.
    #[derive(Default)]
    pub enum RoomKind {
        #[default]
        Plan,
        Chat,
    }
}

impl RoomKind {
    pub fn is_plan(&self) -> bool {
        *self == Self::Plan
    }
}

/// The conversation of a chat room.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct ChatView {
    pub title: Text,
    /// The last 50 lines that this viewer may read, newest last. The first one's `seq` is the `before` for older ones.
    pub lines: Vec<Arc<ChatLine>>,
    /// The seats that have a feed open, or closed their last a few seconds ago.
    pub present: Vec<SeatId>,
    /// The bots that are at work on a reply.
    pub writing: Vec<SeatId>,
    /// How many more people can join.
    pub open_seats: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ChatLine {
    /// The line's place in the log, which identifies it and gives its order.
    pub seq: u32,
    /// The line's event. Null for a private line.
    pub event: Option<EventId>,
    pub at: Timestamp,
    pub kind: ChatLineKind,
    /// Only this viewer can read it.
    pub private: bool,
    /// Who said it, or whom the notice is about. Null for a notice about the room.
    pub seat: Option<SeatId>,
    /// That seat's name.
    pub name: Option<Text>,
    /// As it was written.
    pub text: Text,
    /// A message's Markdown, as HTML that is safe to put in a page. Null for a notice, whose text is plain.
    pub html: Option<Text>,
}

words! {
    /// A `message` is what someone said. A `notice` tells what happened, such as a join.
    pub enum ChatLineKind { Message, Notice }
}

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct ChatLineQuery {
    /// Only lines before this `seq`. Without it, the latest.
    pub before: Option<u32>,
    /// 50 by default, and at most 100.
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ChatLinePage {
    /// Newest last.
    pub lines: Vec<Arc<ChatLine>>,
    /// The `before` of the next, older page, or null at the start of the room.
    pub next: Option<u32>,
}
