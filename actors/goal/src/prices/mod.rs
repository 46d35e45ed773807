//! Amounts of money: reading them, what they are multiplied by, and writing them out.

pub mod amounts;
pub mod money;
pub(crate) mod rates;
