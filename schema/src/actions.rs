//! What a caller may do now, so that a page offers only what would be accepted.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{AssignmentId, Refusal};

/// Whether a request would be accepted at present.
#[derive(Debug, Serialize, ToSchema)]
pub struct Availability {
    pub allowed: bool,
    /// The refusal that the request would get.
    pub why_not: Option<String>,
}

impl From<Result<(), Refusal>> for Availability {
    fn from(checked: Result<(), Refusal>) -> Self {
        Self { allowed: checked.is_ok(), why_not: checked.err().map(|refusal| refusal.to_string()) }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AssignmentActions {
    pub retry: Availability,
    /// The assignment that tried it again.
    pub retried_by: Option<AssignmentId>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ThreadActions {
    pub send: Availability,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct UnitActions {
    pub recover: Availability,
    pub rebase: Availability,
}
