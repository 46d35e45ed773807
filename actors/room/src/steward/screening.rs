//! The Steward's checks that depend on the room: its pack's policies, and its people's vaults.

use std::cell::LazyCell;

use wardroom_schema::{Text, room::StewardPolicy};

use super::{RepeatFinder, contact, repeats};
use crate::{state::work_state::WorkState, transaction::RoomTransaction};

/// Whether `text` repeats what anyone said in private. The prompt behind `text` did not include that, but a provider
/// may remember other prompts.
pub fn leaks_private_text(tx: &RoomTransaction, text: &str, whisper: Option<&str>) -> bool {
    let work = tx.work();
    let titles = work.tasks.values().map(|task| &*task.need.title);
    let said = work.changes.iter().map(|change| &*change.text).chain(work.talks.thread.iter().map(|line| &*line.text));
    let names = work.seats.values().map(|seat| &*seat.label);
    let shared = work.sets.iter().flat_map(|set| set.values.iter().flatten()).map(|value| &**value);
    let pages = work.live_tasks().flat_map(|task| task.pages()).flat_map(|page| [&*page.title, &*page.snippet]);
    let public = titles
        .chain(said)
        .chain(names)
        .chain(shared)
        .chain(pages)
        .chain([&*work.charter.goal])
        .chain(whisper)
        .collect::<Vec<_>>()
        .join("\n");
    let finder = LazyCell::new(|| RepeatFinder::new(text, &public));
    work.people().any(|(seat, _)| tx.vaults.get_or_empty(seat).secrets().any(|secret| finder.repeats(secret)))
}

impl WorkState {
    /// The id of the policy that forbids `text` in this room, if one does.
    pub(crate) fn breached_policy(&self, text: &str) -> Option<Text> {
        let find_contact = if self.is_chat() { contact::find_contact_in_chat } else { contact::find_contact };
        if find_contact(text).is_some() {
            return Some(StewardPolicy::ContactDetails.as_str().into());
        }
        let mut policies = self.pack()?.policies.iter();
        policies.find(|policy| repeats::mentions_any(text, &policy.forbid)).map(|policy| policy.id.clone())
    }
}
