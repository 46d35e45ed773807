//! Finding all that is one person's, in order to erase it.

use std::sync::LazyLock;

use rusqlite::params;
use wardroom_core::Result;
use wardroom_schema::{Person, RoomId, RootId, ShipmentId, TokenId};

use super::{Store, pool::Readers, tokens::HOLDER_NAME};
use crate::sql::parse_column;

/// Selects the ids of the person `?1`'s own tokens, and those of the runtimes that work for them.
pub(crate) static PERSONS_TOKENS: LazyLock<String> = LazyLock::new(|| {
    format!(
        "SELECT id FROM tokens INDEXED BY tokens_by_holder WHERE room_id IS NULL AND {HOLDER_NAME} = ?1
         AND CASE WHEN json_valid(grants) THEN json_extract(grants, '$.kind') = 'person' END
         UNION ALL SELECT id FROM tokens INDEXED BY tokens_by_person WHERE room_id IS NULL
         AND CASE WHEN json_valid(grants) THEN json_extract(grants, '$.person') END = ?1"
    )
});

/// Selects the trees of the person `?1`, and the forks of their work, each with whether it is live.
const PERSONS_TREES: &str = "SELECT stream, live FROM roots WHERE person = ?1
    UNION ALL SELECT stream, live FROM fork_subjects CROSS JOIN roots USING (stream) WHERE fork_subjects.person = ?1";

pub struct PeopleStore<'a>(&'a Readers);

impl Store {
    pub fn people(&self) -> PeopleStore<'_> {
        PeopleStore(&self.readers)
    }
}

impl PeopleStore<'_> {
    /// Those whose erasure has begun and has yet to finish.
    pub fn being_erased(&self) -> Result<Vec<Person>> {
        self.0.query_all("SELECT person FROM erasures", [], |row| Ok(row.get_ref(0)?.as_str()?.into()))
    }

    /// Revoked and expired ones too.
    pub fn tokens(&self, person: &Person) -> Result<Vec<TokenId>> {
        self.0.query_all(&PERSONS_TOKENS, [&**person], |row| parse_column(row, 0))
    }

    pub fn trees(&self, person: &Person, limit: u32) -> Result<Vec<RootId>> {
        self.0.query_all(&format!("{PERSONS_TREES} LIMIT ?2"), params![&**person, limit], |row| parse_column(row, 0))
    }

    /// Those of `trees` that have live work or an open wait.
    pub fn unfinished_trees(&self, person: &Person) -> Result<Vec<RootId>> {
        let sql = format!(
            "SELECT stream FROM ({PERSONS_TREES}) tree
             WHERE live OR EXISTS (SELECT 1 FROM waits WHERE stream = tree.stream)"
        );
        self.0.query_all(&sql, [&**person], |row| parse_column(row, 0))
    }

    pub fn rooms(&self, person: &Person) -> Result<Vec<RoomId>> {
        self.0.query_all("SELECT stream FROM rooms WHERE person = ?", [&**person], |row| parse_column(row, 0))
    }

    pub fn shipments(&self, person: &Person) -> Result<Vec<ShipmentId>> {
        let sql = "SELECT stream FROM units WHERE person = ? AND n = 0";
        self.0.query_all(sql, [&**person], |row| parse_column(row, 0))
    }

    /// How many outward actions of these trees or shipments may or may not have happened.
    pub fn unsettled_effects(&self, streams: &[String]) -> Result<usize> {
        let count = |table| {
            format!("(SELECT count(*) FROM {table} WHERE stream = ?1 AND +state NOT IN ('accepted', 'refused'))")
        };
        let sql = format!("SELECT {} + {}", count("effects"), count("unit_effects"));
        streams.iter().map(|stream| Ok(self.0.query_first(&sql, [stream], |row| row.get(0))?.unwrap_or(0))).sum()
    }
}
