//! Keeping a unit's lease and waits to the time in which the server ran.

use std::time::Duration;

use wardroom_schema::{
    Timestamp,
    unit::{UnitChange, UnitEvent},
};

use super::{lifetime::Rules, state::Unit};

/// A restart is not worth an event if the unit's last one is more recent than this.
const MIN_RESTART_GAP: Duration = Duration::from_secs(60);
/// A smaller step back is a correction of drift.
const MIN_STEP_BACK: Duration = Duration::from_secs(1);

impl Unit {
    /// Moves all that it times, except the age of its last reading of the forge.
    pub fn shift_clocks(&mut self, millis: i64) {
        let optional = [&mut self.deadline, &mut self.leased_until, &mut self.doubted, &mut self.effect.not_before];
        for time in optional.into_iter().flatten().chain([&mut self.waiting_since, &mut self.pushed_at]) {
            *time = Timestamp(time.0.saturating_add(millis));
        }
    }
}

impl Rules<'_, '_> {
    /// The milliseconds since its last event in which the server did not run. It is negative if the clock was set back.
    fn unlogged_shift(&self) -> i64 {
        if self.deadline.is_none() || self.has_ended() || self.held.is_some() {
            return 0;
        }
        let (last, now) = (self.last_event_at, self.now());
        if last.since(now) >= MIN_STEP_BACK {
            return now.0 - last.0;
        }
        let mut downtime = self.world.downtime_between(last, now);
        // Nothing records when the last process stopped, so all from the unit's last event to this boot is given back.
        let before_boot = now.since(last).saturating_sub(self.world.monotonic());
        if before_boot >= MIN_RESTART_GAP {
            downtime = downtime.max(before_boot);
        }
        downtime.as_millis() as i64
    }

    /// Call before any other event of the unit's, and before its clocks are read.
    pub fn excuse_downtime(&mut self) {
        let millis = self.unlogged_shift();
        if millis != 0 {
            self.draft.emit(UnitEvent { unit_id: self.id, change: UnitChange::ClocksShifted { millis } });
        }
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| self.now().0 >= deadline.0.saturating_add(self.unlogged_shift()))
    }
}
