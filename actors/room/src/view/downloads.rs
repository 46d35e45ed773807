//! A room's results as files.

use wardroom_schema::{EventId, Refusal, chain::Digest, room::Made};

use crate::{
    results::export::{self, ExportedFile, file_stem},
    state::room::Room,
};

/// What a result downloads as. A picture's bytes are read from the store, outside the room's actor.
pub enum ResultDownload {
    Text(ExportedFile),
    Picture { stem: String, hash: Digest },
}

/// A result as a file, if the room has that result and its kind has one.
pub fn result_file(room: &Room, id: EventId) -> Result<ExportedFile, Refusal> {
    let stored = room.work().results.iter().map(|entry| &entry.stored).find(|stored| stored.id == id);
    let stored = stored.ok_or(Refusal::NotFound { what: "result" })?;
    export::file(id, stored.at, &stored.document).ok_or(Refusal::NotFound { what: "file for this kind of result" })
}

pub fn result_download(room: &Room, result: EventId) -> Result<ResultDownload, Refusal> {
    let entry = room.work().results.iter().find(|entry| entry.stored.id == result);
    let picture = entry.map(|entry| &entry.stored.document).and_then(|document| match &document.made {
        Made::Image(image) => Some((file_stem(document), image.hash?)),
        _ => None,
    });
    Ok(match picture {
        Some((stem, hash)) => ResultDownload::Picture { stem, hash },
        None => ResultDownload::Text(result_file(room, result)?),
    })
}
