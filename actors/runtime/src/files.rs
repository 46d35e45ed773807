//! Reading the files that a person saved.

use std::{fs, path::Path};

use wardroom_core::text::text_file::{self, TextFileError};

/// Whether `path` is a TOML file that is not hidden. Editors and file managers leave hidden files beside the real ones.
pub fn is_toml(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub fn read_text(path: &Path) -> Result<String, TextFileError> {
    text_file::decode(&fs::read(path)?)
}
