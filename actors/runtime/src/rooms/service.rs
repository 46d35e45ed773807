//! `Rooms`, and how it hands each commit on to the feeds, the alarm and the outbox.

use std::sync::Arc;

use wardroom_core::Result;
use wardroom_room::{Room, RoomUpdate, Viewer};
use wardroom_schema::{Refusal, RoomId, TokenId};

use super::alarm::Alarm;
use crate::{access::RateLimiter, context::RuntimeContext, feed::Feeds, shell::Registry};

pub struct Rooms {
    pub(super) context: RuntimeContext,
    pub(super) actors: Registry<Room>,
    pub(crate) feeds: Feeds,
    pub(super) alarm: Arc<Alarm>,
    viewer_rate_limiter: RateLimiter<(RoomId, Viewer)>,
    watcher_rate_limiter: RateLimiter<TokenId>,
    /// Held from reading what is booked until a hold is committed.
    pub(super) booking_lock: tokio::sync::Mutex<()>,
}

impl Rooms {
    /// The rooms' actors and their feeds run on the runtime's arbiter. Nothing is read until a room is asked for.
    pub(crate) fn new(context: RuntimeContext) -> Self {
        let feeds = Feeds::new(context.arbiter().clone(), context.world().clone());
        let alarm = Arc::new(Alarm::default());
        let publish = {
            let (context, feeds, alarm) = (context.clone(), feeds.clone(), alarm.clone());
            move |summary| {
                let committed = match summary {
                    RoomUpdate::Committed(committed) => committed,
                    RoomUpdate::Woke(committed) => return feeds.resume(&committed),
                    RoomUpdate::Slept(room) => return feeds.suspend(room),
                };
                committed.release_event_ids();
                if committed.revoked_tokens {
                    context.tokens().evict_room(committed.public.room);
                    feeds.recheck_tokens(committed.public.room);
                }
                if committed.wrote_outbox {
                    context.supervisor().request_outbox_delivery();
                }
                alarm.note_deadline(committed.public.work.next_alarm());
                feeds.publish(&committed);
            }
        };
        Self {
            actors: Registry::new(&context, publish),
            context,
            feeds,
            alarm,
            viewer_rate_limiter: RateLimiter::default(),
            watcher_rate_limiter: RateLimiter::default(),
            booking_lock: Default::default(),
        }
    }

    /// Counts one request against `limits.seat_rate`.
    pub fn check_rate(&self, room: RoomId, viewer: Viewer) -> Result<(), Refusal> {
        self.viewer_rate_limiter.admit(
            (room, viewer),
            self.context.policy().limits.seat_rate,
            self.context.world().monotonic(),
        )
    }

    /// Counts one request by a watcher's token. Each token has its own rate, so that one link's readers hold up no
    /// other's.
    pub fn check_watcher_rate(&self, token: TokenId) -> Result<(), Refusal> {
        self.watcher_rate_limiter.admit(token, self.context.policy().limits.seat_rate, self.context.world().monotonic())
    }

    /// Refuses what would cost money in a room whose opener has reached their spending limit.
    pub(super) fn check_spend(&self, room: RoomId) -> Result<()> {
        if self.context.policy().limits.person_spend.is_none() {
            return Ok(());
        }
        self.context.store().rooms().get(room)?.map_or(Ok(()), |room| self.context.check_spend(&room.person))
    }

    pub(crate) fn awake_count(&self) -> usize {
        self.actors.awake_count()
    }

    /// Returns a callback that drops everything held in memory for a deleted room.
    pub(crate) fn forget_callback(&self, room: RoomId) -> impl FnOnce() + Send + use<> {
        let (context, actors, feeds) = (self.context.clone(), self.actors.clone(), self.feeds.clone());
        move || {
            context.tokens().evict_room(room);
            actors.forget(room);
            feeds.recheck_tokens(room);
        }
    }

    /// Ends every open feed, and any that is opened later.
    pub(crate) fn close(&self) {
        self.feeds.close();
    }
}
