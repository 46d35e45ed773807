//! A tree's `STATE_SNAPSHOT`, written a few records at a time. A browser must hold a whole frame to parse it, so a large
//! tree's has previews in place of its long texts.

use std::sync::Arc;

use wardroom_core::{Fault, Result};
use wardroom_schema::{
    Body,
    body::JsonWithGaps,
    runtime::{PreviewedField, Record},
};
use wardroom_store::Store;

use super::frames;

/// A snapshot whose briefs, results and details have more bytes in bodies than this holds previews of them.
const MAX_WHOLE_BYTES: usize = 4 << 20;
const PREVIEW_BYTES: u64 = 512;
const RECORDS_PER_PART: usize = 64;

/// The records that a viewer has yet to be sent.
pub(super) struct SnapshotParts {
    seq: u32,
    records: std::vec::IntoIter<Arc<Record>>,
    has_previews: bool,
}

impl SnapshotParts {
    pub fn new(seq: u32, records: Vec<Arc<Record>>) -> Self {
        let has_previews = records.iter().map(|record| record.stored_bytes()).sum::<usize>() > MAX_WHOLE_BYTES;
        Self { seq, records: records.into_iter(), has_previews }
    }

    /// The next part of the frame, and what is left after it, if anything.
    pub fn next_part(mut self, store: &Store) -> Result<(JsonWithGaps, Option<Self>)> {
        let (start, end) = frames::around_state("STATE_SNAPSHOT", self.seq, "snapshot");
        let mut part = JsonWithGaps::default();
        for mut record in self.records.by_ref().take(RECORDS_PER_PART) {
            if record.parent_id.is_none() {
                part.text = format!(r#"{start}{{"seq":{},"assignments":["#, self.seq);
            } else {
                part.text.push(',');
                if self.has_previews {
                    shorten(Arc::make_mut(&mut record), store)?;
                }
            }
            part.append(&JsonWithGaps::of(&record));
        }
        if self.records.len() > 0 {
            return Ok((part, Some(self)));
        }
        part.text.extend(["]}", &end]);
        Ok((part, None))
    }
}

/// Previews only texts that never change, so no delta has to take a mark away.
fn shorten(Record { brief, outcome_detail, result, previews, .. }: &mut Record, store: &Store) -> Result<()> {
    let texts = [
        (PreviewedField::Brief, Some(brief)),
        (PreviewedField::OutcomeDetail, outcome_detail.as_mut()),
        (PreviewedField::Result, result.as_mut()),
    ];
    for (field, text) in texts {
        if let Some(text) = text
            && let Body::Stored(reference) = text
        {
            let start = start_of_text(&store.start_of_body(reference.digest(), PREVIEW_BYTES)?).ok_or(Fault::Bug)?;
            *text = format!("{start}…").into();
            previews.push(field);
        }
    }
    Ok(())
}

/// The text in the start of a JSON string, which may have been cut within a character or an escape.
fn start_of_text(json: &[u8]) -> Option<String> {
    (1..=json.len()).rev().find_map(|end| serde_json::from_slice(&[&json[..end], b"\""].concat()).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preview_ends_at_a_whole_character_wherever_it_is_cut() {
        let text = "a\"é\u{1}😀\\\n";
        let json = serde_json::to_vec(text).unwrap();
        let starts: Vec<_> = (1..json.len()).map(|end| start_of_text(&json[..end]).unwrap()).collect();
        assert!(starts.iter().all(|start| text.starts_with(start)), "{starts:?}");
        assert_eq!(starts.last().unwrap(), text);
    }
}
