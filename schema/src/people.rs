//! What the API says of people.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What one request erased. Every count is 0 for a name under which nothing was stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Erased {
    /// Their trees, and the forks of those.
    pub roots: usize,
    pub rooms: usize,
    /// A plan counts once.
    pub units: usize,
    pub tokens: usize,
    /// Outward actions that may or may not have happened. They can no longer be read or resolved.
    pub uncertain_effects: usize,
}
