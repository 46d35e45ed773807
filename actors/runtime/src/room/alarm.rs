//! The timer that wakes rooms at their deadlines. Each room's next deadline is in its index row, so a sleeping room
//! costs no timer and a restart loses no deadline.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use tokio::sync::Notify;
use wardroom_core::{Fault, Result};
use wardroom_schema::Timestamp;

use super::{Rooms, clocks::MIN_STEP_BACK};

/// Bounds how late an alarm is after the wall clock has jumped, or after a room failed to handle one.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// How many rooms are woken at once, as after a long stop.
const AT_ONCE: usize = 64;

#[derive(Default)]
pub struct Alarm {
    /// When the alarm loop will next check for due rooms, unless it is notified sooner.
    set_for: AtomicI64,
    moved: Notify,
}

impl Alarm {
    /// Wakes the alarm loop if `at` comes before its next check. Call it with each committed deadline.
    pub fn expect(&self, at: Option<Timestamp>) {
        if at.is_some_and(|at| at.0 < self.set_for.load(Ordering::SeqCst)) {
            self.moved.notify_one();
        }
    }
}

impl Rooms {
    /// Wakes each room at its deadlines: to close briefs, take holds, end overdue calls, replace unresponsive owners
    /// and end the room. Never returns.
    pub async fn keep_time(&self) {
        let world = self.runtime.world();
        let mut last = world.now();
        loop {
            self.alarm.set_for.store(i64::MAX, Ordering::SeqCst);
            let now = world.now();
            // A clock that was set back has put every deadline further off, so all the open rooms are woken.
            let due_by = if last.since(now) >= MIN_STEP_BACK { Timestamp(i64::MAX) } else { now };
            last = now;
            let next = self.ring(due_by, now).await.unwrap_or_else(|fault| {
                tracing::error!(%fault, "the rooms' deadlines could not be read");
                None
            });
            let has_open_room = next.is_some();
            let next = next.map_or(now + LONGEST_SLEEP, |next| next.min(now + LONGEST_SLEEP));
            // With no open room any deadline ends the sleep, so that the first room is watched for a freeze at once.
            self.alarm.set_for.store(if has_open_room { next.0 } else { i64::MAX }, Ordering::SeqCst);
            let sleep = next.since(world.now()).min(LONGEST_SLEEP);
            world.expect_room_timer(has_open_room.then(|| world.monotonic() + sleep));
            tokio::time::timeout(sleep, self.alarm.moved.notified()).await.ok();
            // Reading the clocks while the timer is still set is what notices a freeze.
            world.now();
            world.expect_room_timer(None);
        }
    }

    /// Wakes the rooms that are due by `due_by`, and returns the next deadline after `now`.
    async fn ring(&self, due_by: Timestamp, now: Timestamp) -> Result<Option<Timestamp>> {
        let due = stream::iter(self.runtime.store().rooms_due(due_by)?);
        due.for_each_concurrent(AT_ONCE, async |room| {
            if let Err(fault) = self.wake(room).await.or_else(Fault::skip_damaged) {
                tracing::error!(%room, %fault, "a room missed its deadline, and will be woken again");
            }
        })
        .await;
        self.runtime.store().next_room_alarm(now)
    }
}
