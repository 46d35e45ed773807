//! The query of a long poll.

use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct WaitQuery {
    /// Seconds to wait, up to 300. 0 by default.
    pub wait: Option<f64>,
}
