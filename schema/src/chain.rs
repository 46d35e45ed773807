//! The hash chain that every stream shares.

use std::collections::BTreeMap;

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

/// An event as the journal holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub seq: u32,
    pub at: Timestamp,
    pub json: String,
    /// Covers the event's whole JSON, byte for byte, with the bodies to which `json` refers filled in.
    pub hash: Digest,
    /// Set if `json` refers to bodies. It covers `json` as it is, so the chain can be checked without reading them.
    pub seal: Option<Digest>,
}

impl Link {
    /// The link after `previous` of an event that refers to no body.
    pub fn after(previous: Head, at: Timestamp, json: String) -> Self {
        let Head { version: seq, hash } = previous.next(at, Digest::of(&json));
        Self { seq, at, json, hash, seal: None }
    }

    /// The same event, with `json` in which references take the place of its bodies.
    pub fn with_references(self, previous: Head, json: String) -> Self {
        let link = Self { json, ..self };
        Self { seal: Some(link.seal_after(previous)), ..link }
    }

    pub fn head(&self) -> Head {
        Head { version: self.seq, hash: self.hash }
    }

    /// Whether this is an unchanged event after `previous`. That says nothing of its bodies.
    pub fn follows(&self, previous: Head) -> bool {
        match self.seal {
            Some(seal) => seal == self.seal_after(previous),
            None => self.hash == previous.next(self.at, Digest::of(&self.json)).hash,
        }
    }

    fn seal_after(&self, previous: Head) -> Digest {
        Digest::of([previous.next(self.at, Digest::of(&self.json)).hash.0, self.hash.0].as_flattened())
    }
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
    /// The content of the event's step, by digest, for a reader who may see it. None is given twice.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bodies: BTreeMap<Digest, Box<RawValue>>,
}

impl ExportLine {
    /// `link` must have had its bodies filled in.
    pub fn of(stream: &str, of: u32, Link { seq, at, json, hash, .. }: Link) -> serde_json::Result<Self> {
        Ok(Self {
            stream: stream.into(),
            seq,
            of,
            at,
            event: RawValue::from_string(json)?,
            hash,
            bodies: BTreeMap::new(),
        })
    }
}
