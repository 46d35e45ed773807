//! Configured bots as room members. Each turn is a root of the runtime; room and root communicate through the outbox.

mod recent_lines;
mod runs;
mod seats;
mod turns;

pub use runs::{decide_run, not_lead_refusal, start_run};
pub use seats::{bots_for_chief, check_members, post_line, seat_bot, seat_for_owner};
pub(crate) use turns::{OpenerToken, check_mentions, cue_mentioned, start_next_turn, starts_with_mention};
pub use turns::{count_usage, hush, needs_opener_token, stop_turns, update_turn};
