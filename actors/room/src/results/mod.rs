//! What a task yields: making a result, checking it, laying it out and exporting it.

pub(crate) mod a2ui;
pub mod by_rules;
mod enrich;
pub(crate) mod export;
pub(crate) mod making;
pub(crate) mod pictures;
#[cfg(test)]
pub(crate) mod samples;
pub(crate) mod search;
pub mod validation;

pub use export::ExportedFile;
pub use pictures::Picture;
pub use search::SearchResults;
