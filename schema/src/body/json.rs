//! How a body is written in JSON and read back.
//!
//! An inline value is written as itself. A stored one is written in one of two ways, and in no other:
//! - for the database, as a reference: `{"$body":`, a tab, and `"DIGEST","size":N}`
//! - for a client, as a gap, which is filled as the answer is sent
//!
//! Serde gives a type no way to know what it is being written for, so these functions say so in a thread-local. Outside
//! them a stored body fails to serialize, and no reference is read, so a client can neither see nor forge one.

use std::{cell::RefCell, io, ops::Range, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, de::DeserializeOwned, ser};
use serde_json::{Value, ser::Formatter};

use super::{Body, BodyContent, BodyRef, BodyValue, ComposedText, MAX_INLINE_BYTES, Paragraph};

const REFERENCE_KEY: &str = "$body";
/// Compact JSON has no tab, in a string or outside one, so no value of a user's can contain this.
const REFERENCE_START: &str = "{\"$body\":\t";
/// Stands for each gap. No JSON contains it.
pub const GAP: char = '\0';

enum Purpose {
    None,
    Storing(Vec<BodyRef>),
    Sending(Vec<Gap>),
    Loading,
}

thread_local! {
    static PURPOSE: RefCell<Purpose> = const { RefCell::new(Purpose::None) };
}

/// Runs `work` for a purpose, and returns that with what it has collected.
fn with_purpose<T>(purpose: Purpose, work: impl FnOnce() -> T) -> (T, Purpose) {
    struct Restore(Purpose);
    impl Drop for Restore {
        fn drop(&mut self) {
            PURPOSE.set(std::mem::replace(&mut self.0, Purpose::None));
        }
    }
    let _outer = Restore(PURPOSE.replace(purpose));
    (work(), PURPOSE.replace(Purpose::None))
}

/// Compact JSON, in which bytes pass as they are. Only references and gaps are serialized as bytes.
struct RawBytes;

impl Formatter for RawBytes {
    fn write_byte_array<W: io::Write + ?Sized>(&mut self, writer: &mut W, bytes: &[u8]) -> io::Result<()> {
        writer.write_all(bytes)
    }
}

fn write_json(value: &impl Serialize, capacity: usize) -> String {
    let mut json = Vec::with_capacity(capacity);
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut json, RawBytes)).expect("plain data is JSON");
    String::from_utf8(json).expect("JSON is text")
}

/// A value as the database holds it, and the bodies to which that refers.
pub fn stored_json(value: &impl Serialize) -> (String, Vec<BodyRef>) {
    // Most events fit, and are then written without being moved.
    match with_purpose(Purpose::Storing(Vec::new()), || write_json(value, 1024)) {
        (json, Purpose::Storing(references)) => (json, references),
        _ => unreachable!("the purpose is restored"),
    }
}

/// Runs `parse` on JSON from the database, in which references are read as such.
pub fn with_references<T>(parse: impl FnOnce() -> T) -> T {
    with_purpose(Purpose::Loading, parse).0
}

/// Reads what `stored_json` wrote.
pub fn from_stored_json<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let purpose = if json.contains(REFERENCE_START) { Purpose::Loading } else { Purpose::None };
    with_purpose(purpose, || serde_json::from_str(json)).0
}

/// Stored JSON with each reference replaced by its body: byte for byte what the value would have been with none.
pub fn fill_references<E>(
    json: &str,
    mut read: impl FnMut(&BodyRef) -> Result<Arc<BodyContent>, E>,
) -> Result<String, E> {
    let mut whole = String::new();
    let mut copied = 0;
    for (place, reference) in references(json) {
        whole.extend([&json[copied..place.start], &read(&reference)?.json]);
        copied = place.end;
    }
    Ok(whole + &json[copied..])
}

/// The length that stored JSON has once its references are filled.
pub fn whole_length(json: &str) -> usize {
    references(json)
        .fold(json.len(), |length, (place, reference)| length.saturating_add(reference.size()) - place.len())
}

/// The references in stored JSON, each with its place.
fn references(json: &str) -> impl Iterator<Item = (Range<usize>, BodyRef)> {
    json.match_indices(REFERENCE_START).map_while(|(start, _)| {
        let place = start..start + json[start..].find('}')? + 1;
        Some((place.clone(), reference_in(&serde_json::from_str(&json[place]).ok()?)?))
    })
}

/// Whether some value in this JSON may have to be a body: it is long, or a part of it could pass for a reference.
pub fn may_hold_body(json: &str) -> bool {
    json.len() > MAX_INLINE_BYTES || json.contains("\"$body\":")
}

fn reference_in(value: &Value) -> Option<BodyRef> {
    let digest = value.get(REFERENCE_KEY)?.as_str()?.parse().ok()?;
    Some(BodyRef::saved(digest, value.get("size")?.as_u64()?.try_into().ok()?))
}

/// JSON for a client, or any text around some, that has yet to be given its long texts.
#[derive(Clone, Debug, Default)]
pub struct JsonWithGaps {
    /// Has one `GAP` for each of `gaps`.
    pub text: String,
    pub gaps: Vec<Gap>,
}

#[derive(Clone, Debug)]
pub enum Gap {
    /// Takes the body's JSON.
    Body(BodyRef),
    /// Lies within a JSON string, and takes the paragraph of this number.
    Paragraph(Arc<[Paragraph]>, usize),
}

impl JsonWithGaps {
    pub fn of(value: &impl Serialize) -> Self {
        // Most answers fit, and are then written without being moved.
        match with_purpose(Purpose::Sending(Vec::new()), || write_json(value, 2048)) {
            (text, Purpose::Sending(gaps)) => Self { text, gaps },
            _ => unreachable!("the purpose is restored"),
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.gaps.extend_from_slice(&other.gaps);
    }
}

impl Gap {
    /// The bytes that are read to fill it.
    pub fn source_bytes(&self) -> usize {
        match self {
            Self::Body(reference) => reference.size(),
            Self::Paragraph(paragraphs, n) => paragraphs[*n].source_bytes(),
        }
    }
}

const NOT_READ: &str = "a body must be read before it is serialized so";

impl<T: Serialize> Serialize for Body<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let reference = match self {
            Self::Inline(value) => return value.serialize(serializer),
            Self::Stored(reference) => reference,
        };
        serializer.serialize_bytes(stand_in(reference).ok_or_else(|| ser::Error::custom(NOT_READ))?.as_bytes())
    }
}

/// What is written in a stored body's place.
fn stand_in(reference: &BodyRef) -> Option<String> {
    PURPOSE.with_borrow_mut(|purpose| match purpose {
        Purpose::Storing(references) => {
            references.push(reference.clone());
            Some(format!("{REFERENCE_START}\"{}\",\"size\":{}}}", reference.digest(), reference.size()))
        }
        Purpose::Sending(gaps) => {
            gaps.push(Gap::Body(reference.clone()));
            Some(GAP.into())
        }
        Purpose::None | Purpose::Loading => None,
    })
}

impl<'de, T: BodyValue> Deserialize<'de> for Body<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !PURPOSE.with_borrow(|purpose| matches!(purpose, Purpose::Loading)) {
            return T::deserialize(deserializer).map(Self::Inline);
        }
        let value = Value::deserialize(deserializer)?;
        match reference_in(&value) {
            Some(reference) => Ok(Self::Stored(reference)),
            None => T::from_json_value(value).map(Self::Inline).map_err(de::Error::custom),
        }
    }
}

impl Serialize for ComposedText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let paragraphs = match self {
            Self::Whole(text) => return text.serialize(serializer),
            Self::Paragraphs(paragraphs) => paragraphs,
        };
        let is_sent = PURPOSE.with_borrow_mut(|purpose| match purpose {
            Purpose::Sending(gaps) => {
                gaps.extend((0..paragraphs.len()).map(|n| Gap::Paragraph(paragraphs.clone(), n)));
                Ok(true)
            }
            Purpose::Storing(_) => Ok(false),
            Purpose::None | Purpose::Loading => Err(ser::Error::custom(NOT_READ)),
        })?;
        if !is_sent {
            return paragraphs.serialize(serializer);
        }
        let gaps = vec![GAP.to_string(); paragraphs.len()].join("\\n\\n");
        serializer.serialize_bytes(format!("\"{gaps}\"").as_bytes())
    }
}
