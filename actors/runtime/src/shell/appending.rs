//! Turning what a command decided into one append.

use wardroom_core::{BodyReader, Fold, LinkedEvent, Result, write::Write};
use wardroom_schema::chain::Logged;
use wardroom_store::{Append, StreamExtension};

use super::LoadedState;

/// Chains `events`, which `loaded` has already applied, and moves its head past them.
pub(super) fn append_of<S: Fold>(
    stream: &str,
    loaded: &mut LoadedState<S>,
    events: &[Logged<S::Event>],
    mut writes: Vec<Write>,
    reader: &BodyReader,
) -> Result<Append> {
    let from = loaded.head;
    let mut links = Vec::with_capacity(events.len());
    for logged in events {
        let LinkedEvent { link, body_writes } =
            reader.link(stream, loaded.head, logged.at, S::encode(&logged.event))?;
        writes.extend(body_writes);
        loaded.head = link.head();
        loaded.lag.add(&link);
        links.push(link);
    }
    let rows = loaded.state.index_rows(events);
    Ok(Append { extension: Some(StreamExtension { log: S::LOG, stream: stream.into(), from, links, rows }), writes })
}
