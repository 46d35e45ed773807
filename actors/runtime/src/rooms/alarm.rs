//! The timer that wakes rooms at their deadlines. Each room's next deadline is in its index row, so a sleeping room
//! costs no timer and a restart loses no deadline.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::sync::Notify;
use wardroom_core::{Fault, Result};
use wardroom_room::lifecycle::MIN_STEP_BACK;
use wardroom_schema::Timestamp;

use super::service::Rooms;

/// Bounds how late an alarm is after the wall clock has jumped, or after a room failed to handle one.
const MAX_SLEEP: Duration = Duration::from_secs(60);
/// How many rooms are woken at once, as after a long stop.
const MAX_CONCURRENT_WAKES: usize = 64;

#[derive(Default)]
pub struct Alarm {
    /// When the alarm loop will next check for due rooms, unless it is notified sooner.
    next_check_at: AtomicI64,
    rescheduled: Notify,
}

impl Alarm {
    /// Wakes the alarm loop if `at` comes before its next check. Call it with each committed deadline.
    pub fn note_deadline(&self, at: Option<Timestamp>) {
        if at.is_some_and(|at| at.0 < self.next_check_at.load(Ordering::SeqCst)) {
            self.rescheduled.notify_one();
        }
    }
}

impl Rooms {
    /// Wakes each room at its deadlines: to close briefs, take holds, end overdue calls, replace unresponsive owners
    /// and end the room. Never returns.
    pub async fn run_alarm_loop(&self) {
        let world = self.context.world();
        let mut last = world.now();
        loop {
            self.alarm.next_check_at.store(i64::MAX, Ordering::SeqCst);
            let now = world.now();
            // A clock that was set back has put every deadline further off, so all the open rooms are woken.
            let due_by = if last.since(now) >= MIN_STEP_BACK { Timestamp(i64::MAX) } else { now };
            last = now;
            let next = self.wake_due_rooms(due_by, now).await.unwrap_or_else(|fault| {
                tracing::error!(%fault, "the rooms' deadlines could not be read");
                None
            });
            let has_open_room = next.is_some();
            let next = next.map_or(now + MAX_SLEEP, |next| next.min(now + MAX_SLEEP));
            // With no open room any deadline ends the sleep, so that the first room is watched for a freeze at once.
            self.alarm.next_check_at.store(if has_open_room { next.0 } else { i64::MAX }, Ordering::SeqCst);
            let sleep = next.since(world.now()).min(MAX_SLEEP);
            world.expect_room_timer(has_open_room.then(|| world.monotonic() + sleep));
            tokio::time::timeout(sleep, self.alarm.rescheduled.notified()).await.ok();
            // Reading the clocks while the timer is still set is what notices a freeze.
            world.now();
            world.expect_room_timer(None);
        }
    }

    /// Wakes the rooms that are due by `due_by`, and returns the next deadline after `now`.
    async fn wake_due_rooms(&self, due_by: Timestamp, now: Timestamp) -> Result<Option<Timestamp>> {
        let due = stream::iter(self.context.store().rooms().due(due_by)?);
        due.for_each_concurrent(MAX_CONCURRENT_WAKES, async |room| {
            if let Err(fault) = self.wake(room).await.or_else(Fault::skip_damaged) {
                tracing::error!(%room, %fault, "a room missed its deadline, and will be woken again");
            }
        })
        .await;
        self.context.store().rooms().next_alarm(now)
    }
}
