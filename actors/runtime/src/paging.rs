//! What every listing shares: its pages, and whose entries it shows.

use wardroom_schema::{Person, Refusal};

use crate::access::Caller;

/// The size of a page: what the caller asks for, up to `max`.
pub fn page_size(limit: Option<u32>, default: u32, max: u32) -> Result<u32, Refusal> {
    match limit {
        Some(0) => Err(Refusal::invalid("limit must be at least 1")),
        limit => Ok(limit.unwrap_or(default).min(max)),
    }
}

/// Takes a page from `size + 1` ids, with the cursor for the next if there is one.
pub fn page<T: Clone>(mut ids: Vec<T>, size: u32) -> (Vec<T>, Option<T>) {
    let more = ids.len() > size as usize;
    ids.truncate(size as usize);
    let next = if more { ids.last().cloned() } else { None };
    (ids, next)
}

/// The person to whom a listing is confined. The operator sees everyone's.
pub fn person_filter(caller: &Caller) -> Result<Option<Person>, Refusal> {
    if caller.is_operator() { Ok(None) } else { caller.person().map(Some) }
}
