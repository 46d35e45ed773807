//! Reading notices by their cursor.

use wardroom_core::Result;
use wardroom_schema::notice::{NoticePage, NoticeQuery};

use super::{Runtime, page_size, person_filter, poll_deadline};
use crate::access::Caller;

const DEFAULT_PAGE_SIZE: u32 = 100;
const MAX_PAGE_SIZE: u32 = 1000;

impl Runtime {
    /// The caller's notices past `after`, waiting for one if there is none. The operator's are everyone's.
    pub async fn notices(
        &self,
        caller: &Caller,
        NoticeQuery { after, wait, limit }: NoticeQuery,
    ) -> Result<NoticePage> {
        let after = after.unwrap_or(0);
        let until = poll_deadline(wait)?;
        let size = page_size(limit, DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)?;
        let person = person_filter(caller)?;
        let mut changes = self.0.noticed.subscribe(person.clone());
        loop {
            let notices = self.store().notices(person.as_ref(), after, size)?;
            if !notices.is_empty() || !changes.changed_before(until).await {
                return Ok(NoticePage { next: notices.last().map_or(after, |last| last.seq), notices });
            }
        }
    }
}
