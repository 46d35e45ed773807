//! Whether there is room for new work: on the disk, and in its person's quota.

use wardroom_schema::{Person, Refusal};

use crate::context::RuntimeContext;

/// Unless `limits.stored_bytes` is set, a person may store this many times the room that is left. One person can then
/// fill three quarters of a disk of any size, and those who store less always have room.
const MAX_STORED_PER_FREE_BYTE: u64 = 3;

impl RuntimeContext {
    /// Whether the disk is so full that new work is refused, and no turn starts.
    pub fn is_disk_full(&self) -> bool {
        self.journal().disk_room() == Some(0)
    }

    /// Refuses growth that can wait. Call it after a repeated request has been recognised, and where possible within
    /// the actor's command, so that it sees every append before it.
    pub(crate) fn check_storage(&self, person: &Person) -> Result<(), Refusal> {
        let room = self.journal().disk_room();
        if room == Some(0) {
            return Err(Refusal::DiskFull);
        }
        let configured = self.policy().limits.stored_bytes.map(|size| size.0);
        let Some(limit) = configured.or(room.map(|room| room.saturating_mul(MAX_STORED_PER_FREE_BYTE))) else {
            return Ok(());
        };
        // A count that cannot be read stops nobody. `verify` reports it.
        if !person.is_operator() && self.journal().stores_more_than(person, limit).unwrap_or(false) {
            return Err(Refusal::StorageQuota);
        }
        Ok(())
    }
}
