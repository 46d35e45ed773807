//! Measuring downtime: the wall-clock time during which the server did not run.
//!
//! A suspend, or a step of the wall clock, moves that clock and not the monotonic one. A frozen process, as after
//! SIGSTOP or `docker pause`, sees both move, and is known by a timer that is long overdue.

use std::{collections::VecDeque, time::Duration};

use wardroom_schema::Timestamp;

/// A smaller difference between the two clocks is drift.
const MIN_CLOCK_STEP: Duration = Duration::from_secs(1);
/// A timer that is less overdue than this is only behind other work.
const MIN_FREEZE: Duration = Duration::from_secs(5);
/// Past this many gaps the oldest is forgotten.
const MAX_GAPS: usize = 1024;

/// Both clocks at one instant. `running` leaves out the time for which the process was frozen.
#[derive(Clone, Copy)]
pub struct ClockReading {
    pub wall: Timestamp,
    pub running: Duration,
}

/// A stretch of the wall clock in which the server did not run.
struct Gap {
    from: Timestamp,
    until: Timestamp,
}

#[derive(Default)]
pub struct Downtime {
    last: Option<ClockReading>,
    frozen: Duration,
    /// The running time by which a server that runs will have read the clocks again.
    next_timer: Option<Duration>,
    /// As `next_timer`, for the rooms' alarm, which is set separately from the supervisor's.
    pub room_timer: Option<Duration>,
    /// Oldest first.
    gaps: VecDeque<Gap>,
}

impl Downtime {
    pub fn read(&mut self, wall: Timestamp, monotonic: Duration) -> ClockReading {
        let mut now = ClockReading { wall, running: monotonic.saturating_sub(self.frozen) };
        if let Some(last) = self.last {
            let overdue = |due: &mut Duration| now.running > *due + MIN_FREEZE;
            if self.next_timer.take_if(overdue).or(self.room_timer.take_if(overdue)).is_some() {
                self.frozen += now.running.saturating_sub(last.running);
                now.running = last.running;
            }
            self.note_step(last, now);
        }
        self.last = Some(now);
        now
    }

    fn note_step(&mut self, last: ClockReading, now: ClockReading) {
        let expected = last.wall + now.running.saturating_sub(last.running);
        if now.wall.since(expected) >= MIN_CLOCK_STEP {
            if self.gaps.len() == MAX_GAPS {
                self.gaps.pop_front();
            }
            self.gaps.push_back(Gap { from: expected, until: now.wall });
        } else if now.wall < last.wall {
            // The clock was set back, and the server will run through those times after all.
            self.gaps.retain(|gap| gap.from < now.wall);
            if let Some(gap) = self.gaps.back_mut() {
                gap.until = gap.until.min(now.wall);
            }
        }
    }

    pub fn set_timer(&mut self, due: Option<Duration>) {
        self.next_timer = due;
    }

    pub fn between(&self, from: Timestamp, until: Timestamp) -> Duration {
        let later = self.gaps.iter().rev().take_while(|gap| gap.until > from);
        later.map(|gap| gap.until.min(until).since(gap.from.max(from))).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);
    const START: Timestamp = Timestamp(1_000_000_000);

    fn started() -> Downtime {
        let mut downtime = Downtime::default();
        downtime.read(START, Duration::ZERO);
        downtime
    }

    #[test]
    fn a_step_ahead_is_downtime_for_what_came_before_it() {
        let mut downtime = started();
        let now = downtime.read(START + 6 * HOUR, HOUR).wall;
        assert_eq!(downtime.between(START, now), 5 * HOUR);
        assert_eq!(downtime.between(now, now + HOUR), Duration::ZERO);
    }

    #[test]
    fn a_step_that_is_taken_back_is_no_downtime() {
        let mut downtime = started();
        downtime.read(START + 6 * HOUR, HOUR);
        downtime.read(START + 2 * HOUR, HOUR);
        assert_eq!(downtime.between(START, START + 9 * HOUR), HOUR);
        downtime.read(START, HOUR);
        assert_eq!(downtime.between(START, START + 9 * HOUR), Duration::ZERO);
    }

    #[test]
    fn only_an_overdue_timer_tells_a_frozen_process_from_an_idle_one() {
        let mut downtime = started();
        assert_eq!(downtime.read(START + HOUR, HOUR).running, HOUR);
        downtime.set_timer(Some(HOUR + Duration::from_secs(60)));
        assert_eq!(downtime.read(START + 6 * HOUR, 6 * HOUR).running, HOUR);
        assert_eq!(downtime.read(START + 7 * HOUR, 7 * HOUR).running, 2 * HOUR);
        assert_eq!(downtime.between(START, START + 7 * HOUR), 5 * HOUR);
    }
}
