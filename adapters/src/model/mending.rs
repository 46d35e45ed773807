//! Asking a model to mend a result that does not fit its caller's schema.

use wardroom_schema::runtime::{End, Ending};
use wardroom_tree::text::defuse;

use super::{TurnError, entry::HistoryEntry, turn::ModelTurn, window::latest_prompt};

/// How often a turn asks for a mended result, before it fails.
const MAX_MENDS: usize = 2;
const MEND_NOTE: &str = "[From Wardroom (runtime) · your result does not fit · information only]";

impl ModelTurn<'_> {
    /// Completes the turn with the latest reply. `None` if the model must be asked again, and has been told why.
    pub(super) async fn complete(&mut self) -> Result<Option<End>, TurnError> {
        let Some(why) = self.running.fault_in_reply(&self.reply.said).await? else {
            return Ok(Some(End::new(Ending::Completed, &*self.reply.said)));
        };
        // They are counted in the history, so that a restart gives no more.
        let entries = self.history.entries();
        let lines = entries.range(latest_prompt(entries)..).filter_map(|(_, entry)| entry.as_line());
        let mends = lines.filter(|line| line.starts_with(MEND_NOTE)).count();
        if mends >= MAX_MENDS {
            return Err(
                self.failed(&format!("gave no result that fits the output_schema in {} tries: {why}", mends + 1))
            );
        }
        // The next answer takes its place.
        self.reply.remark = None;
        self.history.push(HistoryEntry::Line(format!(
            "{MEND_NOTE}\n\nYour reply does not fit the JSON Schema: {}\n\nReply again with only the whole, corrected \
             JSON. Do not redo your steps.",
            defuse(&why)
        )));
        Ok(None)
    }
}
