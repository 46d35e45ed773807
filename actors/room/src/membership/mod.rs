//! Who is in a room: seats, the links that lead to them, and the owner. Leaving also stops bots and devices, so it is
//! in `lifecycle`.

mod claim;
pub(crate) mod invites;
pub(crate) mod relinking;
pub(crate) mod seating;
pub(crate) mod succession;

pub use claim::{FIRST_SEAT, claim_first_seat, drop_claim};
pub use invites::{JoinPermit, check_joins, prepare_invite, rotate_on_request};
pub use relinking::revoke_person_token;
pub use seating::{begin, check_ref, enrol, join};
