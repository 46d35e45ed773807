//! Checks a store against itself: every chain, every head, every signature, and every index row refolded from its events.

use std::{
    collections::{BTreeMap, HashMap},
    panic::{AssertUnwindSafe, catch_unwind},
};

use wardroom_core::{Fault, Fold, History, Log, Result};
use wardroom_room::{Room, audit::check_signatures};
use wardroom_schema::chain::{Digest, Logged};
use wardroom_store::Store;
use wardroom_tree::{Tree, invariants};

use crate::{rooms, unit, unit::Shipment};

const PAGE_SIZE: u32 = 1000;

#[derive(Debug, Default)]
pub struct VerifyReport {
    pub streams: u64,
    pub events: u64,
    /// Each problem names its stream, and its event or row. Empty for a sound store.
    pub problems: Vec<String>,
}

/// Verifies one snapshot of the store, so it can run while a server is writing.
pub fn verify(store: &Store) -> Result<VerifyReport> {
    verify_with_progress(store, |_| ())
}

/// As `verify`, and calls `on_progress` with the report so far after each stream.
pub fn verify_with_progress(store: &Store, on_progress: impl Fn(&VerifyReport)) -> Result<VerifyReport> {
    store.with_snapshot(|store| {
        let mut report = VerifyReport { problems: store.integrity_problems()?, ..VerifyReport::default() };
        let indexes = Tree::TABLES.iter().chain(Room::TABLES).chain(Shipment::TABLES).map(|table| table.name);
        for table in Log::ALL.map(Log::table).into_iter().chain(indexes).chain([
            "room_keys",
            "room_media",
            "vaults",
            "vault_papers",
        ]) {
            let headless = store.streams_without_head(table)?.into_iter();
            report.problems.extend(headless.map(|stream| format!("{stream} is in {table}, and not in streams")));
        }
        let roomless = store.missing_token_rooms()?.into_iter();
        report.problems.extend(roomless.map(|room| format!("{room} is in tokens, and not in streams")));
        report.problems.extend(store.contested_claims()?.into_iter().map(|target| format!("two units own {target}")));
        let overlapping = store.double_booked_rooms()?.into_iter();
        report
            .problems
            .extend(overlapping.map(|(one, other)| format!("{one} and {other} hold one resource at the same time")));
        let mut page = store.stream_ids("", PAGE_SIZE)?;
        let mut notices = stored_notices(store, &mut report)?;
        while let Some(last) = page.last().cloned() {
            for stream in page {
                report.streams += 1;
                let problems = match (stream.parse(), stream.parse(), stream.parse()) {
                    (Ok(root), ..) => check_stream::<Tree>(store, root, &mut report, &mut notices, |history| {
                        Ok(invariants::check(history))
                    })?,
                    (_, Ok(room), _) => check_stream::<Room>(store, room, &mut report, &mut notices, |history| {
                        Ok([check_signatures(history), rooms::check_secrets(store, history)?].concat())
                    })?,
                    (.., Ok(shipment)) => {
                        check_stream::<Shipment>(store, shipment, &mut report, &mut notices, |history| {
                            Ok(unit::invariants::check(history))
                        })?
                    }
                    (Err(_), Err(_), Err(_)) => vec!["no kind of stream has such an id".into()],
                };
                report.problems.extend(problems.into_iter().map(|problem| format!("{stream}: {problem}")));
                on_progress(&report);
            }
            page = store.stream_ids(&last, PAGE_SIZE)?;
        }
        // The notices of an unreadable stream are unmatched too, and reporting them would hide its one real problem.
        if report.problems.is_empty() {
            let mut unfounded: Vec<_> = notices.into_values().collect();
            unfounded.sort();
            report.problems.extend(unfounded.into_iter().map(|seq| format!("notice {seq} follows from no event")));
        }
        let rootless = store.runs_with_missing_root()?.into_iter();
        report.problems.extend(rootless.map(|(name, n)| format!("run {n} of the routine {name} has lost its root")));
        Ok(report)
    })
}

/// The number of each notice that no event has yet accounted for, by the hash of its person and body.
type UnmatchedNotices = HashMap<Digest, u64>;

fn stored_notices(store: &Store, report: &mut VerifyReport) -> Result<UnmatchedNotices> {
    let (mut notices, mut last) = (UnmatchedNotices::new(), 0);
    loop {
        let page = store.stored_notices(last, PAGE_SIZE)?;
        if page.is_empty() {
            return Ok(notices);
        }
        for (seq, person, body) in page {
            report.problems.extend((seq != last + 1).then(|| format!("notice {} is missing", last + 1)));
            let earlier = body.and_then(|body| notices.insert(Digest::of_parts(&[&person, &body]), seq));
            report.problems.extend(earlier.map(|earlier| format!("notice {seq} repeats notice {earlier}")));
            last = seq;
        }
    }
}

/// Returns one stream's problems. `rules` finds further problems in a history whose chain is sound.
fn check_stream<S: Fold>(
    store: &Store,
    id: S::Id,
    report: &mut VerifyReport,
    notices: &mut UnmatchedNotices,
    rules: impl FnOnce(&History<S>) -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    // A stream that was rewritten with its hashes can fold into a state that the rules take to be impossible.
    match catch_unwind(AssertUnwindSafe(|| refold(store, id, report, notices, rules))) {
        Err(_) => Ok(vec!["its events contradict each other".into()]),
        Ok(Err(Fault::Damaged { why, .. })) => Ok(vec![why]),
        Ok(Err(Fault::Refused(_))) => Ok(vec!["event 1 is missing, and so are the rest".into()]),
        Ok(problems) => problems,
    }
}

fn refold<S: Fold>(
    store: &Store,
    id: S::Id,
    report: &mut VerifyReport,
    notices: &mut UnmatchedNotices,
    rules: impl FnOnce(&History<S>) -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    let stream = id.to_string();
    let history = crate::shell::read_history::<S>(store, id)?;
    report.events += history.events.len() as u64;
    let mut given = Vec::new();
    let note =
        |state: &S, logged: &Logged<S::Event>| given.extend(state.notice(logged).map(|notice| (logged.seq, notice)));
    let state = history.walk(None, note)?;

    let mut problems = rules(&history)?;
    for (seq, notice) in given {
        let body = serde_json::to_string(&notice).expect("a notice is plain data");
        if notices.remove(&Digest::of_parts(&[&notice.person, &body])).is_none() {
            problems.push(format!("the notice of event {seq} is missing, or was changed"));
        }
    }
    let rows = state.index_rows(&history.events);
    for table in S::TABLES {
        let expected = rows.iter().filter(|row| row.table.name == table.name);
        let mut expected: BTreeMap<_, _> = expected.filter_map(|row| Some((row.n, row.cells.as_ref()?))).collect();
        for (n, stored) in store.index_rows(table, &stream)? {
            let Some(cells) = expected.remove(&n) else {
                problems.push(format!("row {n} of {} follows from no event", table.name));
                continue;
            };
            let differing =
                table.columns().into_iter().zip(stored.iter().zip(cells)).filter(|(_, (stored, cell))| stored != cell);
            problems.extend(differing.map(|(column, (stored, cell))| {
                format!("row {n} of {} has {column} {stored:?}, and the events give {cell:?}", table.name)
            }));
        }
        problems.extend(expected.into_keys().map(|n| format!("row {n} of {} is missing", table.name)));
    }
    Ok(problems)
}
