//! The three logs, and the check of a stream's hash chain.

use wardroom_schema::chain::{Head, Link};

/// The append-only log that holds one kind of stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    Assignments,
    Rooms,
    Units,
}

impl Log {
    pub const ALL: [Self; 3] = [Self::Assignments, Self::Rooms, Self::Units];
}

/// Verifies `links` from `head`. Returns the new head, or what is wrong with them.
pub fn check_chain(mut head: Head, links: &[Link]) -> Result<Head, String> {
    for link in links {
        if link.seq != head.version + 1 {
            return Err(format!("event {} is missing", head.version + 1));
        }
        if !link.follows(head) {
            return Err(format!("event {} was changed: it does not match its hash", link.seq));
        }
        head = link.head();
    }
    Ok(head)
}
