//! JSON as a response. One with many long texts is streamed from their bodies.

use actix_web::{
    HttpResponse,
    http::header::{CONTENT_TYPE, HeaderValue},
};
use futures_util::stream;
use wardroom_core::Fault;
use wardroom_runtime::LongTexts;
use wardroom_schema::body::JsonWithGaps;

use super::{problem::Problem, shedding::HeldBytes};

/// Roughly what a streamed answer holds besides its JSON: for each gap, and for the chunk that is being sent.
const BYTES_PER_GAP: usize = 256;
const CHUNK_BUFFER_BYTES: usize = 512 << 10;

/// If a body cannot be read once a streamed answer has begun, the connection is broken off.
pub fn respond(texts: &LongTexts, json: JsonWithGaps) -> HttpResponse {
    let json = match texts.fill_if_small(json) {
        Ok(json) => json,
        Err(fault) => return Problem::from(fault).response(),
    };
    let mut response = HttpResponse::Ok();
    response.insert_header((CONTENT_TYPE, HeaderValue::from_static("application/json")));
    if json.gaps.is_empty() {
        return response.body(json.text);
    }
    response.extensions_mut().insert(HeldBytes(json.text.len() + json.gaps.len() * BYTES_PER_GAP + CHUNK_BUFFER_BYTES));
    response.streaming(stream::try_unfold(texts.chunks(json), async |mut chunks| {
        Ok::<_, Fault>(chunks.next().await?.map(|chunk| (chunk, chunks)))
    }))
}
