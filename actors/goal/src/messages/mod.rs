//! What a member's message means: whom it is for, and whether it changes the plan, takes a need or answers a question.

pub(crate) mod addressing;
pub(crate) mod change;
pub(crate) mod parse_answer;
pub(crate) mod stance;
pub mod value_lists;
