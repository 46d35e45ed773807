//! What a model is sent, in no provider's shape. A `ModelStep` is also an entry of its thread's history.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_schema::{AssignmentId, Text};

use super::adjustment::Adjustment;

/// A request, but for its conversation.
pub struct ModelRequest<'a> {
    pub system: &'a str,
    pub tools: &'a [&'a ToolDefinition],
    /// A JSON Schema to which the server is to hold the answer, if it can.
    pub response_schema: Option<&'a Value>,
    pub adjustments: &'a BTreeSet<Adjustment>,
}

impl ModelRequest<'_> {
    pub fn has(&self, adjustment: &Adjustment) -> bool {
        self.adjustments.contains(adjustment)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Image {
    pub media_type: Text,
    pub base64: Text,
}

impl Image {
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

/// A tool as a model is shown it.
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

/// A message in a request. The first is a `User`, no two `User`s are adjacent, none is empty, and no two calls share an
/// id.
pub enum ModelMessage {
    /// Words, and the images that follow them.
    User(String, Vec<Image>),
    Assistant(ModelStep),
}

impl ModelMessage {
    pub fn as_step(&self) -> Option<&ModelStep> {
        if let Self::Assistant(step) = self { Some(step) } else { None }
    }

    pub fn has_images(&self) -> bool {
        match self {
            Self::User(_, images) => !images.is_empty(),
            Self::Assistant(step) => step.calls.iter().any(|call| !call.images.is_empty()),
        }
    }

    /// Adds a user's words to a conversation, within its last message if that is a user's too.
    pub fn push_user(conversation: &mut Vec<Self>, words: String, images: Vec<Image>) {
        match conversation.last_mut() {
            Some(Self::User(earlier, earlier_images)) => {
                earlier.extend(["\n\n", &words]);
                earlier_images.extend(images);
            }
            Some(Self::Assistant(_)) | None => conversation.push(Self::User(words, images)),
        }
    }
}

/// One answer of the model's, and what came of its calls.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModelStep {
    pub assignment: AssignmentId,
    /// The last card decided before this step. A rerun carries that card again, but it cannot approve this step's
    /// calls.
    pub after_card: u32,
    /// The server and model that answered. Only they are handed back what they attached.
    pub source: String,
    pub text: String,
    pub attached: Value,
    pub calls: Vec<ModelCall>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModelCall {
    pub id: String,
    pub name: String,
    pub args: Value,
    /// Whether what came in place of `args` was not one whole JSON object.
    #[serde(default)]
    pub is_broken: bool,
    pub attached: Value,
    /// The card that was used to decide this call.
    pub card: Option<u32>,
    pub stage: CallStage,
    /// The pictures in its result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStage {
    Waiting,
    Begun,
    Done(String),
    Failed(String),
}

impl CallStage {
    /// The same result, after a line that says who allowed the call, if anyone had to.
    pub fn allowed_by(mut self, who: Option<&str>) -> Self {
        if let (Self::Done(words) | Self::Failed(words), Some(who)) = (&mut self, who) {
            *words = format!("({who} allowed this call.)\n{words}");
        }
        self
    }

    pub fn result(&self) -> &str {
        match self {
            Self::Waiting => "Not run: its turn stopped first, or the person has not answered a card that it waits on.",
            Self::Begun => {
                "Its turn stopped during this call, which may or may not have run. Check before you repeat it."
            }
            Self::Done(words) | Self::Failed(words) => words,
        }
    }
}

impl ModelStep {
    /// Makes it a step of an assignment in another tree, to which none of its cards carries over.
    pub fn take_over(&mut self, assignment: AssignmentId) {
        (self.assignment, self.after_card) = (assignment, 0);
        for call in &mut self.calls {
            call.card = None;
        }
    }

    /// What the provider attached to the message, and to each call.
    pub fn attachments(&self) -> impl Iterator<Item = &Value> {
        std::iter::once(&self.attached).chain(self.calls.iter().map(|call| &call.attached))
    }

    pub fn has_waiting_calls(&self) -> bool {
        self.calls.iter().any(|call| call.stage == CallStage::Waiting)
    }
}
