//! The operator's services, each of which may touch work of every kind.

mod expired_tokens;
mod grants;
mod metrics;
mod reload;
mod retention;
mod tokens;

pub use metrics::MetricsScraper;
pub use reload::Reloader;
pub use retention::{Pruner, Retention};
pub use tokens::TokenAdmin;
