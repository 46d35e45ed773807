//! Reading a request's body, within bounds on its size, its time and the memory that all bodies hold together.

use std::{
    borrow::Cow,
    time::{Duration, Instant},
};

use actix_web::{
    HttpRequest,
    http::{StatusCode, header},
    web,
};
use bytes::Bytes;
use futures_util::StreamExt;
use wardroom_adapters::timeout::timeout;
use wardroom_core::Fault;
use wardroom_schema::{Refusal, lossy_json};
use wardroom_tree::MAX_ATTACHMENTS_BYTES;

use super::{problem::Problem, shedding::MemoryReservation, transcript_condenser::TranscriptCondenser};

/// Room for the longest result even when every byte of it is escaped.
pub const MAX_BYTES: usize = 2 << 20;
/// For a message with all the attachments that it may have.
pub const MAX_BYTES_WITH_ATTACHMENTS: usize = MAX_BYTES + MAX_ATTACHMENTS_BYTES;
/// For a chat's whole transcript, of which only a little is kept.
pub const MAX_TRANSCRIPT_BYTES: usize = 256 << 20;
/// A body has this long, and a second more for each `BYTES_PER_EXTRA_SECOND` that have arrived.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const BYTES_PER_EXTRA_SECOND: usize = 128 << 10;
/// Parsed, a body of tiny objects is eighty times its size, so values are limited and budgeted as well as bytes.
const MAX_JSON_VALUES: usize = 100_000;
/// Roughly the memory that a parsed value takes at worst.
const BYTES_PER_JSON_VALUE: usize = 256;

/// The limits on a route's request body.
#[derive(Clone, Copy)]
pub struct BodyLimits {
    pub max_bytes: usize,
    pub format: BodyFormat,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BodyFormat {
    Bytes,
    Json,
    /// AG-UI's `RunAgentInput`, which is condensed as it arrives.
    Transcript,
}

/// A body and its memory reservation, which is released when the last of its `Bytes` is dropped.
struct BodyBuffer {
    bytes: Vec<u8>,
    reservation: MemoryReservation,
}

impl BodyBuffer {
    /// Appends a chunk. Capacity doubles as a `Vec`'s would, but not past `max_capacity`, and all of it is reserved.
    fn append(&mut self, chunk: &[u8], max_capacity: usize) -> Result<(), Fault> {
        let needed = self.bytes.len() + chunk.len();
        let capacity = self.bytes.capacity();
        if needed > capacity {
            let grown = (2 * capacity).min(max_capacity).max(needed);
            self.reservation.add(grown - capacity)?;
            self.bytes.reserve_exact(grown - self.bytes.len());
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

impl AsRef<[u8]> for BodyBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Reads the body, exactly as it was sent unless it is a transcript.
/// Memory is reserved as bytes arrive, so a declared length alone reserves none.
pub async fn read(
    request: &HttpRequest,
    payload: &mut web::Payload,
    BodyLimits { max_bytes, format }: BodyLimits,
    reservation: MemoryReservation,
) -> Result<Bytes, Problem> {
    let too_large = || Problem::from(Refusal::TooLarge { what: "a request's body", limit: max_bytes });
    let declared =
        request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    if declared.is_some_and(|length| length > max_bytes as u64) {
        return Err(too_large());
    }
    let mut buffer = BodyBuffer { bytes: Vec::new(), reservation };
    let mut condenser = (format == BodyFormat::Transcript).then(TranscriptCondenser::default);
    let (started, mut received) = (Instant::now(), 0);
    loop {
        let allowed = READ_TIMEOUT + Duration::from_secs((received / BYTES_PER_EXTRA_SECOND) as u64);
        let chunk = timeout(allowed.saturating_sub(started.elapsed()), payload.next()).await.map_err(|_| {
            let detail = format!("the body did not arrive in {} seconds", allowed.as_secs());
            Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", detail)
        })?;
        let Some(chunk) = chunk else { break };
        let chunk = chunk.map_err(|error| Refusal::invalid(format!("the body could not be read: {error}")))?;
        received += chunk.len();
        if received > max_bytes {
            return Err(too_large());
        }
        match &mut condenser {
            Some(condenser) => {
                condenser.push(&chunk)?;
                buffer.reservation.grow_to(condenser.held_bytes())?;
            }
            None => buffer.append(&chunk, declared.map_or(max_bytes, |length| length as usize))?,
        }
    }
    if let Some(condenser) = condenser {
        buffer.bytes = condenser.finish()?;
        buffer.reservation.grow_to(buffer.bytes.len())?;
    }

    let is_json = format != BodyFormat::Bytes;
    let values = if is_json { count_values(&buffer.bytes) } else { 0 };
    if values > MAX_JSON_VALUES {
        let detail = format!("a request's body is limited to {MAX_JSON_VALUES} JSON values; send a long list as text");
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail));
    }
    if is_json && has_infinite_number(&buffer.bytes) {
        let detail = "the body is not valid JSON: a number is out of range; send it as text";
        return Err(Problem::new(StatusCode::BAD_REQUEST, "malformed_json", detail));
    }
    buffer.reservation.add(values * BYTES_PER_JSON_VALUE)?;
    Ok(Bytes::from_owner(buffer))
}

/// A JSON body with U+FFFD for each lone surrogate. One that is not UTF-8 is left for the parser to refuse, since its sender
/// may have the whole encoding wrong and can send it again.
pub fn repair_unicode(json: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(json).map(lossy_json::repair) {
        Ok(Cow::Owned(repaired)) => repaired.into_bytes().into(),
        Ok(Cow::Borrowed(_)) | Err(_) => json.into(),
    }
}

/// Estimates the JSON values without parsing, by counting the commas and opening brackets outside strings.
fn count_values(json: &[u8]) -> usize {
    outside_strings(json).filter(|byte| matches!(byte, b',' | b'[' | b'{')).count()
}

/// Numbers keep their digits, but one past a double's range has no canonical form, and most clients could not read it back.
fn has_infinite_number(json: &[u8]) -> bool {
    let mut number = String::new();
    for byte in outside_strings(json).chain([b' ']) {
        if byte.is_ascii_digit() || b"+-.eE".contains(&byte) {
            number.push(byte.into());
        } else if number.parse().is_ok_and(f64::is_infinite) {
            return true;
        } else {
            number.clear();
        }
    }
    false
}

fn outside_strings(json: &[u8]) -> impl Iterator<Item = u8> {
    let mut in_string = false;
    let mut escaped = false;
    json.iter().copied().filter(move |&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        !in_string
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_number_past_the_range_of_a_double_is_infinite() {
        assert!(has_infinite_number(br#"{"a": [true, -1E+999]}"#) && has_infinite_number(b"1e999"));
        assert!(!has_infinite_number(br#"{"1e999": ["\"1e999", 1e308, 1e-999, 123456789012345678901]}"#));
    }

    #[test]
    fn what_is_in_a_string_is_no_value() {
        assert_eq!(count_values(br#"{"a": [1, 2, 3], "b": {"c": null}}"#), 6);
        assert_eq!(count_values(br#"["{[,\",[", "\\", 0]"#), 3);
    }
}
