//! One input, output or error of a step, as bodies.
//!
//! Its body holds a random salt, so that the digest in the log confirms no guess. Each long string in it is a body of its
//! own, so that a text which recurs, such as a system prompt or a tool's result, is stored once.

use std::sync::Arc;

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, value::RawValue};
use wardroom_schema::{
    Person,
    body::{BodyContent, BodyRef, MAX_INLINE_BYTES},
    runtime::ContentRef,
};

use crate::{BodyReader, Fault, Result};

#[derive(Serialize, Deserialize)]
struct StoredContent<V> {
    salt: String,
    /// Has an empty string in place of each of `texts`.
    value: V,
    /// The long strings, each with its number among the strings of `value`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    texts: Vec<(usize, ContentRef)>,
}

/// Calls `visit` with each string and its number, in the order in which they are written.
fn visit_strings(value: &mut Value, count: &mut usize, visit: &mut impl FnMut(usize, &mut String)) {
    match value {
        Value::String(text) => {
            visit(*count, text);
            *count += 1;
        }
        Value::Array(items) => items.iter_mut().for_each(|item| visit_strings(item, count, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| visit_strings(field, count, visit)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn body_of(owner: &Person, value: &impl Serialize) -> (ContentRef, BodyContent) {
    let body = BodyContent { owner: owner.clone(), json: serde_json::to_string(value).expect("content is plain data") };
    (ContentRef { digest: body.digest(), size: body.json.len() }, body)
}

/// Returns the name of `value` in `owner`'s work, and the bodies to store for it.
pub fn pack_content(owner: &Person, salt: u128, mut value: Value) -> (ContentRef, Vec<(ContentRef, BodyContent)>) {
    let (mut texts, mut bodies) = (Vec::new(), Vec::new());
    visit_strings(&mut value, &mut 0, &mut |number, text| {
        if text.len() > MAX_INLINE_BYTES {
            let (name, body) = body_of(owner, &std::mem::take(text));
            texts.push((number, name));
            bodies.push((name, body));
        }
    });
    let (name, body) = body_of(owner, &StoredContent { salt: format!("{salt:032x}"), value, texts });
    bodies.push((name, body));
    (name, bodies)
}

fn read_body(bodies: &BodyReader, ContentRef { digest, size }: ContentRef) -> Result<Arc<BodyContent>> {
    bodies.content(&BodyRef::saved(digest, size))
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| Fault::Bug)
}

pub fn read_content<T: DeserializeOwned>(bodies: &BodyReader, content: ContentRef) -> Result<T> {
    let body = read_body(bodies, content)?;
    let StoredContent::<&RawValue> { value, texts, .. } = parse(&body.json)?;
    if texts.is_empty() {
        return parse(value.get());
    }
    // Deserializing from a `Value` could respell its numbers.
    parse(&with_texts(bodies, parse(value.get())?, texts)?.to_string())
}

pub fn read_value(bodies: &BodyReader, content: ContentRef) -> Result<Value> {
    let StoredContent { value, texts, .. } = parse(&read_body(bodies, content)?.json)?;
    with_texts(bodies, value, texts)
}

fn with_texts(bodies: &BodyReader, mut value: Value, texts: Vec<(usize, ContentRef)>) -> Result<Value> {
    let read_text = |(number, text)| Ok((number, parse::<String>(&read_body(bodies, text)?.json)?));
    let mut texts = texts.into_iter().map(read_text).collect::<Result<Vec<_>>>()?.into_iter().peekable();
    visit_strings(&mut value, &mut 0, &mut |number, place| {
        if let Some((_, text)) = texts.next_if(|(next, _)| *next == number) {
            *place = text;
        }
    });
    Ok(value)
}

/// Reads and checks the bodies that `pack_content` made of one value.
pub fn content_bodies(bodies: &BodyReader, content: ContentRef) -> Result<Vec<(ContentRef, Arc<BodyContent>)>> {
    let body = read_body(bodies, content)?;
    let texts = parse::<StoredContent<IgnoredAny>>(&body.json)?
        .texts
        .into_iter()
        .map(|(_, text)| Ok((text, read_body(bodies, text)?)));
    [Ok((content, body))].into_iter().chain(texts).collect()
}
