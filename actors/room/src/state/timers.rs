//! A room's running timers, and how downtime moves them.

use std::time::Duration;

use wardroom_core::world::World;
use wardroom_schema::Timestamp;

use super::work_state::{WorkStage, WorkState};

/// How long the server must run before it ends a room whose `closes` fell in downtime, so that a wrong clock can be put
/// right.
const CLOSING_GRACE: Duration = Duration::from_secs(3600);

impl WorkState {
    /// Shifts every timer that measures a length of time. Fixed dates stay: `closes`, slots and holds.
    pub(crate) fn shift_timers(&mut self, millis: i64) {
        let proposed = self.proposal.iter_mut().flat_map(|open| open.tension.iter_mut().chain([&mut open.ask]));
        let commitments = self.tasks.values_mut().filter_map(|task| task.holder.as_mut()?.commit.as_mut());
        let asks = proposed.chain(commitments).chain([&mut self.charter_ask]).map(|ask| &mut ask.waiting_since);
        let times = asks
            .chain(if let WorkStage::Brief { closes } = &mut self.stage { Some(closes) } else { None })
            .chain(self.seats.values_mut().map(|seat| &mut seat.since))
            .chain(self.round.iter_mut().map(|(_, since)| since))
            .chain([&mut self.talks.since])
            .chain(self.calls.timers_mut())
            .chain(self.devices.timers_mut());
        for time in times {
            time.0 = time.0.saturating_add(millis);
        }
    }

    /// Whether any timer is running. The owner's timeout runs even with nobody to take over, since someone may yet
    /// join.
    pub(crate) fn has_running_timer(&self) -> bool {
        self.next_timer_end().is_some() || self.owner_asked_at().is_some()
    }

    /// Whether `closes` has passed and, if it fell in downtime, `CLOSING_GRACE` has too.
    pub(crate) fn is_due_to_end(&self, world: &World, now: Timestamp) -> bool {
        let closes = self.charter.deadline();
        let fell_in_downtime = || !world.downtime_between(Timestamp(closes.0 - 1), closes).is_zero();
        let run_since = || now.since(closes).saturating_sub(world.downtime_between(closes, now));
        now >= closes && (!fell_in_downtime() || run_since() >= CLOSING_GRACE)
    }
}
