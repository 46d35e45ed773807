//! Downtime and clock jumps. Time in which the server did not run counts against none of a room's timeouts, and a jump
//! of the clock erases nothing immediately.

use std::time::Duration;

use wardroom_core::{Draft, world::World};
use wardroom_schema::{
    EventId, Timestamp,
    room::{Act, Sender},
};

use crate::{state::room::Room, transaction::RoomTransaction};

/// A restart logs no `Shift` event if the gap between the room's last event and the boot is shorter than this.
const MIN_RESTART_GAP: Duration = Duration::from_secs(60);
/// A smaller backward step of the clock is treated as drift correction, and ignored.
pub const MIN_STEP_BACK: Duration = Duration::from_secs(1);

/// The milliseconds since `last` in which the server did not run. It is negative if the clock was set back.
fn shift_since(world: &World, last: Timestamp, now: Timestamp) -> i64 {
    if last.since(now) >= MIN_STEP_BACK {
        return now.0 - last.0;
    }
    let seen = world.downtime_between(last, now);
    // Nothing records when the last process stopped, so all time from the room's last event to this boot is downtime.
    let before_boot = now.since(last).saturating_sub(seen + world.monotonic());
    (if before_boot >= MIN_RESTART_GAP { seen + before_boot } else { seen }).as_millis() as i64
}

/// The milliseconds by which the room's timers must be shifted, or `None` if they need not be. Log the shift before any
/// other event.
pub fn unlogged_downtime(room: &Draft<Room>, world: &World) -> Option<i64> {
    let work = room.work();
    let now = room.now();
    let millis = shift_since(world, room.public.at, now);
    if millis == 0 || work.ended.is_some() || !work.has_running_timer() || work.is_due_to_end(world, now) {
        return None;
    }
    Some(millis)
}

pub fn log_downtime(tx: &mut RoomTransaction, millis: i64) -> EventId {
    tx.emit_public(Sender::Host, Act::Shift { millis })
}
