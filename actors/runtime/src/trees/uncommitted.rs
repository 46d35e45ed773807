//! The trees whose first commit is in flight. The supervisor does not know of them yet, and a revocation must find them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use wardroom_core::lock;
use wardroom_schema::{RootId, TokenId};

#[derive(Clone, Default)]
pub(super) struct UncommittedRoots(Arc<Mutex<BTreeMap<RootId, TokenId>>>);

/// Lists a root until it is dropped. It travels in the first command's answer, which follows the commit's summary.
pub(super) struct UncommittedRoot(UncommittedRoots, RootId);

impl Drop for UncommittedRoot {
    fn drop(&mut self) {
        lock(&self.0.0).remove(&self.1);
    }
}

impl UncommittedRoots {
    pub fn add(&self, root: RootId, token: TokenId) -> UncommittedRoot {
        lock(&self.0).insert(root, token);
        UncommittedRoot(self.clone(), root)
    }

    pub fn started_by(&self, tokens: &BTreeSet<TokenId>) -> Vec<RootId> {
        lock(&self.0).iter().filter(|(_, token)| tokens.contains(token)).map(|(&root, _)| root).collect()
    }
}
