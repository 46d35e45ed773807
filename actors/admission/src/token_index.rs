//! Which trees each token has work in, so that a revocation need visit no others.

use std::collections::{BTreeMap, BTreeSet};

use wardroom_schema::{AssignmentId, RootId, TokenId};
use wardroom_tree::{CommitSummary, SchedulingStage};

#[derive(Default)]
pub struct TokenIndex {
    /// The trees that each token started, while they have live work or an open wait.
    started: BTreeMap<TokenId, BTreeSet<RootId>>,
    /// The assignments whose running turn each token claimed.
    claimed: BTreeMap<TokenId, BTreeSet<AssignmentId>>,
    claimers: BTreeMap<AssignmentId, TokenId>,
}

fn remove_from<T: Ord>(sets: &mut BTreeMap<TokenId, BTreeSet<T>>, token: TokenId, item: &T) {
    if sets.get_mut(&token).is_some_and(|set| set.remove(item) && set.is_empty()) {
        sets.remove(&token);
    }
}

impl TokenIndex {
    pub fn apply(&mut self, summary: &CommitSummary) {
        match summary.token {
            Some(token) if summary.is_unfinished => self.add_started(token, summary.root),
            Some(token) => remove_from(&mut self.started, token, &summary.root),
            None => {}
        }
        for update in &summary.updates {
            if let Some(token) = self.claimers.remove(&update.id) {
                remove_from(&mut self.claimed, token, &update.id);
            }
            if let SchedulingStage::Running(running) = &update.stage
                && let Some(token) = running.worker
            {
                self.claimers.insert(update.id, token);
                self.claimed.entry(token).or_default().insert(update.id);
            }
        }
    }

    pub fn add_started(&mut self, token: TokenId, root: RootId) {
        self.started.entry(token).or_default().insert(root);
    }

    /// Drops a damaged tree, whose token can no longer be read.
    pub fn forget_tree(&mut self, root: RootId) {
        self.started.retain(|_, roots| {
            roots.remove(&root);
            !roots.is_empty()
        });
        for (id, token) in self.claimers.extract_if(.., |id, _| id.root == root) {
            remove_from(&mut self.claimed, token, &id);
        }
    }

    /// The trees that a token started or holds a turn in. One may come more than once.
    pub fn roots_of(&self, token: TokenId) -> impl Iterator<Item = RootId> {
        let claimed = self.claimed.get(&token).into_iter().flatten().map(|id| id.root);
        self.started.get(&token).into_iter().flatten().copied().chain(claimed)
    }

    pub fn is_empty(&self) -> bool {
        self.started.is_empty() && self.claimers.is_empty()
    }
}
