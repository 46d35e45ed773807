//! Reading notices by their cursor.

use std::sync::Arc;

use wardroom_core::{Result, write::Write};
use wardroom_schema::{
    Person,
    notice::{NoticePage, NoticeQuery},
};
use wardroom_store::Append;

use crate::{
    access::Caller,
    context::RuntimeContext,
    long_poll::poll_deadline,
    notifier::Notifier,
    paging::{page_size, person_filter},
};

const DEFAULT_PAGE_SIZE: u32 = 100;
const MAX_PAGE_SIZE: u32 = 1000;

/// The service that lists notices.
#[derive(Clone)]
pub struct Notices {
    context: RuntimeContext,
    /// Wakes the long polls on one person's notices, or under the key `None` those on anyone's.
    notifier: Arc<Notifier<Option<Person>>>,
}

impl Notices {
    pub(crate) fn new(context: RuntimeContext) -> Self {
        let notifier = Arc::<Notifier<_>>::default();
        let readers = notifier.clone();
        context.journal().on_notice(move |person| {
            readers.notify(&Some(person));
            readers.notify(&None);
        });
        Self { context, notifier }
    }

    pub(crate) fn close(&self) {
        self.notifier.close();
    }

    /// The caller's notices past `after`, waiting for one if there is none. The operator's are everyone's.
    pub async fn list(&self, caller: &Caller, NoticeQuery { after, wait, limit }: NoticeQuery) -> Result<NoticePage> {
        let after = after.unwrap_or(0);
        let until = poll_deadline(wait)?;
        let size = page_size(limit, DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)?;
        let person = person_filter(caller)?;
        // An approver's notices come from anyone's work.
        let is_approver = !caller.approves_for(&self.context.policy()).is_empty();
        let mut changes = self.notifier.subscribe(if is_approver { None } else { person.clone() });
        loop {
            let approves_for = caller.approves_for(&self.context.policy());
            let notices = self.context.store().notices().list(person.as_ref(), &approves_for, after, size)?;
            if !notices.is_empty() || !changes.changed_before(until).await {
                return Ok(NoticePage { next: notices.last().map_or(after, |last| last.seq), notices });
            }
        }
    }

    /// The last notice that the configured receiver has taken.
    pub fn last_posted(&self) -> Result<u64> {
        self.context.store().notices().last_posted()
    }

    /// Records that the receiver has taken notice `seq`, without waiting for the commit.
    pub fn mark_posted(&self, seq: u64) {
        self.context.journal().submit(Append { extension: None, writes: vec![Write::MarkNoticesPosted { seq }] }, drop);
    }
}
