//! A room's results as files. Each is made from its event, since the state does not keep every replaced result.

use wardroom_schema::{
    Refusal,
    chain::{Digest, Logged},
    lossy_json,
    room::{Act, Made, Observed, ResultDocument, RoomEvent},
};

use crate::results::export::{self, ExportedFile, file_stem};

/// What a result downloads as. A picture's bytes are read from the store.
pub enum ResultDownload {
    Text(ExportedFile),
    Picture { stem: String, hash: Digest },
}

/// Refuses an event that is no result, and a result whose kind has no file.
pub fn result_download(Logged { at, event, .. }: &Logged<RoomEvent>) -> Result<ResultDownload, Refusal> {
    let Act::Observe { source: Observed::Document, content, .. } = &event.statement.act else {
        return Err(Refusal::NotFound { what: "result" });
    };
    let document: ResultDocument = lossy_json::from_str(content).map_err(|_| Refusal::NotFound { what: "result" })?;
    if let Made::Image(image) = &document.made
        && let Some(hash) = image.hash
    {
        return Ok(ResultDownload::Picture { stem: file_stem(&document), hash });
    }
    let file = export::file(event.statement.id, *at, &document);
    file.map(ResultDownload::Text).ok_or(Refusal::NotFound { what: "file for this kind of result" })
}
