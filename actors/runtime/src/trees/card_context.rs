//! What was said in a conversation before the tree of a card for approvers. The message that began that tree may be no
//! more than "Yes, please". This read blocks.

use wardroom_core::Result;
use wardroom_schema::runtime::{Card, EarlierMessage};

use super::TreeReads;

const MAX_EARLIER_MESSAGES: u32 = 4;

impl TreeReads {
    pub(super) fn with_earlier_messages(&self, mut card: Card) -> Result<Card> {
        let Some(context) = &mut card.context else { return Ok(card) };
        let Some(root) = self.root(card.root_id)? else { return Ok(card) };
        let threads = self.context.store().threads();
        let before = threads.assignments(root.assignee.thread_id, Some(root.id), MAX_EARLIER_MESSAGES)?;
        for id in before.into_iter().rev().filter(|id| id.n == 0) {
            if let Some(record) = self.root(id.root)? {
                context.earlier.push(EarlierMessage { brief: record.brief, result: record.result });
            }
        }
        Ok(card)
    }
}
