//! Losing and damaging snapshots. Whatever becomes of a stream's snapshot, waking must give the fold of its log.

use wardroom_core::{Fold, Result};
use wardroom_runtime::shell::{read_history, read_state, snapshot_of};
use wardroom_store::{Store, StoredSnapshot};
use wardroom_tree::Tree;
use wardroom_unit::Shipment;

use super::{InjectedFault, Sim};

impl Sim {
    /// Call between commits.
    pub(super) fn maybe_harm_a_snapshot(&self) -> Result<()> {
        let loses = self.should_inject(InjectedFault::LostSnapshot);
        if !loses && !self.should_inject(InjectedFault::DamagedSnapshot) {
            return Ok(());
        }
        let store = self.memory.store();
        let Some(stream) = self.dice.pick(store.audit().stream_ids("", u32::MAX)?) else { return Ok(()) };
        let StoredSnapshot::Sound(snapshot) = store.snapshot(&stream, u32::MAX)? else { return Ok(()) };
        self.check_waking(&store, &stream, "as it was")?;
        // Another digit leaves it JSON that can be read, so that only the checksum can tell.
        let damaged = snapshot.state.replacen(":1,", ":2,", 1) + " ";
        self.memory.overwrite_snapshot(&stream, (!loses).then_some(&damaged))?;
        self.count("snapshot", if loses { "lost" } else { "damaged" });
        self.check_waking(&store, &stream, "harmed")
    }

    /// Deletes the damaged snapshots that no wake has replaced, since `verify` would report them.
    pub(super) fn drop_damaged_snapshots(&self) -> Result<()> {
        let store = self.memory.store();
        for stream in store.audit().stream_ids("", u32::MAX)? {
            if matches!(store.snapshot(&stream, u32::MAX)?, StoredSnapshot::Damaged) {
                self.memory.overwrite_snapshot(&stream, None)?;
            }
        }
        Ok(())
    }

    fn check_waking(&self, store: &Store, stream: &str, snapshot: &str) -> Result<()> {
        let is_the_fold = match (stream.parse(), stream.parse()) {
            (Ok(root), _) => wakes_to_the_fold::<Tree>(store, root)?,
            (_, Ok(shipment)) => wakes_to_the_fold::<Shipment>(store, shipment)?,
            (Err(_), Err(_)) => true,
        };
        if !is_the_fold {
            self.record_violation(format!(
                "{stream} wakes to another state than its log's, with its snapshot {snapshot}"
            ));
        }
        Ok(())
    }
}

fn wakes_to_the_fold<S: Fold>(store: &Store, id: S::Id) -> Result<bool> {
    let (woken, history) = (read_state::<S>(store, id, None)?, read_history::<S>(store, id)?);
    Ok(snapshot_of(&woken.state, woken.head) == snapshot_of(&history.fold(None)?, history.head))
}
