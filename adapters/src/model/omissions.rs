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
pub enum Extra {
    /// The model's reasoning and whatever else its provider attached.
    Attachments,
    Images,
}

impl Extra {
    pub const ALL: [Self; 2] = [Self::Attachments, Self::Images];

    pub fn is_named_in(self, error: &str) -> bool {
        let words: &[&str] = match self {
            Self::Attachments => &["signature", "thinking", "reasoning", "encrypted"],
            Self::Images => &["image", "vision", "multimodal"],
        };
        let error = error.to_lowercase();
        words.iter().any(|word| error.contains(word))
    }

    pub fn is_in(self, conversation: &[ModelMessage]) -> bool {
        conversation.iter().filter_map(ModelMessage::as_step).any(|step| match self {
            Self::Attachments => step.attachments().any(|attached| !attached.is_null()),
            Self::Images => step.calls.iter().any(|call| !call.images.is_empty()),
        })
    }
}

#[derive(Clone, Default)]
pub struct Omissions {
    /// The last entry that goes without its attachments, and the last that goes without its images.
    pub attachments_through: u64,
    pub images_through: u64,
    /// Each part that is refused, and the `Endpoint::source` that refuses it.
    pub withheld: BTreeMap<HistoryPart, String>,
}

impl Omissions {
    pub fn omit(&mut self, extra: Extra, through: u64) {
        match extra {
            Extra::Attachments => self.attachments_through = self.attachments_through.max(through),
            Extra::Images => self.images_through = self.images_through.max(through),
        }
    }

    pub fn withholds(&self, part: HistoryPart, source: &str) -> bool {
        self.withheld.get(&part).is_some_and(|refuser| refuser == source)
    }

    /// Makes a copy of entry `n` what `source` is to be shown.
    pub fn apply(&self, n: u64, entry: &mut HistoryEntry, source: &str) {
        let withholds = |call| self.withholds(HistoryPart { entry: n, call }, source);
        let step = match entry {
            HistoryEntry::Step(step) => step,
            HistoryEntry::Prompt(PromptEntry { text, .. }) | HistoryEntry::Line(text) => {
                if withholds(None) {
                    *text = WITHHELD.into();
                }
                return;
            }
        };
        if n <= self.attachments_through {
            // A step of no source is sent as another provider's would be.
            step.source.clear();
        }
        if withholds(None) {
            (step.text, step.attached) = (WITHHELD.into(), Value::Null);
            for call in &mut step.calls {
                call.args = json!({});
            }
        }
        for (index, call) in step.calls.iter_mut().enumerate() {
            let (CallStage::Done(result) | CallStage::Failed(result)) = &mut call.stage else { continue };
            if withholds(Some(index)) {
                *result = WITHHELD.into();
                call.images.clear();
            } else if n <= self.images_through && !call.images.is_empty() {
                result.push_str(IMAGES_LEFT_OUT);
                call.images.clear();
            }
        }
    }
}
