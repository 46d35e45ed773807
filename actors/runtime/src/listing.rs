//! One page of roots, rooms or units: the rows that pass a listing's own filters, its dates and its search. This blocks.

use std::collections::VecDeque;

use wardroom_core::{
    Log, Result,
    search::{Query, Readership, RowKey},
};
use wardroom_schema::{
    RoomId, RootId, Text, UnitId,
    room::ListedRoom,
    search::{Hits, TimeBound},
};
use wardroom_store::RowRange;

use crate::{access::Caller, context::RuntimeContext, paging::person_filter, search::Matcher};

/// A page ends early once it has turned down this many rows, or read this much of their text.
const MAX_REJECTED_ROWS: u32 = 1000;
const MAX_BYTES_READ: usize = 32 << 20;

/// What a listing's query in the store gives for each row.
pub(crate) trait ListedRow {
    const LOG: Log;
    type Id: ToString;

    fn key(&self) -> RowKey;

    fn id_of(key: RowKey) -> Self::Id;
}

impl ListedRow for RootId {
    const LOG: Log = Log::Assignments;
    type Id = Self;

    fn key(&self) -> RowKey {
        RowKey::of_stream(self.0)
    }

    fn id_of(key: RowKey) -> Self {
        Self(key.ulid)
    }
}

impl ListedRow for ListedRoom {
    const LOG: Log = Log::Rooms;
    type Id = RoomId;

    fn key(&self) -> RowKey {
        RowKey::of_stream(self.id.0)
    }

    fn id_of(key: RowKey) -> Self::Id {
        RoomId(key.ulid)
    }
}

impl ListedRow for UnitId {
    const LOG: Log = Log::Units;
    type Id = Self;

    fn key(&self) -> RowKey {
        RowKey { ulid: self.root.0, n: self.n }
    }

    fn id_of(key: RowKey) -> Self {
        Self { root: RootId(key.ulid), n: key.n }
    }
}

/// The parameters that all three listings take.
pub(crate) struct Listing<'a> {
    pub q: Option<&'a Text>,
    pub since: Option<TimeBound>,
    pub until: Option<TimeBound>,
    pub after: Option<RowKey>,
    pub size: u32,
}

pub(crate) struct ListingPage<T: ListedRow> {
    pub rows: Vec<T>,
    pub next: Option<T::Id>,
    /// These two are set for a search.
    pub hits: Option<Hits>,
    pub index_behind: Option<bool>,
}

impl Listing<'_> {
    /// `list` gives up to so many rows of a range, newest first, and `keep` is a further test of each.
    pub fn page<T: ListedRow>(
        &self,
        context: &RuntimeContext,
        caller: &Caller,
        list: impl Fn(&RowRange, u32) -> Result<Vec<T>>,
        keep: impl Fn(&T) -> Result<bool>,
    ) -> Result<ListingPage<T>> {
        let now = context.world().now();
        let range = RowRange {
            below: self.after,
            since: self.since.map(|since| since.as_start(now)),
            until: self.until.map(|until| until.as_end(now)),
        };
        let mut page = ListingPage::<T> { rows: Vec::new(), next: None, hits: None, index_behind: None };
        let mut search = None;
        if let Some(query) = Query::parse(self.q.map_or("", |q| q))? {
            let reader = person_filter(caller)?.map(|person| (person, Readership::of_owners(&context.policy())));
            let matcher = Matcher { store: context.store(), log: T::LOG, query, reader, bytes_read: 0 };
            page.index_behind = Some(!context.indexer().catch_up(T::LOG)?);
            page.hits = Some(Hits::new());
            search = Some((matcher.candidates(&range), matcher));
        }
        let mut listed = RowCursor { list, range, read_size: self.size + 1, rows: VecDeque::new(), has_more: true };
        let (mut below, mut rejected) = (self.after, 0);
        loop {
            // The index and the listing each skip ahead to the other's next row.
            let mut candidate = None;
            if let Some((candidates, _)) = &mut search {
                let Some(next) = candidates.next_below(below)? else { break };
                below = Some(candidate.insert(next).row.successor());
            }
            let Some(key) = listed.seek(below)? else { break };
            if candidate.as_ref().is_some_and(|candidate| candidate.row != key) {
                below = Some(key.successor());
                continue;
            }
            below = Some(key);
            let Some(row) = listed.rows.pop_front() else { break };
            let hits = match (&mut search, &candidate) {
                (Some((_, matcher)), Some(candidate)) => Some(matcher.hits(candidate)?),
                _ => None,
            };
            if hits.as_ref().is_some_and(Vec::is_empty) || !keep(&row)? {
                rejected += 1;
            } else if page.rows.len() == self.size as usize {
                page.next = page.rows.last().map(|last| T::id_of(last.key()));
                break;
            } else {
                page.rows.push(row);
                if let Some((all, hits)) = page.hits.as_mut().zip(hits) {
                    all.insert(T::id_of(key).to_string(), hits);
                }
            }
            let bytes_read = search.as_ref().map_or(0, |(_, matcher)| matcher.bytes_read);
            if rejected >= MAX_REJECTED_ROWS || bytes_read >= MAX_BYTES_READ {
                page.next = Some(T::id_of(key));
                break;
            }
        }
        Ok(page)
    }
}

/// The rows of a listing, newest first, read a page at a time.
struct RowCursor<T, L> {
    list: L,
    range: RowRange,
    read_size: u32,
    rows: VecDeque<T>,
    has_more: bool,
}

impl<T: ListedRow, L: Fn(&RowRange, u32) -> Result<Vec<T>>> RowCursor<T, L> {
    /// Drops the rows whose keys are not less than `below`, and returns the key of the next.
    fn seek(&mut self, below: Option<RowKey>) -> Result<Option<RowKey>> {
        while self.rows.pop_front_if(|row| below.is_some_and(|below| row.key() >= below)).is_some() {}
        if self.rows.is_empty() && self.has_more {
            self.rows = (self.list)(&RowRange { below, ..self.range }, self.read_size)?.into();
            self.has_more = self.rows.len() == self.read_size as usize;
        }
        Ok(self.rows.front().map(T::key))
    }
}
