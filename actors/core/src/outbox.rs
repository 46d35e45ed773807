//! What one stream owes another. A message is a row of the outbox, committed with its cause.

use serde::{Deserialize, Serialize};
use wardroom_schema::{
    AssignmentId, BotId, Person, Refusal, RoomId, RootId, Text, Timestamp, WaitId,
    runtime::{Assignee, Attempt, Fork, MessageExtras, Metadata, Mode, Origin, Requester, Usage},
};

use crate::{policy::Policy, text, thread, write::Write};

/// A request that begins a tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewRoot {
    pub origin: Origin,
    pub requester: Requester,
    pub assignee: Assignee,
    pub brief: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    /// Read whole, if the root is to pass through the outbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extras: Option<Box<MessageExtras>>,
    pub mode: Mode,
    pub done_when: Option<Text>,
    pub goal_run_id: Option<Text>,
    pub room_id: Option<RoomId>,
    pub retry_of: Option<Attempt>,
    /// The workspace to use instead of the bot's own folder.
    pub workspace: Option<Text>,
    /// For a fork, or a retry of one: where it starts, and the model that it names.
    #[serde(skip)]
    pub fork: Option<Box<Fork>>,
    #[serde(skip)]
    pub model: Option<Text>,
    /// Set if a held tree queued this root, which then begins held too: the time of that tree's backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Timestamp>,
}

impl NewRoot {
    pub fn new(origin: Origin, requester: Requester, assignee: Assignee, brief: Text) -> Self {
        Self {
            origin,
            requester,
            assignee,
            brief,
            metadata: None,
            extras: None,
            mode: Mode::Work,
            done_when: None,
            goal_run_id: None,
            room_id: None,
            retry_of: None,
            workspace: None,
            fork: None,
            model: None,
            held: None,
        }
    }

    /// The root under which an external runtime's job is handed out.
    pub fn job(origin: Origin, name: Text, brief: Text) -> Self {
        let assignee = thread::standing(&BotId::from(&*name), &origin);
        Self::new(origin, Requester::ExternalRuntime { name }, assignee, brief)
    }

    pub fn check(&self, policy: &Policy) -> Result<(), Refusal> {
        policy.check_route(&self.origin, &self.requester, &self.assignee.bot)?;
        self.metadata.iter().try_for_each(Metadata::check).map_err(Refusal::invalid)?;
        if self.extras.as_ref().is_some_and(|extras| !extras.attachments.is_empty()) {
            return text::check_size("a message", &self.brief, text::MAX_MESSAGE_BYTES);
        }
        text::check_message(&self.brief)
    }
}

/// The body of an outbox row.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum OutboxMessage {
    Root {
        id: RootId,
        root: Box<NewRoot>,
    },
    Signal {
        wait_id: WaitId,
        data: Option<Text>,
    },
    /// Tells a room to read the current state of a member's assignment.
    Standing {
        room: RoomId,
        id: AssignmentId,
    },
    /// Tells a room to count what a bot used on its behalf.
    Usage {
        room: RoomId,
        bot: BotId,
        usage: Usage,
    },
    /// A room's Stop, which spares the teammates that have started.
    Stop {
        id: AssignmentId,
    },
    /// A room's opener has answered a member's question.
    Answer {
        id: AssignmentId,
        by: Person,
        text: Text,
    },
}

impl OutboxMessage {
    /// The id of the stream that takes the message.
    pub fn receiver(&self) -> String {
        match self {
            Self::Root { id, .. } => id.to_string(),
            Self::Signal { wait_id, .. } => wait_id.root.to_string(),
            Self::Stop { id } | Self::Answer { id, .. } => id.root.to_string(),
            Self::Standing { room, .. } | Self::Usage { room, .. } => room.to_string(),
        }
    }

    /// A receiver takes its messages in the order in which these writes are committed.
    pub fn to_write(&self) -> Write {
        let body = serde_json::to_string(self).expect("what is owed is plain data");
        Write::EnqueueOutbox { receiver: self.receiver(), body }
    }
}
