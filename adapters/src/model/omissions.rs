//! What a provider would not take of a thread's history. The history keeps it, and requests go without.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::entry::{HistoryEntry, PromptEntry};
use crate::providers::{CallStage, ModelMessage};

const WITHHELD: &str =
    "(Left out, because the model's provider refuses any request that holds it. Say so if it matters.)";
const IMAGES_LEFT_OUT: &str = "\n(Its images are left out, because the model's provider did not take them.)";

/// An entry's own words, or the result of one of its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HistoryPart {
    pub entry: u64,
    pub call: Option<usize>,
}

/// Something besides text that a conversation holds, and can go without.
#[derive(Clone, Copy, PartialEq)]
pub enum OptionalContent {
    /// The model's reasoning and whatever else its provider attached.
    Reasoning,
    Images,
}

impl OptionalContent {
    pub const ALL: [Self; 2] = [Self::Reasoning, Self::Images];

    /// The content of `conversation` that a provider's error names. Of the two, images are taken first.
    pub fn named_in(error: &str, conversation: &[ModelMessage]) -> Option<Self> {
        Self::ALL.into_iter().rfind(|content| content.is_named_in(error) && content.is_in(conversation))
    }

    fn is_named_in(self, error: &str) -> bool {
        let words: &[&str] = match self {
            Self::Reasoning => &["signature", "thinking", "reasoning", "encrypted"],
            Self::Images => &["image", "vision", "multimodal"],
        };
        let error = error.to_lowercase();
        words.iter().any(|word| error.contains(word))
    }

    pub fn is_in(self, conversation: &[ModelMessage]) -> bool {
        conversation.iter().any(|message| match self {
            Self::Reasoning => {
                message.as_step().is_some_and(|step| step.attachments().any(|attached| !attached.is_null()))
            }
            Self::Images => message.has_images(),
        })
    }
}

#[derive(Clone, Default)]
pub struct Omissions {
    /// The last entry that goes without its reasoning, and the last that goes without its images.
    pub reasoning_through: u64,
    pub images_through: u64,
    /// Each part that is refused, and the `Endpoint::source` that refuses it.
    pub withheld: BTreeMap<HistoryPart, String>,
}

impl Omissions {
    pub fn omit(&mut self, content: OptionalContent, through: u64) {
        match content {
            OptionalContent::Reasoning => self.reasoning_through = self.reasoning_through.max(through),
            OptionalContent::Images => self.images_through = self.images_through.max(through),
        }
    }

    pub fn withholds(&self, part: HistoryPart, source: &str) -> bool {
        self.withheld.get(&part).is_some_and(|refuser| refuser == source)
    }

    /// Makes a copy of entry `n` what `source` is to be shown.
    pub fn apply(&self, n: u64, entry: &mut HistoryEntry, source: &str) {
        let withholds = |call| self.withholds(HistoryPart { entry: n, call }, source);
        if let HistoryEntry::Prompt(prompt) = entry
            && (n <= self.images_through || withholds(None))
        {
            prompt.hide_images();
        }
        let step = match entry {
            HistoryEntry::Step(step) => step,
            HistoryEntry::Prompt(PromptEntry { text, .. }) | HistoryEntry::Line(text) => {
                if withholds(None) {
                    *text = WITHHELD.into();
                }
                return;
            }
        };
        if n <= self.reasoning_through {
            // A step of no source is sent as another provider's would be.
            step.source.clear();
        }
        if withholds(None) {
            step.text = WITHHELD.into();
            step.attached = blanked(&step.attached);
            for call in &mut step.calls {
                call.args = json!({});
            }
        }
        for (index, call) in step.calls.iter_mut().enumerate() {
            let outcome =
                if matches!(call.stage, CallStage::Done(_)) { "succeeded, so do not repeat it" } else { "failed" };
            let (CallStage::Done(result) | CallStage::Failed(result)) = &mut call.stage else { continue };
            if withholds(Some(index)) {
                *result = format!("The call {outcome}. Its result: {WITHHELD}");
                call.images.clear();
            } else if n <= self.images_through && !call.images.is_empty() {
                result.push_str(IMAGES_LEFT_OUT);
                call.images.clear();
            }
        }
    }
}

/// Attached fields without their words. DeepSeek refuses a call whose message has no reasoning at all.
fn blanked(attached: &Value) -> Value {
    let Value::Object(fields) = attached else { return Value::Null };
    let texts = fields.iter().filter(|(field, value)| field.starts_with("reasoning") && value.is_string());
    texts.map(|(field, _)| (field.clone(), Value::from(WITHHELD))).collect()
}
