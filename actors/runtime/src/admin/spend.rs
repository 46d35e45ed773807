//! The operator's report of what was spent.

use wardroom_core::{
    Result,
    spend::{DAY, SpendPeriod},
};
use wardroom_schema::{
    Timestamp,
    search::TimeBound,
    spend::{SpendGrouping, SpendQuery, SpendReport},
};

use crate::{context::RuntimeContext, paging::page_size};

const DEFAULT_DAYS: u32 = 30;
/// A worker can name any number of currencies. The largest sums are kept.
const MAX_TOTALS: u32 = 100;

#[derive(Clone)]
pub struct SpendReports {
    pub(crate) context: RuntimeContext,
}

impl SpendReports {
    /// Blocks while it reads the store.
    pub fn report(&self, query: SpendQuery) -> Result<SpendReport> {
        let (size, offset) = (page_size(query.limit, 100, 1000)?, query.after.unwrap_or(0));
        let now = self.context.world().now();
        let last_instant = Timestamp(query.until.unwrap_or(TimeBound::Today).as_end(now).0.saturating_sub(1));
        let end = SpendPeriod::around(last_instant, DAY).end;
        let since = query.since.map_or_else(
            || Timestamp(end.0.saturating_sub((DAY * DEFAULT_DAYS).as_millis() as i64)),
            |since| since.as_start(now),
        );
        let days = SpendPeriod { start: SpendPeriod::around(since.max(Timestamp(0)), DAY).start, end };

        let spend = self.context.store().spend();
        let mut rows = spend.sums(&query, days, query.by.unwrap_or_default(), offset, size + 1)?;
        let next = (rows.len() > size as usize).then(|| offset.saturating_add(size));
        rows.truncate(size as usize);
        let totals =
            spend.sums(&query, days, SpendGrouping { person: false, bot: false, day: false }, 0, MAX_TOTALS)?;
        Ok(SpendReport { since: days.start, until: days.end, rows, totals, next })
    }
}
