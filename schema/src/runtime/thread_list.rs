//! The listing of a person's conversations.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{BotId, Text, ThreadId, Timestamp, as_string};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct ThreadListQuery {
    pub bot: Option<BotId>,
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    pub after: Option<ThreadCursor>,
    pub limit: Option<u32>,
}

/// Conversations, the one with the latest activity first.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ThreadPage {
    pub threads: Vec<ListedThread>,
    pub next: Option<ThreadCursor>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ListedThread {
    pub id: ThreadId,
    pub bot: BotId,
    /// The AG-UI `threadId` that opens it, if it has one.
    #[schema(required)]
    pub name: Option<Text>,
    /// The start of its first message, on one line. It is empty if that had no words.
    pub title: Text,
    pub updated_at: Timestamp,
    /// Whether any work in it has yet to end.
    pub live: bool,
}

/// A place in the listing. It holds the time, since its thread may have moved when the next page is read.
#[derive(Clone, Copy)]
pub struct ThreadCursor {
    pub updated_at: Timestamp,
    pub id: ThreadId,
}

impl fmt::Display for ThreadCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.id, self.updated_at.0)
    }
}

impl FromStr for ThreadCursor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = |(id, millis): (&str, &str)| {
            Some(Self { id: id.parse().ok()?, updated_at: Timestamp(millis.parse().ok()?) })
        };
        text.split_once('.').and_then(read).ok_or("give the `next` of the page before")
    }
}
as_string!(ThreadCursor);
