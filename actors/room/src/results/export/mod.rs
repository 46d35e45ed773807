//! Exports a result as a file for another program.

mod calendar;
mod sheet;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use wardroom_schema::{
    EventId, Timestamp,
    room::{Letter, Made, ResultDocument},
};

/// The maximum length of a file name without its extension.
const MAX_FILE_STEM_BYTES: usize = 60;
const ICS: (&str, &str) = ("ics", "text/calendar; charset=utf-8");
const CSV: (&str, &str) = ("csv", "text/csv; charset=utf-8");
const TEXT: (&str, &str) = ("txt", "text/plain; charset=utf-8");

#[derive(Debug, PartialEq)]
pub struct ExportedFile<Body = String> {
    /// Only `a-z`, digits, `-` and the extension's dot, so it needs no escaping in a header.
    pub name: String,
    pub media_type: Cow<'static, str>,
    pub body: Body,
}

/// Exports the result that event `id` recorded at `at`. A place has no file, and a picture is stored separately.
pub fn file(id: EventId, at: Timestamp, document: &ResultDocument) -> Option<ExportedFile> {
    let ((extension, media_type), body) = match &document.made {
        Made::Place(_) | Made::Image(_) => return None,
        Made::Schedule(timetable) => (ICS, calendar::write(id, at, &document.title, timetable)?),
        Made::Budget(budget) => (CSV, sheet::budget_csv(budget)),
        Made::List(list) => (CSV, sheet::list_csv(list)),
        Made::Draft(Letter { subject, body }) => (TEXT, format!("{subject}\n\n{}\n", with_lf(body).trim_end())),
    };
    Some(ExportedFile { name: format!("{}.{extension}", file_stem(document)), media_type: media_type.into(), body })
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The title in ASCII, or the kind if that leaves no letter.
pub fn file_stem(document: &ResultDocument) -> String {
    let bare: String = document.title.nfkd().filter(|&c| !is_combining_mark(c)).flat_map(char::to_uppercase).collect();
    let words: Vec<_> = bare.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("-").to_ascii_lowercase();
    stem.truncate(MAX_FILE_STEM_BYTES);
    match stem.contains(char::is_alphabetic) {
        true => stem.trim_end_matches('-').into(),
        false => document.made.result_kind().to_string(),
    }
}
