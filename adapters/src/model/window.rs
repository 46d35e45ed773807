//! Selects the part of a history that one request shows, and normalizes it for a strict provider.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    entry::{HistoryEntry, PromptEntry},
    omissions::Omissions,
    toolbox::sanitize_name,
};
use crate::providers::{CallStage, Image, ModelMessage, ModelStep};

/// Roughly what a message or a call takes besides its text.
const MESSAGE_OVERHEAD_BYTES: usize = 48;
/// A provider scales a picture down to some 1,600 tokens.
const MIN_IMAGE_BYTES: usize = 4800;
/// A large picture counts for this part of its bytes, which bounds what a request and a turn hold.
const IMAGE_BYTES_DIVISOR: usize = 32;
const MIN_CLIP_BYTES: usize = 256;
const IMAGES_DO_NOT_FIT: &str = "\n(Its images do not fit in your context.)";
const STEPS_LEFT_OUT: &str = "(Your first steps on this no longer fit in your context. They did happen.)";

pub struct ContextWindow {
    pub messages: Vec<ModelMessage>,
    pub size: usize,
    /// The number of the oldest entry that it shows.
    pub first_entry: u64,
}

pub fn images_size(images: &[Image]) -> usize {
    images.iter().map(|image| MIN_IMAGE_BYTES.max(image.base64.len() / IMAGE_BYTES_DIVISOR)).sum()
}

pub fn entry_size(entry: &HistoryEntry) -> usize {
    let json = |value: &Value| value.to_string().len();
    match entry {
        // The bytes of a message's images have a bound of their own, so only their tokens count here.
        HistoryEntry::Prompt(prompt) => {
            MESSAGE_OVERHEAD_BYTES + prompt.text.len() + prompt.images.len() * MIN_IMAGE_BYTES
        }
        HistoryEntry::Line(text) => MESSAGE_OVERHEAD_BYTES + text.len(),
        HistoryEntry::Step(step) => {
            let calls = step.calls.iter().map(|call| {
                2 * MESSAGE_OVERHEAD_BYTES + json(&call.args) + call.stage.result().len() + images_size(&call.images)
            });
            MESSAGE_OVERHEAD_BYTES + step.text.len() + json(&step.attached) + calls.sum::<usize>()
        }
    }
}

pub fn latest_prompt(entries: &BTreeMap<u64, HistoryEntry>) -> u64 {
    entries.iter().rfind(|(_, entry)| matches!(entry, HistoryEntry::Prompt(_))).map_or(0, |(&n, _)| n)
}

/// The oldest entries go first, but never the latest prompt, the lines that steered it, or the latest step.
pub fn entries_to_drop(entries: &BTreeMap<u64, HistoryEntry>, capacity: usize) -> BTreeSet<u64> {
    let mut total: usize = entries.values().map(entry_size).sum();
    // A cut voids the provider's cache of the prompt, so it makes room for several steps at once.
    let goal = if total > capacity { capacity / 4 * 3 } else { capacity };
    let prompt = latest_prompt(entries);
    let latest_step =
        entries.range(prompt..).rfind(|(_, entry)| matches!(entry, HistoryEntry::Step(_))).map(|(&n, _)| n);
    let mut dropped = BTreeSet::new();
    let mut opened = false;
    for (&n, entry) in entries {
        let is_step = matches!(entry, HistoryEntry::Step(_));
        let pinned = n >= prompt && (!is_step || Some(n) == latest_step);
        if !pinned && (total > goal || is_step && !opened) {
            total -= entry_size(entry);
            dropped.insert(n);
        } else {
            opened = true;
        }
    }
    dropped
}

impl ContextWindow {
    /// Builds the window. Provider data attached by any endpoint but `source` is dropped.
    pub fn of(entries: &BTreeMap<u64, HistoryEntry>, capacity: usize, source: &str, omissions: &Omissions) -> Self {
        let dropped = entries_to_drop(entries, capacity);
        let prompt = latest_prompt(entries);
        let mut shown = entries.clone();
        shown.retain(|n, _| !dropped.contains(n));
        let has_gap = shown.range(prompt..).zip(prompt..).any(|((&n, _), expected)| n != expected);
        for (&n, entry) in &mut shown {
            omissions.apply(n, entry, source);
        }
        let size = clip_to(&mut shown, capacity);

        let first_entry = shown.keys().next().copied().unwrap_or(0);
        let mut messages = Vec::new();
        let mut ids = BTreeSet::new();
        for (n, entry) in shown {
            match entry {
                HistoryEntry::Step(step) => {
                    messages.push(ModelMessage::Assistant(normalize_step(step, n, source, &mut ids)))
                }
                HistoryEntry::Line(text) => ModelMessage::push_user(&mut messages, text, Vec::new()),
                HistoryEntry::Prompt(entry) => {
                    let (text, images) = entry.into_message();
                    let text = if n == prompt && has_gap { format!("{text}\n\n{STEPS_LEFT_OUT}") } else { text };
                    ModelMessage::push_user(&mut messages, text, images);
                }
            }
        }
        Self { messages, size, first_entry }
    }
}

fn normalize_step(mut step: ModelStep, n: u64, source: &str, ids: &mut BTreeSet<String>) -> ModelStep {
    let foreign = source != step.source;
    if foreign {
        step.attached = Value::Null;
    }
    for (index, call) in step.calls.iter_mut().enumerate() {
        if foreign {
            call.attached = Value::Null;
        }
        if foreign || call.id.is_empty() || !ids.insert(call.id.clone()) {
            // Nine letters and digits are the one form that every provider takes.
            call.id = format!("w{:06x}{index:02x}", n % (1 << 24));
        }
        call.name = sanitize_name(&call.name);
    }
    step
}

/// If even the entries that must stay are too large, cuts the middle out of their longest texts. Returns the new size.
fn clip_to(entries: &mut BTreeMap<u64, HistoryEntry>, capacity: usize) -> usize {
    let mut whole = None;
    let mut max_bytes = capacity;
    loop {
        let total = entries.values().map(entry_size).sum();
        if total <= capacity || max_bytes < MIN_CLIP_BYTES {
            return total;
        }
        let whole = whole.get_or_insert_with(|| entries.clone());
        entries.clone_from(whole);
        for entry in entries.values_mut() {
            match entry {
                HistoryEntry::Prompt(PromptEntry { text, .. }) | HistoryEntry::Line(text) => clip(text, max_bytes),
                HistoryEntry::Step(step) => {
                    for call in &mut step.calls {
                        if let CallStage::Done(text) | CallStage::Failed(text) = &mut call.stage {
                            clip(text, max_bytes);
                            if images_size(&call.images) > max_bytes {
                                call.images.clear();
                                text.push_str(IMAGES_DO_NOT_FIT);
                            }
                        }
                    }
                }
            }
        }
        max_bytes = max_bytes / 4 * 3;
    }
}

fn clip(text: &mut String, max_bytes: usize) {
    if text.len() > max_bytes {
        let middle = text.floor_char_boundary(max_bytes / 2)..text.ceil_char_boundary(text.len() - max_bytes / 2);
        text.replace_range(
            middle.clone(),
            &format!("\n… ({} bytes left out here, to fit the context) …\n", middle.len()),
        );
    }
}
