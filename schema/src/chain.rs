//! The hash chain that every stream shares.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

use crate::{Timestamp, hex_bytes};

hex_bytes!(
    /// A SHA-256 value.
    #[derive(PartialOrd, Ord, Hash)]
    Digest, 32
);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Hashes each part with its length, so that no two lists of parts collide.
    pub fn of_parts(parts: &[&str]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }
}

/// A stream's head: how many events it has, and the hash of the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub version: u32,
    pub hash: Digest,
}

impl Head {
    /// An empty stream starts from its own id, so that one stream's events never verify as another's.
    pub fn empty(stream: &str) -> Self {
        Self { version: 0, hash: Digest::of(stream) }
    }

    /// The head after one more event: SHA-256 of the previous hash, `seq` and `at` as 64-bit big-endian numbers, and `digest`.
    pub fn next(self, at: Timestamp, digest: Digest) -> Self {
        let version = self.version + 1;
        let hash = Sha256::new()
            .chain_update(self.hash.0)
            .chain_update(u64::from(version).to_be_bytes())
            .chain_update(at.0.to_be_bytes())
            .chain_update(digest.0);
        Self { version, hash: Digest(hash.finalize().into()) }
    }
}

/// An event as the journal holds it. Its digest is that of `body`, byte for byte.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub seq: u32,
    pub at: Timestamp,
    pub body: String,
    pub hash: Digest,
}

/// An event with its place in its stream.
#[derive(Clone, Debug, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Logged<E> {
    pub seq: u32,
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: E,
}

/// One line of `wardroom export`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExportLine {
    pub stream: String,
    pub seq: u32,
    /// How many events the export holds, so that a file that lost its end is noticed.
    pub of: u32,
    pub at: Timestamp,
    pub event: Box<RawValue>,
    pub hash: Digest,
}

impl ExportLine {
    pub fn of(stream: &str, of: u32, Link { seq, at, body, hash }: Link) -> serde_json::Result<Self> {
        Ok(Self { stream: stream.into(), seq, of, at, event: RawValue::from_string(body)?, hash })
    }
}
