//! Reading bodies, and chaining an event that refers to some.

use std::sync::Arc;

use wardroom_schema::{
    Body, Timestamp,
    body::{BodyContent, BodyRef, BodyValue, fill_references},
    chain::{Digest, Head, Link},
};

use crate::{Fault, Result, write::Write};

/// Reads the bodies that references name, committed or not. The store supplies the lookup.
#[derive(Clone)]
pub struct BodyReader(Arc<dyn Fn(Digest) -> Result<BodyContent> + Send + Sync>);

/// A reader for which nothing has been committed.
impl Default for BodyReader {
    fn default() -> Self {
        Self::new(|_| Err(Fault::not_found("text")))
    }
}

impl BodyReader {
    pub fn new(look_up: impl Fn(Digest) -> Result<BodyContent> + Send + Sync + 'static) -> Self {
        Self(Arc::new(look_up))
    }

    pub fn content(&self, reference: &BodyRef) -> Result<Arc<BodyContent>> {
        reference.unsaved_content().map_or_else(|| self.0(reference.digest()).map(Arc::new), Ok)
    }

    pub fn read<T: BodyValue>(&self, body: &Body<T>) -> Result<T> {
        match body {
            Body::Inline(value) => Ok(value.clone()),
            Body::Stored(reference) => serde_json::from_str(&self.content(reference)?.json).map_err(|_| Fault::Bug),
        }
    }

    /// The link with its bodies filled in, as an export holds it and as its hash covers it.
    pub fn whole_link(&self, link: Link) -> Result<Link> {
        if link.seal.is_none() {
            return Ok(link);
        }
        Ok(Link { json: fill_references(&link.json, |reference| self.content(reference))?, seal: None, ..link })
    }

    /// Chains an encoded event of `stream` after `previous`.
    pub fn link(
        &self,
        stream: &str,
        previous: Head,
        at: Timestamp,
        (json, references): (String, Vec<BodyRef>),
    ) -> Result<LinkedEvent> {
        if references.is_empty() {
            return Ok(LinkedEvent { link: Link::after(previous, at, json), body_writes: Vec::new() });
        }
        let read = |reference: BodyRef| Ok((self.content(&reference)?, reference));
        let bodies = references.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        let mut contents = bodies.iter().map(|(content, _)| content.clone());
        let whole = fill_references(&json, |_| contents.next().ok_or(Fault::Bug))?;
        let store = |(content, reference)| Write::StoreBody { stream: stream.into(), content, reference };
        let body_writes = bodies.into_iter().map(store).collect();
        Ok(LinkedEvent { link: Link::after(previous, at, whole).with_references(previous, json), body_writes })
    }
}

/// An event's link, and the writes that store its bodies. Those include any body that another stream has stored, since
/// that stream may be deleted before this commit.
pub struct LinkedEvent {
    pub link: Link,
    pub body_writes: Vec<Write>,
}
