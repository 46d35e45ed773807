//! What people say, typed or extracted from a recording or a photo.

mod inputs;
pub(crate) mod say;

pub use inputs::{InputRequest, begin_input, finish_input, service_for};
pub use say::say;
