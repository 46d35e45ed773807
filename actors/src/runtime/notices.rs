//! Reading notices by their cursor.

use wardroom_schema::{
    Refusal,
    notice::{NoticePage, NoticeQuery},
};

use super::{Runtime, deadline};
use crate::{Result, access::Caller};

const USUAL_PAGE: u32 = 100;
const LARGEST_PAGE: u32 = 1000;

impl Runtime {
    /// The caller's notices past `after`, waiting for one if there is none. The operator's are everyone's.
    pub async fn notices(
        &self,
        caller: &Caller,
        NoticeQuery { after, wait, limit }: NoticeQuery,
    ) -> Result<NoticePage> {
        let (after, until, limit) = (after.unwrap_or(0), deadline(wait)?, limit.unwrap_or(USUAL_PAGE));
        if limit == 0 {
            return Err(Refusal::invalid("limit is at least 1").into());
        }
        let person = if caller.is_operator() { None } else { Some(caller.person()?) };
        let mut changes = self.journal().noticed().subscribe(person.clone());
        loop {
            let notices = self.store().notices(person.as_ref(), after, limit.min(LARGEST_PAGE))?;
            if !notices.is_empty() || !changes.changed_before(until).await {
                return Ok(NoticePage { next: notices.last().map_or(after, |last| last.seq), notices });
            }
        }
    }
}
