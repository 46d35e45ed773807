//! Work whose bot is missing from the configuration. Such work waits, with its timeouts paused, until the bot is back.

use wardroom_schema::runtime::WaitKind;

use super::{Node, TreeTransaction};

impl Node {
    pub(crate) fn waits_for_missing_bot(&self) -> bool {
        matches!(self.held_up, Some((WaitKind::MissingBot, _)))
    }
}

impl TreeTransaction<'_, '_> {
    pub(crate) fn lacks_bot(&self, n: u32) -> bool {
        let work = &self.node(n).work;
        work.takes_turns() && !self.policy.bots.contains_key(&work.assignee.bot)
    }

    /// Logs which ready assignments have lost or regained their bot. Returns whether any live assignment lacks its bot.
    pub(crate) fn note_missing_bots(&mut self) -> bool {
        let mut lacks_any = false;
        for n in self.live.clone() {
            let lacks = self.lacks_bot(n);
            lacks_any |= lacks;
            if lacks != self.node(n).waits_for_missing_bot() {
                let bot = (&*self.node(n).work.assignee.bot).into();
                self.record_hold_up(n, if lacks { WaitKind::MissingBot } else { WaitKind::Worker }, bot);
            }
        }
        lacks_any
    }
}
