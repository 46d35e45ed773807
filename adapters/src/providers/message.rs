//! What a model is sent, in no provider's shape. A `ModelStep` is also an entry of its thread's history.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wardroom_schema::AssignmentId;

/// A request, but for its conversation.
pub struct ModelRequest<'a> {
    pub system: &'a str,
    pub tools: &'a [&'a ToolDefinition],
    /// A JSON Schema to which the server is to hold the answer, if it can.
    pub response_schema: Option<&'a Value>,
    /// Omit the optional fields that a server may not support.
    pub plain: bool,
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
    User(String),
    Assistant(ModelStep),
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

    pub fn has_waiting_calls(&self) -> bool {
        self.calls.iter().any(|call| call.stage == CallStage::Waiting)
    }
}
