//! The entries of a thread's history, and the changes to them that steps carry.

use serde::{Deserialize, Serialize};
use wardroom_schema::AssignmentId;

use super::{attachments::AttachedImage, omissions::HistoryPart};
use crate::providers::ModelStep;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HistoryEntry {
    Prompt(PromptEntry),
    /// A steering line, or the engine's own request for more of an answer.
    Line(String),
    Step(ModelStep),
}

impl HistoryEntry {
    pub fn as_prompt(&self) -> Option<&PromptEntry> {
        if let Self::Prompt(prompt) = self { Some(prompt) } else { None }
    }

    pub fn as_line(&self) -> Option<&str> {
        if let Self::Line(line) = self { Some(line) } else { None }
    }
}

/// A change to the entry with this number.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HistoryChange {
    Put(u64, HistoryEntry),
    Remove(u64),
    /// A prompt's assignment has ended. If it did not finish, the note says so.
    Close(u64, Option<String>),
    /// The provider no longer takes back what it attached to this entry or an earlier one.
    Detach(u64),
    /// The server and model that are named refuse any request with this part of an entry.
    Withhold(HistoryPart, String),
}

/// A turn's envelope.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "StoredPrompt")]
pub struct PromptEntry {
    pub text: String,
    /// The prompt's assignment, until that is known to have ended.
    pub open: Option<AssignmentId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<AttachedImage>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum StoredPrompt {
    Format1(String),
    Current {
        text: String,
        open: Option<AssignmentId>,
        #[serde(default)]
        images: Vec<AttachedImage>,
    },
}

impl From<StoredPrompt> for PromptEntry {
    fn from(stored: StoredPrompt) -> Self {
        match stored {
            StoredPrompt::Format1(text) => Self { text, open: None, images: Vec::new() },
            StoredPrompt::Current { text, open, images } => Self { text, open, images },
        }
    }
}
