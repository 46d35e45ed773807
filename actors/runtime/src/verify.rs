//! Checks a store against itself: every chain, head, body and signature, and every index row and snapshot refolded from
//! its events.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
};

use wardroom_core::{Fault, Fold, History, Result, steps::content_bodies};
use wardroom_room::{Room, audit::check_signatures};
use wardroom_schema::{
    body::{BodyRef, fill_references},
    chain::{Digest, Head, Link, Logged},
    runtime::{ContentRef, Event},
};
use wardroom_store::{FolderFormat, Miscount, Store, StoredSnapshot, TableProblem, UnmatchedNotices};
use wardroom_tree::{Tree, invariants::check as check_tree};
use wardroom_unit::{Shipment, invariants::check as check_shipment};

use crate::{
    rooms,
    shell::{read_history, snapshot_of, snapshot_version},
};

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
    store.in_one_read(|store| {
        let (found, mut notices) =
            store.audit().check_tables(&[Tree::TABLES, Room::TABLES, Shipment::TABLES].concat())?;
        // A lost root is reported last, after whatever is wrong with the streams.
        let (lost_roots, found): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|problem| matches!(problem, TableProblem::RunWithoutRoot { .. }));
        let mut report =
            VerifyReport { problems: found.into_iter().map(describe).collect(), ..VerifyReport::default() };
        let format = &store.format()?;
        let mut page = store.audit().stream_ids("", PAGE_SIZE)?;
        while let Some(last) = page.last().cloned() {
            for stream in page {
                report.streams += 1;
                let problems = match (stream.parse(), stream.parse(), stream.parse()) {
                    (Ok(root), ..) => {
                        check_stream::<Tree>(store, format, root, &mut report, &mut notices, |history| {
                            Ok((check_tree(history), step_contents(history)))
                        })?
                    }
                    (_, Ok(room), _) => {
                        check_stream::<Room>(store, format, room, &mut report, &mut notices, |history| {
                            Ok((
                                [check_signatures(history), rooms::check_secrets(store, history)?].concat(),
                                Vec::new(),
                            ))
                        })?
                    }
                    (.., Ok(shipment)) => {
                        check_stream::<Shipment>(store, format, shipment, &mut report, &mut notices, |history| {
                            Ok((check_shipment(history, store.bodies()), Vec::new()))
                        })?
                    }
                    (Err(_), Err(_), Err(_)) => vec!["no kind of stream has such an id".into()],
                };
                report.problems.extend(problems.into_iter().map(|problem| format!("{stream}: {problem}")));
                on_progress(&report);
            }
            page = store.audit().stream_ids(&last, PAGE_SIZE)?;
        }
        // The notices of an unreadable stream are unmatched too, and reporting them would hide its one real problem.
        if report.problems.is_empty() {
            let unmatched = notices.into_numbers().into_iter();
            report.problems.extend(unmatched.map(|seq| format!("notice {seq} follows from no event")));
        }
        // Likewise, a row that was changed or lost is miscounted too.
        if report.problems.is_empty() && lost_roots.is_empty() {
            report.problems.extend(store.miscounts()?.into_iter().map(|Miscount { name, counted, stored }| {
                format!("{name} is counted as {counted} bytes, and stores {stored}")
            }));
        }
        report.problems.extend(lost_roots.into_iter().map(describe));
        Ok(report)
    })
}

fn describe(problem: TableProblem) -> String {
    match problem {
        TableProblem::Corrupt(finding) => finding,
        TableProblem::HeadlessStream { stream, table } => format!("{stream} is in {table}, and not in streams"),
        TableProblem::UnusedBody { digest } => format!("no stream refers to body {digest}"),
        TableProblem::ContestedClaim { target } => format!("two units own {target}"),
        TableProblem::DoubleBooking { one, other } => format!("{one} and {other} hold one resource at the same time"),
        TableProblem::MissingNotice { seq } => format!("notice {seq} is missing"),
        TableProblem::RepeatedNotice { seq, earlier } => format!("notice {seq} repeats notice {earlier}"),
        TableProblem::RunWithoutRoot { routine, n } => format!("run {n} of the routine {routine} has lost its root"),
    }
}

/// Returns one stream's problems. `rules` finds further problems in a history whose chain is sound, and lists the
/// content of its steps.
fn check_stream<S: Fold>(
    store: &Store,
    format: &FolderFormat,
    id: S::Id,
    report: &mut VerifyReport,
    notices: &mut UnmatchedNotices,
    rules: impl FnOnce(&History<S>) -> Result<(Vec<String>, Vec<NamedContent>)>,
) -> Result<Vec<String>> {
    // A stream that was rewritten with its hashes can fold into a state that the rules take to be impossible.
    match catch_unwind(AssertUnwindSafe(|| refold(store, format, id, report, notices, rules))) {
        Err(_) => Ok(vec!["its events contradict each other".into()]),
        Ok(Err(Fault::Damaged { why, .. })) => Ok(vec![why]),
        Ok(Err(Fault::Refused(_))) => Ok(vec!["event 1 is missing, and so are the rest".into()]),
        Ok(problems) => problems,
    }
}

fn refold<S: Fold>(
    store: &Store,
    format: &FolderFormat,
    id: S::Id,
    report: &mut VerifyReport,
    notices: &mut UnmatchedNotices,
    rules: impl FnOnce(&History<S>) -> Result<(Vec<String>, Vec<NamedContent>)>,
) -> Result<Vec<String>> {
    let stream = id.to_string();
    let history = read_history::<S>(store, id)?;
    report.events += history.events.len() as u64;
    let mut expected_notices = Vec::new();
    let note = |state: &S, logged: &Logged<S::Event>| {
        expected_notices.extend(state.notice(logged).map(|notice| (logged.seq, notice)))
    };
    let state = history.walk(None, note)?;

    let (mut problems, contents) = rules(&history)?;
    if format.tables > 1 {
        problems.extend(check_bodies::<S>(store, &stream, contents)?);
        problems.extend(check_snapshot(store, &history)?);
    }
    for (seq, notice) in expected_notices {
        if !notices.take(&notice) {
            problems.push(format!("the notice of event {seq} is missing, or was changed"));
        }
    }
    let rows = state.index_rows(&history.events);
    for table in S::TABLES.iter().filter(|table| table.since_format <= format.of_stream(&stream)) {
        let expected = rows.iter().filter(|row| row.table.name == table.name);
        let mut expected: BTreeMap<_, _> = expected.filter_map(|row| Some((row.n, row.cells.as_ref()?))).collect();
        for (n, stored) in store.audit().index_rows(table, &stream)? {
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

/// A part of a step's content, and the event that names it.
struct NamedContent {
    seq: u32,
    content: ContentRef,
    /// Whether a room keeps it, and may have been deleted with it.
    is_rooms: bool,
}

fn step_contents(history: &History<Tree>) -> Vec<NamedContent> {
    let mut rooms_steps = BTreeSet::new();
    let mut contents = Vec::new();
    for Logged { seq, event: Event { change, .. }, .. } in &history.events {
        let Some(step) = change.step_number() else { continue };
        rooms_steps.extend(change.step_opening().and_then(|opening| opening.room_id).map(|_| step));
        let is_rooms = rooms_steps.contains(&step);
        contents.extend(change.step_contents().map(|content| NamedContent { seq: *seq, content, is_rooms }));
    }
    contents
}

fn describe_unreadable(digest: Digest, fault: Fault) -> String {
    match fault {
        Fault::Refused(_) => format!("body {digest} is missing"),
        Fault::Damaged { why, .. } => why,
        fault => fault.to_string(),
    }
}

/// Reads each body, and checks that with it its event is what the chain's hash covers.
fn check_bodies<S: Fold>(store: &Store, stream: &str, contents: Vec<NamedContent>) -> Result<Vec<String>> {
    let kept = BTreeSet::from_iter(store.audit().kept_bodies(stream)?);
    let mut used = BTreeSet::new();
    let mut problems = Vec::new();
    let mut previous = Head::empty(stream);
    for link in store.audit().unchecked_links(S::LOG, stream)? {
        let previous = std::mem::replace(&mut previous, link.head());
        if link.seal.is_none() {
            continue;
        }
        let read = |reference: &BodyRef| {
            used.insert(reference.digest());
            store.bodies().content(reference).map_err(|fault| describe_unreadable(reference.digest(), fault))
        };
        match fill_references(&link.json, read).map(|whole| Link::after(previous, link.at, whole)) {
            Ok(whole) if whole.hash == link.hash => {}
            Ok(_) => {
                problems.push(format!("event {} was changed: with its bodies it does not match its hash", link.seq))
            }
            Err(why) => problems.push(format!("in event {}, {why}", link.seq)),
        }
    }
    for NamedContent { seq, content, is_rooms } in contents {
        match content_bodies(store.bodies(), content) {
            Ok(_) | Err(Fault::Refused(_)) if is_rooms => {}
            Ok(bodies) => used.extend(bodies.into_iter().map(|(name, _)| name.digest)),
            Err(fault) => problems.push(format!("in event {seq}, {}", describe_unreadable(content.digest, fault))),
        }
    }
    if problems.is_empty() {
        problems
            .extend(used.difference(&kept).map(|digest| format!("nothing keeps its body {digest} from being deleted")));
        problems
            .extend(kept.difference(&used).map(|digest| format!("body {digest} is kept for it, and no event has it")));
    }
    Ok(problems)
}

/// Compares a snapshot with the fold. One of another version is never used, so it cannot be wrong.
fn check_snapshot<S: Fold>(store: &Store, history: &History<S>) -> Result<Option<String>> {
    let stream = history.id.to_string();
    Ok(match store.snapshot(&stream, u32::MAX)? {
        StoredSnapshot::Missing => None,
        StoredSnapshot::Damaged => {
            Some("its snapshot is damaged; the server rebuilds it when the stream next wakes".into())
        }
        StoredSnapshot::Sound(stored) if stored.version != snapshot_version::<S>() => None,
        StoredSnapshot::Sound(stored) => {
            let seq = stored.head.version;
            let is_right = store.streams().has_event(S::LOG, &stream, stored.head)?
                && stored == snapshot_of(&history.fold(Some(seq))?, stored.head);
            (!is_right)
                .then(|| format!("its snapshot is not the state after event {seq}; delete that row of snapshots"))
        }
    })
}
