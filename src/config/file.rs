//! Parses a TOML file, and finds the line of each error in it.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};
use wardroom_core::{policy::InvalidSetting, text::text_file};
use wardroom_runtime::files::read_text;

#[derive(Debug, thiserror::Error)]
#[error("{}{}: {why}", path.display(), line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct ConfigError {
    pub(super) path: PathBuf,
    pub(super) line: Option<usize>,
    pub(super) why: String,
}

pub fn read(path: &Path, max_bytes: u64) -> Result<String, ConfigError> {
    let unreadable = |why| ConfigError { path: path.into(), line: None, why };
    if path.metadata().is_ok_and(|file| file.len() > max_bytes) {
        return Err(unreadable(format!("such a file is at most {max_bytes} bytes")));
    }
    read_text(path).map_err(|error| unreadable(error.to_string()))
}

pub struct TomlFile<'a> {
    path: &'a Path,
    text: &'a str,
}

impl<'a> TomlFile<'a> {
    pub fn new(path: &'a Path, text: &'a str) -> Self {
        Self { path, text }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        toml::from_str(self.text).map_err(|cause| match cause.span() {
            Some(span) => {
                self.error(Some(span.start), text_file::explain_parse_error(cause.message(), self.text, span.start))
            }
            None => self.error(None, cause.message().into()),
        })
    }

    /// `at` is an offset in the text.
    pub fn error(&self, at: Option<usize>, why: String) -> ConfigError {
        let line = at.map(|at| text_file::line_at(self.text, at));
        ConfigError { path: self.path.into(), line, why }
    }

    pub fn setting_error(&self, invalid: &InvalidSetting) -> ConfigError {
        self.error(self.locate(&invalid.path), invalid.to_string())
    }

    /// The offset in the text of the key at `path`. A segment that indexes a list is a number.
    fn locate(&self, path: &[String]) -> Option<usize> {
        let mut value = &DeValue::Table(DeTable::parse(self.text).ok()?.into_inner());
        let mut at = None;
        for step in path {
            let (span, inner) = match value.as_array() {
                Some(list) => list.get(step.parse::<usize>().ok()?).map(|entry| (entry.span(), entry))?,
                None => value
                    .as_table()?
                    .iter()
                    .find(|(key, _)| key.get_ref() == step)
                    .map(|(key, inner)| (key.span(), inner))?,
            };
            (value, at) = (inner.get_ref(), Some(span.start));
        }
        at
    }
}
