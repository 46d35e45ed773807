//! What a read of the forge shows of an uncertain call.

use wardroom_schema::Text;

use super::{Pull, PullState, effects::marker, short_commit};

/// Only the exact commit in the call proves that it happened. Anything else is a hint for the operator.
pub enum CallEvidence {
    /// `merged_into` is the base of a merge, which someone may have changed meanwhile.
    Proof {
        why: String,
        merged_into: Option<Text>,
    },
    Hint(String),
}

impl CallEvidence {
    /// `tip` is where the branch stands now.
    pub fn of_push(branch: &str, to: &Text, tip: Option<Text>) -> Self {
        match tip {
            Some(tip) if tip == *to => Self::Proof { why: format!("{branch} is at {to}."), merged_into: None },
            Some(tip) => Self::Hint(format!("{branch} is at {}, and not at {}.", short_commit(&tip), short_commit(to))),
            None => Self::Hint(format!("There is no branch {branch}.")),
        }
    }

    pub fn of_merge(pr: u64, head: &Text, pull: Pull) -> Self {
        if pull.state != PullState::Merged {
            Self::Hint(format!("#{pr} is not shown as merged."))
        } else if pull.head == *head {
            Self::Proof { why: format!("#{pr} is merged at {head}."), merged_into: Some(pull.base) }
        } else {
            Self::Hint(format!("#{pr} is merged at another head, {}.", short_commit(&pull.head)))
        }
    }

    /// `pulls` are the pull requests from the call's branch.
    pub fn of_open_pull(body: &str, pulls: &[Pull]) -> Self {
        let marked = pulls.iter().find(|pull| pull.body.contains(marker(body)));
        Self::Hint(marked.map_or("No pull request with its marker is listed.".into(), |pull| {
            format!("#{} has its marker: {}", pull.link.number, pull.link.url)
        }))
    }

    pub fn of_update(body: &str, pull: &Pull) -> Self {
        let verb = if pull.body.contains(marker(body)) { "has" } else { "does not show" };
        Self::Hint(format!("#{} {verb} its marker: {}", pull.link.number, pull.link.url))
    }

    /// `url` is that of a comment with the call's marker.
    pub fn of_comment(url: Option<Text>) -> Self {
        Self::Hint(
            url.map_or("No comment with its marker is listed.".into(), |url| {
                format!("A comment has its marker: {url}")
            }),
        )
    }
}
