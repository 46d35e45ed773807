//! How many live assignments each owner has.

use std::{collections::HashMap, sync::Arc};

use wardroom_core::work_owner::WorkOwner;

#[derive(Default)]
pub struct LiveWork(HashMap<Arc<WorkOwner>, u32>);

impl LiveWork {
    /// Counts one more assignment. Returns the one copy of `owner` that serves all its work.
    pub fn add(&mut self, owner: Arc<WorkOwner>) -> Arc<WorkOwner> {
        let entry = self.0.entry(owner);
        let shared = entry.key().clone();
        *entry.or_default() += 1;
        shared
    }

    pub fn remove(&mut self, owner: &WorkOwner) {
        let Some(count) = self.0.get_mut(owner) else { return };
        *count -= 1;
        if *count == 0 {
            self.0.remove(owner);
        }
    }

    pub fn count(&self, owner: &WorkOwner) -> u32 {
        self.0.get(owner).copied().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
