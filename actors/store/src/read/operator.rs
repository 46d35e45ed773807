//! What the operator must attend to: a restored backup, held work, uncertain effects and damaged streams.

use wardroom_core::Result;
use wardroom_schema::Timestamp;

use super::Store;

/// How much waits for the operator.
pub struct OperatorCounts {
    pub uncertain_effects: i64,
    /// The roots and units that a restore holds.
    pub held: i64,
    pub damaged_streams: usize,
}

impl Store {
    /// When the backup was taken, if this database is a backup on which no server has finished booting.
    pub fn backup_taken_at(&self) -> Result<Option<Timestamp>> {
        self.readers.query_first("SELECT taken_at FROM backup", [], |row| row.get(0).map(Timestamp))
    }

    /// Whether the last server was asked to stop, and did not simply die.
    pub fn was_stopped_orderly(&self) -> Result<bool> {
        self.readers.exists("SELECT 1 FROM orderly_stop", [])
    }

    pub fn operator_counts(&self) -> Result<OperatorCounts> {
        let sql = "SELECT (SELECT count(*) FROM effects WHERE state = 'uncertain')
                        + (SELECT count(*) FROM unit_effects WHERE state = 'uncertain'),
                          (SELECT count(*) FROM held_roots) + (SELECT count(*) FROM units WHERE state = 'held')";
        let counts = self.readers.query_first(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let (uncertain_effects, held) = counts.unwrap_or_default();
        Ok(OperatorCounts { uncertain_effects, held, damaged_streams: self.damaged.count() })
    }
}
