//! Text as tokens, and the vocabularies that several readers match against it.

pub(crate) mod currencies;
pub mod line;
pub(crate) mod tokens;
pub(crate) mod words;
