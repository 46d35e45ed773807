//! Long texts. Each is stored once, as a *body*. Events, folds and records hold only its digest and size, so their
//! memory does not follow the bytes of a history. Clients never see that reference: it is filled in as an answer is sent.

mod composed;
mod json;
#[cfg(test)]
mod tests;

use std::{
    hash::{Hash, Hasher},
    sync::{Arc, Mutex, PoisonError},
};

pub use composed::{ComposedText, Excerpt, Paragraph, ParagraphPart};
pub use json::{
    GAP, Gap, JsonWithGaps, fill_references, from_stored_json, may_hold_body, stored_json, whole_length,
    with_references,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Person, Text, chain::Digest};

/// A value whose JSON is longer than this is stored as a body. Equal values must take the same form to compare equal,
/// so this is part of the stored format.
pub const MAX_INLINE_BYTES: usize = 2048;

/// A value that may be long.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Body<T = Text> {
    /// A short value, or one that has just come from a client, an export or a `BodyReader`.
    Inline(T),
    Stored(BodyRef),
}

/// What a `Body` may hold.
pub trait BodyValue: Serialize + DeserializeOwned + Clone + Default + PartialEq {
    /// True only if the value is sure to stay inline. It spares most values from being encoded to find out.
    fn is_surely_short(&self) -> bool;

    fn from_json_value(value: Value) -> serde_json::Result<Self> {
        serde_json::from_value(value)
    }
}

/// JSON writes a byte of text as six at most.
const MAX_SURELY_SHORT_BYTES: usize = (MAX_INLINE_BYTES - 2) / 6;

impl BodyValue for Text {
    fn is_surely_short(&self) -> bool {
        self.len() <= MAX_SURELY_SHORT_BYTES
    }
}

impl<T: Serialize + DeserializeOwned + Clone + PartialEq> BodyValue for Vec<T> {
    fn is_surely_short(&self) -> bool {
        self.is_empty()
    }
}

impl BodyValue for Value {
    fn is_surely_short(&self) -> bool {
        self.is_null()
    }

    /// Deserializing it again could respell its numbers.
    fn from_json_value(value: Value) -> serde_json::Result<Self> {
        Ok(value)
    }
}

impl<T: BodyValue> Body<T> {
    /// The form that `value` takes in `owner`'s work.
    pub fn new(owner: &Person, value: T) -> Self {
        let mut body = Self::Inline(value);
        body.store_if_long(owner);
        body
    }

    /// Turns a long inline value into a reference. So too one that could be mistaken for a reference.
    pub fn store_if_long(&mut self, owner: &Person) {
        let Self::Inline(value) = self else { return };
        if value.is_surely_short() {
            return;
        }
        let json = serde_json::to_string(value).expect("a body is plain data");
        if may_hold_body(&json) {
            *self = Self::Stored(BodyRef::unsaved(BodyContent { owner: owner.clone(), json }));
        }
    }

    /// Whether the value is empty or null. A stored one never is.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Inline(value) if *value == T::default())
    }

    /// The value, where it is known to be inline: in what a client sent or was sent, or in what has been read whole.
    ///
    /// # Panics
    /// On a reference, which only a `BodyReader` can read.
    #[track_caller]
    pub fn whole(&self) -> &T {
        match self {
            Self::Inline(value) => value,
            Self::Stored(_) => panic!("a body was used before it was read"),
        }
    }

    /// The size of the body's JSON, or 0 if the value is inline.
    pub fn stored_bytes(&self) -> usize {
        match self {
            Self::Inline(_) => 0,
            Self::Stored(reference) => reference.size(),
        }
    }
}

impl<T: Default> Default for Body<T> {
    fn default() -> Self {
        Self::Inline(T::default())
    }
}

impl<T> From<T> for Body<T> {
    fn from(value: T) -> Self {
        Self::Inline(value)
    }
}

impl From<&str> for Body {
    fn from(text: &str) -> Self {
        Self::Inline(text.into())
    }
}

impl From<String> for Body {
    fn from(text: String) -> Self {
        Self::Inline(text.into())
    }
}

/// A body as it is stored.
#[derive(Debug, PartialEq)]
pub struct BodyContent {
    pub owner: Person,
    pub json: String,
}

impl BodyContent {
    /// The digest covers the owner. So two people never share a body, and nothing that one of them can observe, not
    /// even a commit's time, depends on what the other holds.
    pub fn digest(&self) -> Digest {
        Digest::of_parts(&[&self.owner, &self.json])
    }
}

/// A body's digest and size.
#[derive(Clone, Debug)]
pub struct BodyRef(Arc<BodyRefParts>);

#[derive(Debug)]
struct BodyRefParts {
    digest: Digest,
    size: usize,
    /// The content, until it has been committed. Every clone of the reference lets go of it at once.
    unsaved: Mutex<Option<Arc<BodyContent>>>,
}

impl BodyRef {
    pub fn saved(digest: Digest, size: usize) -> Self {
        Self(Arc::new(BodyRefParts { digest, size, unsaved: Mutex::default() }))
    }

    fn unsaved(content: BodyContent) -> Self {
        let (digest, size) = (content.digest(), content.json.len());
        Self(Arc::new(BodyRefParts { digest, size, unsaved: Mutex::new(Some(content.into())) }))
    }

    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// The length of the body's JSON.
    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn unsaved_content(&self) -> Option<Arc<BodyContent>> {
        self.0.unsaved.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Frees the content. Call once it is committed.
    pub fn mark_saved(&self) {
        *self.0.unsaved.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl PartialEq for BodyRef {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for BodyRef {}

impl Hash for BodyRef {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest().hash(hasher);
    }
}
