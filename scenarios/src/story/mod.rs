//! Scenario files and their runner. `docs/scenarios.md` describes the format.

mod fields;
mod labels;
mod pattern;
mod retell;
mod runner;
mod script;
mod story_forge;
#[cfg(test)]
mod tests;

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

pub use retell::from_history;
pub use runner::play;
use wardroom_core::Fault;

/// The result of running one scenario file.
#[derive(Debug)]
pub struct StoryResult {
    pub path: PathBuf,
    pub result: Result<(), StoryFailure>,
}

#[derive(Debug, PartialEq)]
pub struct StoryFailure {
    /// The line of the step or setting at fault. A check of the whole store has none.
    pub line: Option<usize>,
    pub why: String,
}

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("{}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("no scenario was found; name a .toml file, or a folder that holds some")]
    NoneFound,
}

/// Why a step gave no answer.
#[derive(Debug, thiserror::Error)]
enum StepError {
    #[error("refused as {code}: {reason}")]
    Refused { code: String, reason: String },
    #[error("{0}")]
    Failed(String),
}

/// Runs one scenario file. This starts tokio runtimes of its own, so it cannot be called from an async task.
pub fn run(path: PathBuf) -> StoryResult {
    let text = wardroom_runtime::files::read_text(&path).map_err(StoryFailure::without_line);
    StoryResult { result: text.and_then(|text| play(&text)).map(drop), path }
}

/// The given files, and every `.toml` file under the given folders in the order of their paths.
pub fn find(paths: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>, SearchError> {
    let mut files = Vec::new();
    paths.iter().try_for_each(|path| collect(path.as_ref(), &mut files))?;
    if files.is_empty() { Err(SearchError::NoneFound) } else { Ok(files) }
}

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> Result<(), SearchError> {
    let unreadable = |error| SearchError::Unreadable { path: path.into(), error };
    if !path.metadata().map_err(unreadable)?.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let entries = path.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(unreadable)?;
    // A crate's manifest is TOML too, and the project's own stories lie beside one.
    entries
        .retain(|entry| entry.is_dir() || (wardroom_runtime::files::is_toml(entry) && !entry.ends_with("Cargo.toml")));
    entries.sort();
    entries.iter().try_for_each(|entry| collect(entry, files))
}

impl StoryFailure {
    fn without_line(why: impl ToString) -> Self {
        Self { line: None, why: why.to_string() }
    }
}

impl fmt::Display for StoryResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match &self.result {
            Ok(()) => write!(f, "{path}: ok"),
            Err(StoryFailure { line: Some(line), why }) => write!(f, "{path}:{line}: {why}"),
            Err(StoryFailure { line: None, why }) => write!(f, "{path}: {why}"),
        }
    }
}

impl From<Fault> for StepError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(refusal) => Self::Refused { code: refusal.code().into(), reason: refusal.to_string() },
            Fault::Expired => Self::Refused { code: "expired".into(), reason: fault.to_string() },
            Fault::Revoked => Self::Refused { code: "revoked".into(), reason: fault.to_string() },
            fault => Self::Failed(fault.to_string()),
        }
    }
}

impl From<String> for StepError {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}

impl From<&str> for StepError {
    fn from(why: &str) -> Self {
        Self::Failed(why.into())
    }
}
