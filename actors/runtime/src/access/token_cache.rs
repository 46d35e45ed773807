//! What each recently used token stands for, so that a request need not read the store.

use std::{
    collections::{HashMap, HashSet},
    sync::Mutex,
};

use dashmap::DashMap;
use wardroom_core::lock;
use wardroom_schema::{RoomId, TokenId, chain::Digest, token::Grant};

/// The cache is emptied when it reaches this many tokens.
const MAX_CACHED_TOKENS: usize = 50_000;

/// Tokens that leave the cache together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum TokenGroup {
    Issued(TokenId),
    Room(RoomId),
}

#[derive(Default)]
pub(super) struct TokenCache {
    tokens: DashMap<Digest, (TokenId, Grant)>,
    /// Locked for each change to `tokens`.
    groups: Mutex<CachedGroups>,
}

#[derive(Default)]
struct CachedGroups {
    hashes: HashMap<TokenGroup, HashSet<Digest>>,
    evictions: u64,
}

impl TokenCache {
    pub fn get(&self, hash: &Digest) -> Option<(TokenId, Grant)> {
        self.tokens.get(hash).map(|token| token.clone())
    }

    /// The number of evictions so far. Take it before reading a token from the store, and pass it to `insert`.
    pub fn evictions(&self) -> u64 {
        lock(&self.groups).evictions
    }

    /// Caches a token, unless an eviction since it was read may have been its revocation.
    pub fn insert(&self, hash: Digest, id: TokenId, grant: Grant, evictions: u64) {
        let mut groups = lock(&self.groups);
        if groups.evictions != evictions {
            return;
        }
        if self.tokens.len() >= MAX_CACHED_TOKENS {
            self.tokens.clear();
            groups.hashes.clear();
        }
        groups.hashes.entry(grant.room().map_or(TokenGroup::Issued(id), TokenGroup::Room)).or_default().insert(hash);
        self.tokens.insert(hash, (id, grant));
    }

    pub fn evict(&self, group: TokenGroup) {
        let mut groups = lock(&self.groups);
        groups.evictions += 1;
        for hash in groups.hashes.remove(&group).unwrap_or_default() {
            self.tokens.remove(&hash);
        }
    }
}
