//! Downtime and clock jumps. Time in which the server did not run counts against none of a room's timeouts, and a jump
//! of the clock erases nothing immediately.

use std::time::Duration;

use wardroom_core::{Draft, Result, world::World};
use wardroom_schema::{
    Timestamp,
    room::{Act, Sender},
};

use super::{
    Room,
    service::run_and_advance,
    table::{WorkStage, WorkState},
};
use crate::context::RuntimeContext;

/// How long the server must run before it ends a room whose `closes` fell in downtime, so that a wrong clock can be put
/// right.
const CLOSING_GRACE: Duration = Duration::from_secs(3600);
/// A restart logs no `Shift` event if the gap between the room's last event and the boot is shorter than this.
const MIN_RESTART_GAP: Duration = Duration::from_secs(60);
/// A smaller backward step of the clock is treated as drift correction, and ignored.
pub const MIN_STEP_BACK: Duration = Duration::from_secs(1);

impl WorkState {
    /// Shifts every timer that measures a length of time. Fixed dates stay: `closes`, slots and holds.
    pub(super) fn shift_timers(&mut self, millis: i64) {
        let proposed = self.proposal.iter_mut().flat_map(|open| open.tension.iter_mut().chain([&mut open.ask]));
        let commitments = self.tasks.values_mut().filter_map(|task| task.holder.as_mut()?.commit.as_mut());
        let asks = proposed.chain(commitments).chain([&mut self.charter_ask]).map(|ask| &mut ask.waiting_since);
        let times = asks
            .chain(if let WorkStage::Brief { closes } = &mut self.stage { Some(closes) } else { None })
            .chain(self.seats.values_mut().map(|seat| &mut seat.since))
            .chain(self.round.iter_mut().map(|(_, since)| since))
            .chain([&mut self.talks.since])
            .chain(self.calls.timers_mut())
            .chain(self.devices.clocks_mut());
        for time in times {
            time.0 = time.0.saturating_add(millis);
        }
    }

    /// Whether any timer is running. The owner's timeout runs even with nobody to take over, since someone may yet
    /// join.
    fn has_running_window(&self) -> bool {
        self.next_window_end().is_some() || self.owner_asked_at().is_some()
    }

    /// Whether `closes` has passed and, if it fell in downtime, `CLOSING_GRACE` has too.
    pub(super) fn is_due_to_end(&self, world: &World, now: Timestamp) -> bool {
        let closes = self.charter.closes;
        let fell_in_downtime = || !world.downtime_between(Timestamp(closes.0 - 1), closes).is_zero();
        let run_since = || now.since(closes).saturating_sub(world.downtime_between(closes, now));
        now >= closes && (!fell_in_downtime() || run_since() >= CLOSING_GRACE)
    }
}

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

/// Logs the downtime since the room's last event, and returns whether it did. Call it before emitting any other event.
pub fn record_downtime(room: &mut Draft<Room>, context: &RuntimeContext) -> Result<bool> {
    let work = room.work();
    let world = context.world();
    let now = room.now();
    let millis = shift_since(world, room.public.at, now);
    if millis == 0 || work.ended.is_some() || !work.has_running_window() || work.is_due_to_end(world, now) {
        return Ok(false);
    }
    run_and_advance(room, context, |tx| Ok(tx.emit_public(Sender::Host, Act::Shift { millis })))?;
    Ok(true)
}
