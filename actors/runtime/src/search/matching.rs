//! Confirming a candidate of the index from its events. Only texts that the caller may read are looked at, so a row is
//! found, and quoted, by those alone.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_core::{
    Log, Result,
    search::{FoldedText, Query, Readership, Term, snippet},
};
use wardroom_schema::{Person, search::Hit};
use wardroom_store::{Candidate, Candidates, RowRange, Store};

use super::texts::{SearchText, TextReader};

const MAX_HITS_PER_ROW: usize = 3;

/// One caller's query in one log.
pub(crate) struct Matcher<'a> {
    pub store: &'a Store,
    pub log: Log,
    pub query: Query,
    /// A person, and the readerships that they are in. `None` for the operator, who is in all.
    pub reader: Option<(Person, Vec<Readership>)>,
    /// The size of the texts that have been looked at.
    pub bytes_read: usize,
}

/// A row's hits so far.
struct RowHits {
    /// The phrases that have yet to be found, by their places in the query.
    missing: BTreeSet<usize>,
    /// The hits that were the first for a phrase, and the others.
    first: Vec<Hit>,
    further: Vec<Hit>,
}

impl<'a> Matcher<'a> {
    pub fn candidates(&self, range: &RowRange) -> Candidates<'a> {
        let reader_terms: Option<Vec<Term>> = (self.reader.as_ref())
            .map(|(person, readerships)| readerships.iter().map(|readership| readership.term(person)).collect());
        let phrases = &self.query.phrases;
        self.store.search().candidates(self.log, phrases, reader_terms.as_deref(), self.seeks_in_names(), range)
    }

    /// The only such name on a person's roots is their own, and a part of that would find them all.
    fn seeks_in_names(&self) -> bool {
        self.reader.is_none() || self.log != Log::Assignments
    }

    /// The candidate's hits, in the order of their events. Empty unless it has every phrase.
    pub fn hits(&mut self, candidate: &Candidate) -> Result<Vec<Hit>> {
        match self.read_hits(candidate) {
            Err(fault) if fault.is_retryable() => Err(fault),
            // A stream that is damaged, or was deleted meanwhile, is not found.
            hits => Ok(hits.unwrap_or_default()),
        }
    }

    fn read_hits(&mut self, Candidate { row, events }: &Candidate) -> Result<Vec<Hit>> {
        let Self { store, log, .. } = *self;
        let stream = row.stream(log);
        let is_readable = |owner: &Person| self.reader.as_ref().is_none_or(|(person, _)| person == owner);
        let Some(owner) = store.search().owner(log, &stream)?.filter(is_readable) else { return Ok(Vec::new()) };
        let readerships = self.reader.as_ref().map(|(_, readerships)| &readerships[..]);
        let mut reader = TextReader::new(store, log, row.ulid, owner, readerships);

        let mut phrases_by_run = BTreeMap::<_, Vec<_>>::new();
        for (phrase, runs) in events.iter().enumerate() {
            for run in runs {
                phrases_by_run.entry((*run.start(), *run.end())).or_default().push(phrase);
            }
        }
        let mut hits = RowHits { missing: (0..events.len()).collect(), first: Vec::new(), further: Vec::new() };
        // Runs of different readerships overlap, and no event is read twice.
        let mut read_through = 0;
        for ((first, last), phrases) in phrases_by_run {
            let after = read_through.max(first.saturating_sub(1));
            let is_needed = hits.first.len() + hits.further.len() < MAX_HITS_PER_ROW
                || phrases.iter().any(|phrase| hits.missing.contains(phrase));
            if !is_needed || after >= last {
                continue;
            }
            for link in store.streams().checked_links(log, &stream, after, last - after)? {
                let (event_row, texts) = reader.read(&link)?;
                for text in texts.into_iter().filter(|_| event_row == *row) {
                    self.bytes_read += text.text.len();
                    self.match_text(link.seq, text, &mut hits);
                }
            }
            read_through = last;
        }
        if !hits.missing.is_empty() {
            return Ok(Vec::new());
        }
        let mut shown: Vec<_> = hits.first.into_iter().chain(hits.further).take(MAX_HITS_PER_ROW).collect();
        shown.sort_by_key(|hit| hit.seq);
        Ok(shown)
    }

    fn match_text(&self, seq: u32, text: SearchText, hits: &mut RowHits) {
        let folded = FoldedText::new(&text.text);
        let by_part = text.is_found_by_part && self.seeks_in_names();
        let (mut first_at, mut further_at) = (None, None);
        for (place, phrase) in self.query.phrases.iter().enumerate() {
            let at = phrase.find_in(&folded).or_else(|| (by_part && phrase.is_part_of(&folded)).then_some(0));
            if at.is_some() && hits.missing.remove(&place) {
                first_at = first_at.or(at);
            }
            further_at = further_at.or(at);
        }
        let Some(at) = first_at.or(further_at) else { return };
        let SearchText { field, assignment_id, step_id, text, .. } = text;
        let hit = Hit { field, seq, assignment_id, step_id, snippet: snippet(&text, at) };
        let is_repeat = |earlier: &Hit| earlier.snippet == hit.snippet && earlier.field == hit.field;
        if first_at.is_some() {
            hits.first.push(hit);
        } else if hits.further.len() < MAX_HITS_PER_ROW && !hits.first.iter().chain(&hits.further).any(is_repeat) {
            hits.further.push(hit);
        }
    }
}
