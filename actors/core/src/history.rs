//! Folding events that were read back, and may not be what was written.

use std::panic::{AssertUnwindSafe, catch_unwind};

use wardroom_schema::{
    body::with_references,
    chain::{Head, Link, Logged},
};

use crate::{Fault, Fold, Result, check_chain};

/// All of a stream's events, checked against their chain.
pub struct History<S: Fold> {
    pub id: S::Id,
    pub head: Head,
    pub events: Vec<Logged<S::Event>>,
}

impl<S: Fold> History<S> {
    /// For links that come from outside the store, such as an export's.
    pub fn from_links(id: S::Id, links: &[Link]) -> Result<Self> {
        check_chain(Head::empty(&id.to_string()), links).map_err(|why| damaged::<S>(id, why))?;
        Self::decode_all(id, links)
    }

    /// Decodes `links`, which must be a whole chain that has been checked.
    pub fn decode_all(id: S::Id, links: &[Link]) -> Result<Self> {
        let head = links.last().ok_or(Fault::not_found(S::NOUN))?.head();
        Ok(Self { id, head, events: links.iter().map(|link| decode::<S>(id, link)).collect::<Result<_>>()? })
    }

    /// The state after event `seq`, or after the last.
    pub fn fold(&self, seq: Option<u32>) -> Result<S> {
        self.walk(seq, |_, _| ())
    }

    /// Folds, and calls `each` with every event and the state after it.
    pub fn walk(&self, until: Option<u32>, mut each: impl FnMut(&S, &Logged<S::Event>)) -> Result<S> {
        let mut state = begin_stored(self.id, &self.events[0].event)?;
        for logged in self.events.iter().take_while(|logged| logged.seq <= until.unwrap_or(u32::MAX).max(1)) {
            apply_stored(self.id, &mut state, logged)?;
            each(&state, logged);
        }
        Ok(state)
    }
}

pub fn decode<S: Fold>(id: S::Id, link: &Link) -> Result<Logged<S::Event>> {
    let decode = || S::decode(&link.json);
    let event = if link.seal.is_some() { with_references(decode) } else { decode() };
    let event = event.map_err(|error| damaged::<S>(id, format!("event {} cannot be read: {error}", link.seq)))?;
    Ok(Logged { seq: link.seq, at: link.at, event })
}

/// As `Fold::initial_state`.
pub fn begin_stored<S: Fold>(id: S::Id, first: &S::Event) -> Result<S> {
    S::initial_state(id, first).ok_or_else(|| damaged::<S>(id, "event 1 begins nothing".into()))
}

/// As `Fold::apply`. A file can be rewritten with its hashes, and may then name what never existed.
pub fn apply_stored<S: Fold>(id: S::Id, state: &mut S, logged: &Logged<S::Event>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(|| state.apply(logged)))
        .map_err(|_| damaged::<S>(id, format!("event {} does not follow from those before it", logged.seq)))
}

fn damaged<S: Fold>(id: S::Id, why: String) -> Fault {
    Fault::Damaged { stream: id.to_string(), why }
}
