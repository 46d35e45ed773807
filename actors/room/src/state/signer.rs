//! Signing an event, and checking a signature.

use std::{fmt, sync::OnceLock};

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use hmac::Mac;
use serde::Serialize;
use ulid::Ulid;
use wardroom_core::{mac::hmac_of, write::Write};
use wardroom_schema::{
    EventId, RoomId,
    chain::Digest,
    room::{Act, Audience, PublicKey, RoomEvent, Salt, Sender, Signature, Statement},
};

/// Canonical JSON (RFC 8785), which anyone who has the same JSON value can reproduce byte for byte.
pub fn canonical_json(value: &impl Serialize) -> String {
    serde_json_canonicalizer::to_string(value).expect("an event is plain data")
}

/// The id and salt that make an event unique.
#[derive(Clone, Copy)]
pub struct EventStamp {
    pub id: EventId,
    pub salt: Salt,
}

impl EventStamp {
    pub fn new(random: [u8; 32]) -> Self {
        Self::from_halves(std::array::from_fn(|at| random[at]), std::array::from_fn(|at| random[16 + at]))
    }

    fn from_halves(id: [u8; 16], salt: [u8; 16]) -> Self {
        Self { id: EventId(Ulid(u128::from_be_bytes(id))), salt: Salt(salt) }
    }
}

/// One sender's signing key in one room.
pub struct Signer {
    pub room: RoomId,
    pub sender: Sender,
    secret: [u8; 32],
    /// Derived lazily: deriving the key pair costs as much as a signature, and most commands that wake a room sign with
    /// one key or none.
    key: OnceLock<Ed25519KeyPair>,
}

impl fmt::Debug for Signer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Signer").field("sender", &self.sender).finish_non_exhaustive()
    }
}

impl Signer {
    pub fn new(room: RoomId, sender: Sender, secret: [u8; 32]) -> Self {
        Self { room, sender, secret, key: OnceLock::new() }
    }

    fn key(&self) -> &Ed25519KeyPair {
        self.key.get_or_init(|| Ed25519KeyPair::from_seed_unchecked(&self.secret).expect("any 32 bytes are a seed"))
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.key().public_key().as_ref().try_into().expect("a public key has 32 bytes"))
    }

    /// The write that stores a new key, outside the log.
    pub fn key_write(&self) -> Write {
        Write::InsertRoomKey { room: self.room, sender: self.sender, secret: self.secret }
    }

    /// The stamp of an input that may be sent again: its `name` fixes the id, and its `content` the salt. Without the
    /// key both look random, so the log can recognise a private line and yet hold nothing to test a guess against.
    pub fn stamp_for(&self, name: &str, content: &[&str]) -> EventStamp {
        let half = |parts: &[&str]| {
            let tag = hmac_of(&self.secret, &[&Digest::of_parts(parts).0]).finalize().into_bytes();
            std::array::from_fn(|at| tag[at])
        };
        EventStamp::from_halves(half(&["id", name]), half(&[&["salt", name], content].concat()))
    }

    pub fn sign(
        &self,
        EventStamp { id, salt }: EventStamp,
        audience: Audience,
        causation_id: Option<EventId>,
        act: Act,
    ) -> RoomEvent {
        let statement = Statement { room: self.room, id, sender: self.sender, audience, act, causation_id, salt };
        let signature = self.key().sign(canonical_json(&statement).as_bytes());
        RoomEvent { statement, signature: Signature(signature.as_ref().try_into().expect("a signature has 64 bytes")) }
    }
}

/// Whether `key` is a valid Ed25519 key, and not one of the few weak keys under which anyone can sign.
pub fn is_strong_key(key: PublicKey) -> bool {
    ed25519_dalek::VerifyingKey::from_bytes(&key.0).is_ok_and(|key| !key.is_weak())
}

/// Whether the event's signature verifies under `key`. This proves nothing unless `is_strong_key` holds.
pub fn is_signed_by(event: &RoomEvent, key: PublicKey) -> bool {
    UnparsedPublicKey::new(&ED25519, key.0)
        .verify(canonical_json(&event.statement).as_bytes(), &event.signature.0)
        .is_ok()
}
