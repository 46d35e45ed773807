//! The error of every command.

use wardroom_schema::Refusal;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Why a command has no result. Only a refusal is an answer; the other variants are the server's own failures.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("this token was revoked")]
    Revoked,
    #[error("this token has expired")]
    Expired,
    #[error("too many requests are waiting on this; try again in a moment")]
    Overloaded,
    #[error("the server is starting or stopping; try again in a moment")]
    Unavailable,
    #[error("the journal failed: {0}")]
    Storage(String),
    #[error("{stream} is damaged: {why}")]
    Damaged { stream: String, why: String },
    #[error("the server met a state that it does not expect; nothing was written, and its log has the details")]
    Bug,
}

impl Fault {
    pub fn not_found(what: &'static str) -> Self {
        Refusal::NotFound { what }.into()
    }

    /// Whether the same command may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Overloaded | Self::Unavailable | Self::Storage(_))
    }

    /// For `or_else` in work that spans streams: a damaged stream yields the default value, and the others continue.
    pub fn skip_damaged<T: Default>(self) -> Result<T> {
        if matches!(self, Self::Damaged { .. }) { Ok(T::default()) } else { Err(self) }
    }
}
