//! The listing of roots: its filters, and the counts of what is beneath each root.

use rusqlite::params_from_iter;
use wardroom_core::{Log, Result};
use wardroom_schema::{
    RootId,
    runtime::{Outcome, RootQuery, Status, TreeSummary},
};

use super::{
    filter::{Filter, RowRange},
    trees::TreeStore,
};
use crate::sql::parse_column;

const HAS_CHILDREN: &str = "EXISTS (SELECT 1 FROM assignments WHERE stream = roots.stream AND n = 1)";

/// A row that a tree must have in another index.
struct RequiredRow {
    table: &'static str,
    condition: &'static str,
    values: Vec<String>,
}

fn is_unsuccessful(status: Status) -> bool {
    status.is_terminal() && status != Outcome::Done.status()
}

impl TreeStore<'_> {
    /// The roots in `range` that match `query`, newest first. If it has `unindexed_statuses`, some may not match.
    pub fn roots(&self, query: &RootQuery, range: &RowRange, limit: u32) -> Result<Vec<RootId>> {
        let mut filter = Filter::default();
        let mut required = required_rows(query).into_iter();
        // Few trees have such a row, so the first one's index leads the query.
        let source = required.next().map_or("roots".into(), |RequiredRow { table, condition, values }| {
            filter.values.extend(values.into_iter().map(Into::into));
            format!("(SELECT stream FROM {table} WHERE {condition}) CROSS JOIN roots USING (stream)")
        });
        for RequiredRow { table, condition, values } in required {
            filter.and(&format!("EXISTS (SELECT 1 FROM {table} WHERE stream = roots.stream AND {condition})"));
            filter.values.extend(values.into_iter().map(Into::into));
        }
        filter.and_range(Log::Assignments, range);
        filter_by_root(&mut filter, query);
        filter_by_tree(&mut filter, query);
        filter.values.push(limit.into());
        let sql = format!("SELECT DISTINCT stream FROM {source} WHERE TRUE{} ORDER BY stream DESC LIMIT ?", filter.sql);
        self.0.query_all(&sql, params_from_iter(filter.values), |row| parse_column(row, 0))
    }

    /// Fills in a tree's counts of failures, open cards and uncertain effects.
    pub fn count_into(&self, root: RootId, summary: &mut TreeSummary) -> Result<()> {
        let sql = "SELECT (SELECT count(*) FROM unsuccessful_assignments WHERE status = 'failed' AND stream = ?1),
                          (SELECT count(*) FROM cards WHERE stream = ?1),
                          (SELECT count(*) FROM effects WHERE state = 'uncertain' AND stream = ?1)";
        let counts = self.0.query_first(sql, [root.to_string()], |row| row.try_into())?;
        (summary.failed, summary.waiting_on_person, summary.uncertain_effects) = counts.unwrap_or_default();
        Ok(())
    }
}

/// The statuses that `query` asks of any assignment, and that only the tree itself can confirm. No index has the live
/// and the completed assignments, since it would be written at nearly every commit.
pub fn unindexed_statuses(query: &RootQuery) -> Vec<Status> {
    let statuses = query.any_status.into_iter().chain(query.any_outcome.map(Outcome::status));
    statuses.filter(|status| !is_unsuccessful(*status)).collect()
}

fn required_rows(query: &RootQuery) -> Vec<RequiredRow> {
    let mut rows = Vec::new();
    let mut require = |table, condition, values| rows.push(RequiredRow { table, condition, values });
    if query.uncertain == Some(true) {
        require("effects", "state = 'uncertain'", Vec::new());
    }
    if let Some(source) = query.fork_of {
        require("forks", "source = ?", vec![source.to_string()]);
    }
    for (key, value) in query.meta.iter().flat_map(|filter| filter.0.pairs()) {
        require("root_metadata", "key = ? AND value = ?", vec![key.into(), value]);
    }
    if let Some(outcome) = query.any_outcome.filter(|outcome| is_unsuccessful(outcome.status())) {
        require("unsuccessful_assignments", "outcome = ?", vec![outcome.to_string()]);
    }
    if let Some(status) = query.any_status.filter(|status| is_unsuccessful(*status)) {
        require("unsuccessful_assignments", "status = ?", vec![status.to_string()]);
    }
    rows
}

fn filter_by_root(filter: &mut Filter, query: &RootQuery) {
    filter.and_value("status = ?", query.status);
    filter.and_value("outcome = ?", query.outcome);
    filter.and_value("bot = ?", query.bot.as_ref());
    filter.and_value("person = ?", query.person.as_ref());
    filter.and_value("stream IN (SELECT stream FROM assignments WHERE thread_id = ? AND n = 0)", query.thread);
    // The partial indexes are used only by a query that spells out their conditions.
    if query.status.into_iter().chain(query.outcome.map(Outcome::status)).any(is_unsuccessful) {
        filter.and("outcome <> 'done'");
    }
}

fn filter_by_tree(filter: &mut Filter, query: &RootQuery) {
    if query.live == Some(true) || query.status.iter().chain(&query.any_status).any(|status| !status.is_terminal()) {
        filter.and("live = 1");
    }
    if query.live == Some(false) {
        filter.and("live = 0");
    }
    match query.held {
        Some(true) => filter.and("stream IN (SELECT stream FROM held_roots)"),
        Some(false) => filter.and("stream NOT IN (SELECT stream FROM held_roots)"),
        None => {}
    }
    if query.uncertain == Some(false) {
        filter.and("NOT EXISTS (SELECT 1 FROM effects WHERE stream = roots.stream AND state = 'uncertain')");
    }
    let has_bot = "EXISTS (SELECT 1 FROM assignments WHERE stream = roots.stream AND bot = ?)";
    filter.and_value(has_bot, query.any_bot.as_ref());
    for status in unindexed_statuses(query) {
        filter.and_value(&format!("(status = ? OR {HAS_CHILDREN})"), Some(status));
    }
}
