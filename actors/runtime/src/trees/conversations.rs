//! Listing a person's own conversations. This read blocks.

use wardroom_core::{Fault, Result};
use wardroom_schema::{
    RootId, Text,
    runtime::{ListedThread, ThreadListQuery, ThreadPage},
};
use wardroom_store::Conversation;

use super::TreeReads;
use crate::{
    access::Caller,
    paging::{page, page_size},
};

const MAX_TITLE_CHARS: usize = 80;

impl TreeReads {
    pub fn conversations(&self, caller: &Caller, query: ThreadListQuery) -> Result<ThreadPage> {
        let size = page_size(query.limit, 50, 200)?;
        let (rows, last) =
            page(self.context.store().threads().conversations(&caller.person()?, &query, size + 1)?, size);
        let describe = |Conversation { place, bot, name, first_root }| {
            Ok(ListedThread {
                id: place.id,
                bot,
                name,
                title: self.title_from(first_root).or_else(Fault::skip_damaged)?,
                updated_at: place.updated_at,
                live: !self.context.supervisor().live_in(place.id).is_empty(),
            })
        };
        Ok(ThreadPage {
            threads: rows
                .into_iter()
                .filter(|row| caller.may_address(&row.bot))
                .map(describe)
                .collect::<Result<_>>()?,
            next: last.map(|row| row.place),
        })
    }

    fn title_from(&self, root: RootId) -> Result<Text> {
        let brief = self.root(root)?.map(|record| record.brief).unwrap_or_default();
        let line = self.context.store().bodies().read(&brief)?.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.chars().count() <= MAX_TITLE_CHARS {
            return Ok(line.into());
        }
        Ok(line.chars().take(MAX_TITLE_CHARS - 1).chain(['…']).collect::<String>().into())
    }
}
