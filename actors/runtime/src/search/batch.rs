//! Turning a log's next events into parts of the index. A row's events share a part, so that a tree adds few rows.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};

use wardroom_core::{
    Log, Result,
    search::{IndexBatch, IndexPart, Readership, RowKey, add_fragment_terms, add_word_terms, stream_ulid},
};
use wardroom_schema::{Person, chain::Link};
use wardroom_store::Store;

use super::texts::{SearchText, TextReader};

/// These two bound how long a batch holds the writer. One event's texts are never split, and may exceed the second.
const MAX_BATCH_EVENTS: u32 = 2048;
const MAX_BATCH_TEXT_BYTES: usize = 128 << 10;
/// A search reads all of a part's events to find its words.
const MAX_PART_EVENTS: u32 = 64;
/// A part with this many terms takes no further event, since it is deleted in one commit.
const MAX_PART_TERMS: usize = 1000;

/// The batch for a log's next events, or `None` if all are indexed.
pub(super) fn next_batch(store: &Store, log: Log) -> Result<Option<IndexBatch>> {
    let mut builder = BatchBuilder { store, log, readers: HashMap::new(), parts: BTreeMap::new(), text_bytes: 0 };
    let mut through = None;
    for event in store.search().unindexed_events(log, MAX_BATCH_EVENTS)? {
        through = Some(event.position);
        // An event that is damaged, or is being deleted, must not hold up the others.
        if let Some((stream, link)) = event.content
            && let Err(fault) = builder.add_event(stream, &link)
            && fault.is_retryable()
        {
            return Err(fault);
        }
        if builder.text_bytes >= MAX_BATCH_TEXT_BYTES {
            break;
        }
    }
    let mut parts: Vec<_> = builder.parts.into_values().flatten().collect();
    for part in &mut parts {
        part.terms.sort_unstable();
        part.terms.dedup();
    }
    Ok(through.map(|through| IndexBatch { log, through, parts }))
}

struct BatchBuilder<'a> {
    store: &'a Store,
    log: Log,
    /// `None` for a stream that has been deleted.
    readers: HashMap<String, Option<TextReader<'a>>>,
    parts: BTreeMap<(RowKey, Readership), Vec<IndexPart>>,
    text_bytes: usize,
}

impl BatchBuilder<'_> {
    fn add_event(&mut self, stream: String, link: &Link) -> Result<()> {
        let Self { store, log, .. } = *self;
        let reader = match self.readers.entry(stream) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let found = stream_ulid(new.key()).zip(store.search().owner(log, new.key())?);
                new.insert(found.map(|(ulid, owner)| TextReader::new(store, log, ulid, owner, None)))
            }
        };
        let Some(reader) = reader else { return Ok(()) };
        let (row, texts) = reader.read(link)?;
        let owner = reader.owner.clone();
        for text in texts {
            self.add_text(row, link.seq, &owner, text);
        }
        Ok(())
    }

    fn add_text(&mut self, row: RowKey, seq: u32, owner: &Person, text: SearchText) {
        let parts = self.parts.entry((row, text.readership.clone())).or_default();
        let has_room = |part: &&mut IndexPart| {
            *part.events.end() == seq
                || seq.saturating_sub(*part.events.start()) < MAX_PART_EVENTS && part.terms.len() < MAX_PART_TERMS
        };
        let part = match parts.last_mut().filter(has_room) {
            Some(part) => part,
            None => parts.push_mut(IndexPart { row, events: seq..=seq, terms: vec![text.readership.term(owner)] }),
        };
        part.events = *part.events.start()..=seq;
        add_word_terms(&text.text, &mut part.terms);
        if text.is_found_by_part {
            add_fragment_terms(&text.text, &mut part.terms);
        }
        self.text_bytes += text.text.len();
    }
}
