//! Idempotency keys. A request's first answer is stored in the same transaction as the work that it reports.

use std::sync::Arc;

use dashmap::DashMap;
use hmac::Mac;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::sync::{Mutex, OwnedMutexGuard};
use wardroom_core::{
    Fault, Result,
    mac::hmac_of,
    world::World,
    write::{LockedKey, Write},
};
use wardroom_schema::{
    Person, Refusal,
    body::{from_stored_json, stored_json},
    chain::Digest,
};
use wardroom_store::Store;

use super::Caller;

const MAX_KEY_BYTES: usize = 255;

type KeyLocks = Arc<DashMap<Digest, Arc<Mutex<()>>>>;

pub struct IdempotencyKeys {
    locks: KeyLocks,
    store: Store,
    world: World,
}

/// A request's hold on, or wait for, one key's lock. The last guard to be dropped removes the lock from the map.
struct KeyLockGuard {
    locks: KeyLocks,
    key: Digest,
    guard: Option<OwnedMutexGuard<()>>,
}

impl Drop for KeyLockGuard {
    fn drop(&mut self) {
        self.guard = None;
        self.locks.remove_if(&self.key, |_, lock| Arc::strong_count(lock) == 1);
    }
}

/// One request's idempotency key, if it has one, with any answer already stored under it.
#[derive(Clone)]
pub struct IdempotencyKey {
    locked: Option<Arc<LockedKey>>,
    stored_parts: Arc<[String]>,
    /// The seed from which the answer's tokens are derived. Computing it needs the caller's own token, which is never
    /// stored.
    seed: [u8; 32],
}

fn scoped_key(scope: &str, route: &str, key: &str) -> Result<Digest, Refusal> {
    if key.is_empty() || key.len() > MAX_KEY_BYTES {
        return Err(Refusal::invalid(format!("an Idempotency-Key is 1 to {MAX_KEY_BYTES} bytes")));
    }
    Ok(Digest::of_parts(&[scope, route, key]))
}

impl IdempotencyKeys {
    pub const MAX_KEY_BYTES: usize = MAX_KEY_BYTES;

    pub fn new(store: Store, world: World) -> Self {
        Self { locks: KeyLocks::default(), store, world }
    }

    pub fn unkeyed(&self) -> IdempotencyKey {
        IdempotencyKey { locked: None, stored_parts: Arc::default(), seed: self.world.random() }
    }

    /// Waits for any request under way with the same key. Keys are scoped to the `bearer` token and the route.
    pub async fn keyed(&self, bearer: &str, route: &str, key: &str, fingerprint: Digest) -> Result<IdempotencyKey> {
        self.lock_key(bearer, scoped_key(bearer, route, key)?, fingerprint).await
    }

    /// The fingerprint of the request whose answer is stored under this key, if there is one.
    pub fn stored_fingerprint(&self, bearer: &str, route: &str, key: &str) -> Result<Option<Digest>> {
        let parts = self.store.idempotent_answers(scoped_key(bearer, route, key)?, self.world.now())?;
        Ok(parts.first().map(|part| part.fingerprint))
    }

    /// As `keyed`, but the key holds for every token of the caller's grant, so that a repeat is known after a rotation.
    /// The answer must hold no token, since only the first `bearer` could derive that again.
    pub async fn keyed_by_holder(
        &self,
        caller: &Caller,
        bearer: &str,
        route: &str,
        key: &str,
        fingerprint: Digest,
    ) -> Result<IdempotencyKey> {
        let key = self.holder_key(caller, bearer, route, key)?;
        self.lock_key(bearer, key, fingerprint).await
    }

    /// The key of `keyed_by_holder` with any answer that it has, whatever its request was. It stores none.
    pub fn read_by_holder(&self, caller: &Caller, bearer: &str, route: &str, key: &str) -> Result<IdempotencyKey> {
        let parts = self.store.idempotent_answers(self.holder_key(caller, bearer, route, key)?, self.world.now())?;
        Ok(IdempotencyKey { stored_parts: parts.into_iter().map(|part| part.answer).collect(), ..self.unkeyed() })
    }

    fn holder_key(&self, caller: &Caller, bearer: &str, route: &str, key: &str) -> Result<Digest> {
        let by_token = scoped_key(bearer, route, key)?;
        Ok(match caller.grant() {
            // Database format 1 stored every answer under its token.
            Some(grant) if self.store.idempotent_answers(by_token, self.world.now())?.is_empty() => {
                // A customer's tokens differ in their bots and in the token that issued them.
                let holder = if grant.is_customer() { json!({"customer": caller.person()?}) } else { json!(grant) };
                scoped_key(&holder.to_string(), route, key)?
            }
            Some(_) | None => by_token,
        })
    }

    async fn lock_key(&self, bearer: &str, key: Digest, fingerprint: Digest) -> Result<IdempotencyKey> {
        let mut key_lock = KeyLockGuard { locks: self.locks.clone(), key, guard: None };
        let lock = self.locks.entry(key).or_default().clone();
        key_lock.guard = Some(lock.lock_owned().await);

        let at = self.world.now();
        let parts = self.store.idempotent_answers(key, at)?;
        if parts.iter().any(|part| part.fingerprint != fingerprint) {
            return Err(Refusal::IdempotencyConflict.into());
        }
        let salt = parts.first().map_or_else(|| self.world.random(), |part| part.salt);
        Ok(IdempotencyKey {
            locked: Some(Arc::new(LockedKey { key, fingerprint, salt, at, _lock: Box::new(key_lock) })),
            stored_parts: parts.into_iter().map(|part| part.answer).collect(),
            seed: hmac_of(bearer.as_bytes(), &[&salt]).finalize().into_bytes().into(),
        })
    }
}

impl IdempotencyKey {
    /// For an answer whose tokens are the same whenever `bearer` asks.
    pub fn derived(bearer: &str) -> Self {
        Self {
            locked: None,
            stored_parts: Arc::default(),
            seed: hmac_of(bearer.as_bytes(), &[]).finalize().into_bytes().into(),
        }
    }

    pub fn is_keyed(&self) -> bool {
        self.locked.is_some()
    }

    /// The digest of the key, with its caller and route.
    pub fn key(&self) -> Option<Digest> {
        self.locked.as_ref().map(|locked| locked.key)
    }

    /// The first answer, if this is a repeat.
    pub(crate) fn stored_answer<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        Ok(self.stored_answer_parts()?.into_iter().next())
    }

    pub(crate) fn stored_answer_parts<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let read =
            |part: &String| from_stored_json(part).map_err(|error| Fault::Storage(format!("a kept answer: {error}")));
        self.stored_parts.iter().map(read).collect()
    }

    /// The write that stores `answer`, which must hold no token. Its long texts stay with their tree, and are deleted with it.
    /// `None` if the request has no key.
    pub(crate) fn save_answer(&self, answer: &impl Serialize) -> Option<Write> {
        self.save_answer_part(0, answer)
    }

    pub(crate) fn save_answer_part(&self, part: u32, answer: &impl Serialize) -> Option<Write> {
        let key = self.locked.clone()?;
        Some(Write::StoreIdempotentAnswer { key, part, answer: stored_json(answer).0, charged_to: None })
    }

    /// As `save_answer`, for a request that may log nothing. The answer counts against `person`'s quota.
    pub(crate) fn save_charged_answer(&self, person: &Person, answer: &impl Serialize) -> Option<Write> {
        let (key, charged_to) = (self.locked.clone()?, Some(person.clone()));
        Some(Write::StoreIdempotentAnswer { key, part: 0, answer: stored_json(answer).0, charged_to })
    }

    /// A new token for this answer. A repeat of the request derives the same one for the same `label`.
    pub(crate) fn derive_token(&self, label: &str) -> String {
        format!("wr_{}", hex::encode(&hmac_of(&self.seed, &[label.as_bytes()]).finalize().into_bytes()[..24]))
    }
}
