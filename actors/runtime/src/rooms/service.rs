//! `Rooms`, the only entry point to rooms. It mints their tokens, and runs their rules in their actors.

use std::{ops::ControlFlow, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use wardroom_core::{Draft, Fault, Log, Result, decode};
use wardroom_schema::{
    Person, Refusal, RoomId, SeatId, TokenId,
    chain::{Digest, Link},
    room::{
        Act, AnswerBrief, Audience, BeginRoom, BriefAnswered, Consented, Decide, EventTaken, InLog, JoinRoom, MarkDone,
        NewRoom, OpenedRoom, PublicKey, RoomLogEntry, RoomLogPage, RoomLogQuery, RoomServices, Routed, Say, Seated,
        Sender, Service,
    },
    token::Grant,
};

use super::{
    JoinPermit, Room, Viewer,
    advance::advance,
    alarm::Alarm,
    arrive, brief, claim,
    clerk::RoomTransaction,
    clocks, decide, depart, devices, invites, outside,
    pen::{EventStamp, Signer},
    say::say,
    state::RoomUpdate,
};
use crate::{
    access::{Caller, IdempotencyKey, RateLimiter},
    context::RuntimeContext,
    feed::{FeedConnection, Feeds},
    shell::Registry,
};

const DEFAULT_PAGE_SIZE: u32 = 200;
const MAX_PAGE_SIZE: u32 = 1000;

pub struct Rooms {
    pub(super) context: RuntimeContext,
    pub(super) rooms: Registry<Room>,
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
            rooms: Registry::new(&context, publish),
            context,
            feeds,
            alarm,
            viewer_rate_limiter: RateLimiter::default(),
            watcher_rate_limiter: RateLimiter::default(),
            booking_lock: Default::default(),
        }
    }

    /// Opens a room. `base` is the base URL of the links in the answer, here and in `join`.
    pub async fn open(
        &self,
        caller: &Caller,
        new: NewRoom,
        idempotency_key: IdempotencyKey,
        base: &str,
    ) -> Result<OpenedRoom> {
        let credential = new.as_me.then(|| self.context.tokens().credential(caller));
        let claim = move |tx: &mut RoomTransaction| {
            if let Some(credential) = credential {
                claim::claim_first_seat(tx, credential);
            }
            Ok(())
        };
        let (room_id, seat) = match idempotency_key.stored_answer()? {
            Some(place) => place,
            None => self.create(caller.person()?, new, None, idempotency_key.clone(), claim).await?,
        };
        Ok(OpenedRoom {
            owner: seated(room_id, seat, &idempotency_key, base),
            invitation: invites::invitation(&idempotency_key, base),
        })
    }

    /// Creates a room. `furnish` runs in the same commit, once the owner is seated.
    pub(super) async fn create(
        &self,
        person: Person,
        new: NewRoom,
        request: Option<Digest>,
        idempotency_key: IdempotencyKey,
        furnish: impl FnOnce(&mut RoomTransaction) -> Result<(), Refusal> + Send + 'static,
    ) -> Result<(RoomId, SeatId)> {
        let context = self.context.clone();
        let room_id = RoomId(context.world().id());
        let host = Signer::new(room_id, Sender::Host, context.world().random());
        let charter = arrive::build_charter(&new, &context.policy(), host.public_key(), context.world().now())?;
        let first = host.sign(self.new_stamp(), Audience::Room, None, Act::Charter(charter));
        let opened = host.sign(self.new_stamp(), Audience::Host, None, Act::Open { person, r#ref: new.r#ref, request });
        let created = self.rooms.create(room_id, first, move |room| {
            room.emit(opened);
            room.write([host.key_write()]);
            room.write(
                invites::grants(room_id, &idempotency_key)
                    .map(|(grant, secret)| context.tokens().mint(grant, &secret).1),
            );
            run_and_advance(room, &context, |tx| {
                let place = seat_person(&context, tx, &new.name, None, &idempotency_key)?;
                furnish(tx).map(|()| place)
            })
        });
        created.await
    }

    /// The room to which an invite admits its bearer.
    pub fn invited_to(&self, invite: &str) -> Result<Option<RoomId>> {
        Ok(match self.context.tokens().identify(invite)?.as_ref().and_then(|caller| caller.grant()) {
            Some(Grant::Invite { room_id }) => Some(*room_id),
            _ => None,
        })
    }

    pub async fn join(
        &self,
        admission: JoinPermit,
        JoinRoom { name, public_key, .. }: JoinRoom,
        idempotency_key: IdempotencyKey,
        base: &str,
    ) -> Result<Seated> {
        let (room, seat) = match idempotency_key.stored_answer()? {
            Some(place) => place,
            None => {
                self.refresh(admission.room).await?;
                let (context, idempotency_key) = (self.context.clone(), idempotency_key.clone());
                let joined = self.rooms.command(admission.room, move |room| {
                    if !admission.is_valid(room.work()) {
                        return Err(Fault::Revoked);
                    }
                    run_and_advance(room, &context, |tx| {
                        tx.work().check_open(tx.now())?;
                        invites::check_joins(tx.work())?;
                        seat_person(&context, tx, &name, public_key, &idempotency_key)
                    })
                });
                joined.await?
            }
        };
        Ok(seated(room, seat, &idempotency_key, base))
    }

    pub async fn decide(&self, room: RoomId, seat: SeatId, answer: Decide) -> Result<Consented> {
        self.transact_as(room, seat, move |tx| decide::decide(tx, seat, answer)).await
    }

    pub async fn begin(&self, room: RoomId, seat: SeatId, BeginRoom { helpers }: BeginRoom) -> Result<InLog> {
        self.transact(room, move |tx| arrive::begin(tx, seat, helpers)).await
    }

    pub async fn answer_brief(&self, room: RoomId, seat: SeatId, reply: AnswerBrief) -> Result<BriefAnswered> {
        self.transact_as(room, seat, move |tx| brief::answer(tx, seat, reply)).await
    }

    pub async fn mark_done(&self, room: RoomId, seat: SeatId, task: MarkDone) -> Result<InLog> {
        self.transact_as(room, seat, move |tx| decide::mark_done(tx, seat, task)).await
    }

    pub async fn finish(&self, room: RoomId, seat: SeatId) -> Result<InLog> {
        self.transact(room, move |tx| depart::finish(tx, seat)).await
    }

    /// Removes a seat. `by` is the seat itself, the owner or the host.
    pub async fn remove(&self, room: RoomId, by: Sender, seat: SeatId) -> Result<InLog> {
        self.transact_revoking(room, move |tx| depart::remove(tx, by, seat)).await
    }

    /// Removes a seat at the owner's request.
    pub async fn dismiss(&self, room: RoomId, owner: SeatId, seat: SeatId) -> Result<InLog> {
        let dismissed = self.transact_revoking(room, move |tx| {
            tx.work().check_owner(owner, "remove a seat")?;
            depart::remove(tx, owner.into(), seat)
        });
        dismissed.await
    }

    /// Says a line. An idempotency key stands in for an `input_id`. Storing the answer under the key in the usual way
    /// would store a plain hash of the body, against which a private line could be guessed.
    pub async fn say(
        &self,
        room: RoomId,
        seat: SeatId,
        mut line: Say,
        idempotency_key: IdempotencyKey,
    ) -> Result<Routed> {
        line.input_id = line.input_id.or_else(|| idempotency_key.key().map(|key| key.to_string().into()));
        self.transact_as(room, seat, move |tx| say(tx, seat, line)).await
    }

    /// Checks and logs an event that an outside agent has signed. `sent` is its JSON as received.
    pub async fn accept_event(&self, room: RoomId, seat: SeatId, sent: &serde_json::Value) -> Result<EventTaken> {
        let event = outside::parse_event(sent)?;
        self.transact(room, move |tx| outside::accept_event(tx, seat, event)).await
    }

    pub async fn services(&self, room: RoomId, viewer: Viewer) -> Result<RoomServices> {
        let read = self.transact(room, move |tx| {
            let settings = &tx.policy.rooms;
            let is_owner = viewer.seat().is_some() && viewer.seat() == tx.work().owner();
            Ok(RoomServices {
                services: Service::ALL.iter().copied().filter(|service| settings.vendor(*service).is_some()).collect(),
                model: settings.model.is_some(),
                bots: if is_owner { tx.seatable_bots() } else { Vec::new() },
                templates: devices::templates(tx.work()),
            })
        });
        read.await
    }

    /// Like `transact`, for a rule that signs with the seat's key. An outside seat is refused.
    pub(super) async fn transact_as<T: Send + 'static>(
        &self,
        room: RoomId,
        seat: SeatId,
        rule: impl FnOnce(&mut RoomTransaction) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        self.transact(room, move |tx| if tx.work().is_outside(seat) { Err(Refusal::SignsForItself) } else { rule(tx) })
            .await
    }

    /// Like `transact_as`, with the answer stored under the request's idempotency key.
    pub(super) async fn transact_idempotent<T: Serialize + DeserializeOwned + Send + 'static>(
        &self,
        room: RoomId,
        seat: SeatId,
        idempotency_key: IdempotencyKey,
        rule: impl FnOnce(&mut RoomTransaction) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        match idempotency_key.stored_answer()? {
            Some(answer) => Ok(answer),
            None => {
                self.transact_as(room, seat, move |tx| {
                    rule(tx).inspect(|answer| tx.write(idempotency_key.save_answer(answer)))
                })
                .await
            }
        }
    }

    /// Runs a rule in the room's actor, and then whatever the room does next by itself, all in one commit.
    pub(super) async fn transact<T: Send + 'static>(
        &self,
        room: RoomId,
        mut rule: impl FnOnce(&mut RoomTransaction) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        loop {
            let context = self.context.clone();
            // Catching up takes a commit of its own, since the rule may refuse.
            let ran = self.rooms.command(room, move |room| match catch_up(room, &context)? {
                true => Ok(ControlFlow::Continue(rule)),
                false => run_and_advance(room, &context, rule).map(ControlFlow::Break),
            });
            match ran.await? {
                ControlFlow::Continue(unused) => rule = unused,
                ControlFlow::Break(answer) => return Ok(answer),
            }
        }
    }

    /// Brings a room's timers and `room.opener` up to date, for a caller that does not go through `transact`.
    pub(super) async fn refresh(&self, room: RoomId) -> Result<()> {
        let context = self.context.clone();
        self.rooms.command(room, move |room| catch_up(room, &context).map(drop)).await
    }

    /// Like `transact`, for a rule that may revoke tokens. An ended room logs no event, so no `RoomUpdate` reports the
    /// revocation, and the tokens are rechecked here.
    pub(super) async fn transact_revoking<T: Send + 'static>(
        &self,
        room: RoomId,
        rule: impl FnOnce(&mut RoomTransaction) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        let (context, feeds) = (self.context.clone(), self.feeds.clone());
        let acted = self.transact(room, move |tx| {
            let answer = rule(tx)?;
            Ok((answer, tx.work().ended.map(|_| RecheckTokensOnDrop { context, feeds, room })))
        });
        Ok(acted.await?.0)
    }

    /// Reads the journal, and wakes no actor.
    pub fn events(&self, room: RoomId, viewer: Viewer, query: RoomLogQuery) -> Result<RoomLogPage> {
        let size = query.limit.unwrap_or(DEFAULT_PAGE_SIZE).min(MAX_PAGE_SIZE);
        if size == 0 {
            return Err(Refusal::invalid(format!("limit is from 1 to {MAX_PAGE_SIZE}")).into());
        }
        let stream = room.to_string();
        let mut links = self.context.store().checked_links(Log::Rooms, &stream, query.after.unwrap_or(0), size + 1)?;
        let more = links.len() > size as usize;
        links.truncate(size as usize);
        let entry = |link: &Link| {
            // The parser's own message could quote an event that this viewer may not read.
            let damaged =
                |_| Fault::Damaged { stream: stream.clone(), why: format!("event {} cannot be read", link.seq) };
            let event =
                Some(decode::<Room>(link).map_err(damaged)?.event).filter(|event| viewer.may_read(&event.statement));
            Ok(RoomLogEntry { seq: link.seq, at: link.at, digest: Digest::of(&link.body), event })
        };
        Ok(RoomLogPage {
            events: links.iter().map(entry).collect::<Result<_>>()?,
            next: if more { links.last().map(|link| link.seq) } else { None },
            hash: links.last().map(|link| link.hash),
        })
    }

    pub async fn follow(&self, room: RoomId, viewer: Viewer) -> Result<FeedConnection> {
        self.feeds.connect(&self.rooms, room, viewer).await
    }

    /// Follows the room that a seat's or watcher's token names, until that token is revoked.
    pub async fn follow_as(&self, caller: &Caller) -> Result<(RoomId, FeedConnection)> {
        let (token, (room, viewer)) =
            caller.token_id().zip(caller.grant().and_then(Viewer::from_grant)).ok_or(Fault::Bug)?;
        // Watchers share one feed, so that a crowd of them costs the room no commands.
        if viewer.seat().is_some() {
            self.refresh(room).await?;
        }
        Ok((room, self.follow(room, viewer).await?.bound_to_token(token, self.context.store().clone())?))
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

    pub(crate) fn awake_count(&self) -> usize {
        self.rooms.awake_count()
    }

    /// Returns a callback that drops everything held in memory for a deleted room.
    pub(crate) fn forget_callback(&self, room: RoomId) -> impl FnOnce() + Send + use<> {
        let (context, rooms, feeds) = (self.context.clone(), self.rooms.clone(), self.feeds.clone());
        move || {
            context.tokens().evict_room(room);
            rooms.forget(room);
            feeds.recheck_tokens(room);
        }
    }

    /// Ends every open feed, and any that is opened later.
    pub(crate) fn close(&self) {
        self.feeds.close();
    }

    fn new_stamp(&self) -> EventStamp {
        EventStamp::new(self.context.world().random())
    }
}

/// The label under which a seat's token is derived.
const SEAT_LABEL: &str = "seat";

/// Rechecks a room's tokens when dropped. It is returned in a command's answer, so that the recheck follows the commit
/// even if the caller has gone.
struct RecheckTokensOnDrop {
    context: RuntimeContext,
    feeds: Feeds,
    room: RoomId,
}

impl Drop for RecheckTokensOnDrop {
    fn drop(&mut self) {
        self.context.tokens().evict_room(self.room);
        self.feeds.recheck_tokens(self.room);
    }
}

/// Logs any downtime or lapsed claim since the room's last event. Returns whether it logged anything.
fn catch_up(room: &mut Draft<Room>, context: &RuntimeContext) -> Result<bool> {
    Ok(clocks::record_downtime(room, context)? | claim::drop_if_lapsed(room, context)?)
}

pub(super) fn run_and_advance<T>(
    room: &mut Draft<Room>,
    context: &RuntimeContext,
    rule: impl FnOnce(&mut RoomTransaction) -> Result<T, Refusal>,
) -> Result<T> {
    let live_token = |person: &Person| context.tokens().live_token(person);
    let mut tx = RoomTransaction::new(room, context.world(), context.policy(), &live_token);
    let answer = rule(&mut tx)?;
    advance(&mut tx);
    Ok(answer)
}

pub(super) fn seat_person(
    context: &RuntimeContext,
    tx: &mut RoomTransaction,
    name: &str,
    own_key: Option<PublicKey>,
    idempotency_key: &IdempotencyKey,
) -> Result<(RoomId, SeatId), Refusal> {
    let seat = arrive::join(tx, name, own_key)?;
    issue_seat_token(context, tx, seat, idempotency_key);
    Ok((tx.public.room, seat))
}

/// Stores the token that `seated` returns.
pub(super) fn issue_seat_token(
    context: &RuntimeContext,
    tx: &mut RoomTransaction,
    seat: SeatId,
    idempotency_key: &IdempotencyKey,
) {
    let room_id = tx.public.room;
    let (_, token) = context.tokens().mint(Grant::Seat { room_id, seat }, &idempotency_key.derive_token(SEAT_LABEL));
    tx.write([token].into_iter().chain(idempotency_key.save_answer(&(room_id, seat))));
}

pub(super) fn seated(room_id: RoomId, seat: SeatId, idempotency_key: &IdempotencyKey, base: &str) -> Seated {
    let token = idempotency_key.derive_token(SEAT_LABEL);
    Seated { room_id, seat, url: format!("{base}/#seat={token}"), token, feed_url: format!("{base}/v1/feed") }
}
