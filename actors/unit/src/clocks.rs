//! Adjusts a unit's lease and waits so that they count only time in which the server was running.

use std::time::Duration;

use wardroom_schema::{
    Timestamp,
    unit::{UnitChange, UnitEvent},
};

use super::{UnitTransaction, state::Unit};

/// No downtime is logged for a restart if the unit's last event was less than this long before the boot.
const MIN_RESTART_GAP: Duration = Duration::from_secs(60);
/// A smaller backward step of the clock is treated as drift correction, and ignored.
const MIN_STEP_BACK: Duration = Duration::from_secs(1);

impl Unit {
    /// Shifts all of the unit's timers, except the age of its last read of the forge.
    pub(crate) fn shift_clocks(&mut self, millis: i64) {
        let optional =
            [&mut self.deadline, &mut self.leased_until, &mut self.unmergeable_since, &mut self.effect.not_before];
        for time in optional.into_iter().flatten().chain([&mut self.waiting_since, &mut self.pushed_at]) {
            *time = Timestamp(time.0.saturating_add(millis));
        }
    }
}

impl UnitTransaction<'_, '_> {
    /// Server downtime since the unit's last event, in milliseconds. Negative if the clock was set back.
    fn unlogged_shift(&self) -> i64 {
        if self.deadline.is_none() || self.has_ended() || self.held.is_some() {
            return 0;
        }
        let (last, now) = (self.last_event_at, self.now());
        if last.since(now) >= MIN_STEP_BACK {
            return now.0 - last.0;
        }
        let mut downtime = self.world.downtime_between(last, now);
        // Nothing records when the last process stopped,
        // so all time from the unit's last event to this boot is downtime.
        let before_boot = now.since(last).saturating_sub(self.world.monotonic());
        if before_boot >= MIN_RESTART_GAP {
            downtime = downtime.max(before_boot);
        }
        downtime.as_millis() as i64
    }

    /// Logs any downtime. Call it before emitting any other event for the unit, and before reading its timers.
    pub(crate) fn credit_downtime(&mut self) {
        let millis = self.unlogged_shift();
        if millis != 0 {
            self.draft.emit(UnitEvent { unit_id: self.id, change: UnitChange::ClocksShifted { millis } });
        }
    }

    pub(crate) fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| self.now().0 >= deadline.0.saturating_add(self.unlogged_shift()))
    }
}
