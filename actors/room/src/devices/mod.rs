//! Resources to book and sensors: minting them, their holds and their readings.

mod holds;
mod machine;
mod minting;
mod readings;

pub use holds::{book_pending, resources_to_book};
pub(crate) use holds::{release_unconfirmed, settle_holds};
pub use minting::{approve, mint};
pub(crate) use minting::{check_template, design, publish, templates};
pub(crate) use readings::mark_silent;
pub use readings::record_reading;
