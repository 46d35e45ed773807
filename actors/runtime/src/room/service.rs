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
    Admission, Room, Viewer,
    advance::advance,
    alarm::Alarm,
    arrive, brief, claim,
    clerk::Clerk,
    clocks, decide, depart, devices, invites, outside,
    pen::{Pen, Stamp},
    say::say,
    state::News,
};
use crate::{
    access::{Caller, Once, Pace},
    feed::{Connection, Feeds},
    runtime::Runtime,
    shell::Registry,
};

const USUAL_PAGE: u32 = 200;
const LARGEST_PAGE: u32 = 1000;

pub struct Rooms {
    pub(super) runtime: Runtime,
    pub(super) rooms: Registry<Room>,
    pub(crate) feeds: Feeds,
    pub(super) alarm: Arc<Alarm>,
    pace: Pace<(RoomId, Viewer)>,
    watchers_pace: Pace<TokenId>,
    /// Held from reading what is booked until a hold is committed.
    pub(super) booking: tokio::sync::Mutex<()>,
}

impl Rooms {
    /// The rooms' actors and their feeds run on the runtime's arbiter. Nothing is read until a room is asked for.
    pub fn new(runtime: Runtime) -> Arc<Self> {
        let feeds = Feeds::new(runtime.arbiter().clone(), runtime.world().clone());
        let alarm = Arc::new(Alarm::default());
        let publish = {
            let (runtime, feeds, alarm) = (runtime.clone(), feeds.clone(), alarm.clone());
            move |news| {
                let moment = match news {
                    News::Committed(moment) => moment,
                    News::Woke(moment) => return feeds.wake(&moment),
                    News::Slept(room) => return feeds.rest(room),
                };
                if moment.revoked {
                    runtime.tokens().forget_room(moment.scene.room);
                    feeds.recheck(moment.scene.room);
                }
                if moment.owes {
                    runtime.hub().board().owe();
                    runtime.hub().poke();
                }
                alarm.expect(moment.scene.table.alarm());
                feeds.publish(&moment);
            }
        };
        let (arbiter, journal, world) = (runtime.arbiter().clone(), runtime.journal().clone(), runtime.world().clone());
        let rooms = Registry::new(arbiter, journal, world, publish);
        let rooms = Arc::new(Self {
            runtime,
            rooms,
            feeds,
            alarm,
            pace: Pace::default(),
            watchers_pace: Pace::default(),
            booking: Default::default(),
        });
        rooms.runtime.host(&rooms);
        rooms
    }

    /// Opens a room. `base` is the base URL of the links in the answer, here and in `join`.
    pub async fn open(&self, caller: &Caller, new: NewRoom, once: Once, base: &str) -> Result<OpenedRoom> {
        let credential = new.as_me.then(|| self.runtime.tokens().credential(caller));
        let claim = move |clerk: &mut Clerk| {
            if let Some(credential) = credential {
                claim::take(clerk, credential);
            }
            Ok(())
        };
        let (room_id, seat) = match once.kept()? {
            Some(place) => place,
            None => self.create(caller.person()?, new, None, once.clone(), claim).await?,
        };
        Ok(OpenedRoom { owner: seated(room_id, seat, &once, base), invitation: invites::invitation(&once, base) })
    }

    /// Creates a room. `furnish` runs in the same commit, once the owner is seated.
    pub(super) async fn create(
        &self,
        person: Person,
        new: NewRoom,
        request: Option<Digest>,
        once: Once,
        furnish: impl FnOnce(&mut Clerk) -> Result<(), Refusal> + Send + 'static,
    ) -> Result<(RoomId, SeatId)> {
        let runtime = self.runtime.clone();
        let room_id = RoomId(runtime.world().id());
        let host = Pen::new(room_id, Sender::Host, runtime.world().random());
        let charter = arrive::draw_up(&new, &runtime.policy(), host.public_key(), runtime.world().now())?;
        let first = host.sign(self.stamp(), Audience::Room, None, Act::Charter(charter));
        let opened = host.sign(self.stamp(), Audience::Host, None, Act::Open { person, r#ref: new.r#ref, request });
        let created = self.rooms.create(room_id, first, move |room| {
            room.emit(opened);
            room.write([host.keep()]);
            room.write(invites::grants(room_id, &once).map(|(grant, secret)| runtime.tokens().mint(grant, &secret).1));
            and_advance(room, &runtime, |clerk| {
                let place = seat_someone(&runtime, clerk, &new.name, None, &once)?;
                furnish(clerk).map(|()| place)
            })
        });
        created.await
    }

    /// The room to which an invite admits its bearer.
    pub fn invited_to(&self, invite: &str) -> Result<Option<RoomId>> {
        Ok(match self.runtime.tokens().identify(invite)?.as_ref().and_then(|caller| caller.grant()) {
            Some(Grant::Invite { room_id }) => Some(*room_id),
            _ => None,
        })
    }

    pub async fn join(
        &self,
        admission: Admission,
        JoinRoom { name, public_key, .. }: JoinRoom,
        once: Once,
        base: &str,
    ) -> Result<Seated> {
        let (room, seat) = match once.kept()? {
            Some(place) => place,
            None => {
                self.refresh(admission.room).await?;
                let (runtime, once) = (self.runtime.clone(), once.clone());
                let joined = self.rooms.command(admission.room, move |room| {
                    if !admission.stands(room.table()) {
                        return Err(Fault::Revoked);
                    }
                    and_advance(room, &runtime, |clerk| {
                        clerk.table().check_open(clerk.now())?;
                        invites::check_joins(clerk.table())?;
                        seat_someone(&runtime, clerk, &name, public_key, &once)
                    })
                });
                joined.await?
            }
        };
        Ok(seated(room, seat, &once, base))
    }

    pub async fn decide(&self, room: RoomId, seat: SeatId, answer: Decide) -> Result<Consented> {
        self.act_as(room, seat, move |clerk| decide::decide(clerk, seat, answer)).await
    }

    pub async fn begin(&self, room: RoomId, seat: SeatId, BeginRoom { helpers }: BeginRoom) -> Result<InLog> {
        self.act(room, move |clerk| arrive::begin(clerk, seat, helpers)).await
    }

    pub async fn brief(&self, room: RoomId, seat: SeatId, reply: AnswerBrief) -> Result<BriefAnswered> {
        self.act_as(room, seat, move |clerk| brief::answer(clerk, seat, reply)).await
    }

    pub async fn done(&self, room: RoomId, seat: SeatId, task: MarkDone) -> Result<InLog> {
        self.act_as(room, seat, move |clerk| decide::done(clerk, seat, task)).await
    }

    pub async fn finish(&self, room: RoomId, seat: SeatId) -> Result<InLog> {
        self.act(room, move |clerk| depart::finish(clerk, seat)).await
    }

    /// Removes a seat. `by` is the seat itself, the owner or the host.
    pub async fn remove(&self, room: RoomId, by: Sender, seat: SeatId) -> Result<InLog> {
        self.act_revoking(room, move |clerk| depart::remove(clerk, by, seat)).await
    }

    /// Removes a seat at the owner's request.
    pub async fn dismiss(&self, room: RoomId, owner: SeatId, seat: SeatId) -> Result<InLog> {
        let dismissed = self.act_revoking(room, move |clerk| {
            clerk.table().check_owner(owner, "remove a seat")?;
            depart::remove(clerk, owner.into(), seat)
        });
        dismissed.await
    }

    /// Says a line. An idempotency key stands in for an `input_id`. Storing the answer under the key in the usual way
    /// would store a plain hash of the body, against which a private line could be guessed.
    pub async fn say(&self, room: RoomId, seat: SeatId, mut line: Say, once: Once) -> Result<Routed> {
        line.input_id = line.input_id.or_else(|| once.key().map(|key| key.to_string().into()));
        self.act_as(room, seat, move |clerk| say(clerk, seat, line)).await
    }

    /// Checks and logs an event that an outside agent has signed. `sent` is its JSON as received.
    pub async fn take(&self, room: RoomId, seat: SeatId, sent: &serde_json::Value) -> Result<EventTaken> {
        let event = outside::read(sent)?;
        self.act(room, move |clerk| outside::take(clerk, seat, event)).await
    }

    pub async fn services(&self, room: RoomId, viewer: Viewer) -> Result<RoomServices> {
        let read = self.act(room, move |clerk| {
            let settings = &clerk.policy.rooms;
            let is_owner = viewer.seat().is_some() && viewer.seat() == clerk.table().owner();
            Ok(RoomServices {
                services: Service::ALL.iter().copied().filter(|service| settings.vendor(*service).is_some()).collect(),
                model: settings.model.is_some(),
                bots: if is_owner { clerk.seatable_bots() } else { Vec::new() },
                templates: devices::templates(clerk.table()),
            })
        });
        read.await
    }

    /// Like `transact`, for a rule that signs with the seat's key. An outside seat is refused.
    pub(super) async fn act_as<T: Send + 'static>(
        &self,
        room: RoomId,
        seat: SeatId,
        rule: impl FnOnce(&mut Clerk) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        self.act(
            room,
            move |clerk| if clerk.table().is_outside(seat) { Err(Refusal::SignsForItself) } else { rule(clerk) },
        )
        .await
    }

    /// Like `transact_as`, with the answer stored under the request's idempotency key.
    pub(super) async fn act_once<T: Serialize + DeserializeOwned + Send + 'static>(
        &self,
        room: RoomId,
        seat: SeatId,
        once: Once,
        rule: impl FnOnce(&mut Clerk) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        match once.kept()? {
            Some(answer) => Ok(answer),
            None => {
                self.act_as(room, seat, move |clerk| rule(clerk).inspect(|answer| clerk.write(once.keep(answer)))).await
            }
        }
    }

    /// Runs a rule in the room's actor, and then whatever the room does next by itself, all in one commit.
    pub(super) async fn act<T: Send + 'static>(
        &self,
        room: RoomId,
        mut rule: impl FnOnce(&mut Clerk) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        loop {
            let runtime = self.runtime.clone();
            // Catching up takes a commit of its own, since the rule may refuse.
            let ran = self.rooms.command(room, move |room| match catch_up(room, &runtime)? {
                true => Ok(ControlFlow::Continue(rule)),
                false => and_advance(room, &runtime, rule).map(ControlFlow::Break),
            });
            match ran.await? {
                ControlFlow::Continue(unused) => rule = unused,
                ControlFlow::Break(answer) => return Ok(answer),
            }
        }
    }

    /// Brings a room's timers and `room.opener` up to date, for a caller that does not go through `transact`.
    pub(super) async fn refresh(&self, room: RoomId) -> Result<()> {
        let runtime = self.runtime.clone();
        self.rooms.command(room, move |room| catch_up(room, &runtime).map(drop)).await
    }

    /// Like `transact`, for a rule that may revoke tokens. An ended room logs no event, so no `RoomUpdate` reports the
    /// revocation, and the tokens are rechecked here.
    pub(super) async fn act_revoking<T: Send + 'static>(
        &self,
        room: RoomId,
        rule: impl FnOnce(&mut Clerk) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T> {
        let (runtime, feeds) = (self.runtime.clone(), self.feeds.clone());
        let acted = self.act(room, move |clerk| {
            let answer = rule(clerk)?;
            Ok((answer, clerk.table().ended.map(|_| Recheck { runtime, feeds, room })))
        });
        Ok(acted.await?.0)
    }

    /// Reads the journal, and wakes no actor.
    pub fn events(&self, room: RoomId, viewer: Viewer, query: RoomLogQuery) -> Result<RoomLogPage> {
        let size = query.limit.unwrap_or(USUAL_PAGE).min(LARGEST_PAGE);
        if size == 0 {
            return Err(Refusal::invalid(format!("limit is from 1 to {LARGEST_PAGE}")).into());
        }
        let stream = room.to_string();
        let mut links = self.runtime.store().links(Log::Rooms, &stream, query.after.unwrap_or(0), size + 1)?;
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

    pub async fn follow(&self, room: RoomId, viewer: Viewer) -> Result<Connection> {
        self.feeds.connect(&self.rooms, room, viewer).await
    }

    /// Follows the room that a seat's or watcher's token names, until that token is revoked.
    pub async fn follow_as(&self, caller: &Caller) -> Result<(RoomId, Connection)> {
        let (token, (room, viewer)) = caller.token_id().zip(caller.grant().and_then(Viewer::of)).ok_or(Fault::Bug)?;
        // Watchers share one feed, so that a crowd of them costs the room no commands.
        if viewer.seat().is_some() {
            self.refresh(room).await?;
        }
        Ok((room, self.follow(room, viewer).await?.held_by(token, self.runtime.store().clone())?))
    }

    /// Counts one request against `limits.seat_rate`.
    pub fn pace(&self, room: RoomId, viewer: Viewer) -> Result<(), Refusal> {
        self.pace.admit((room, viewer), self.runtime.policy().limits.seat_rate, self.runtime.world().monotonic())
    }

    /// Counts one request by a watcher's token. Each token has its own rate, so that one link's readers hold up no
    /// other's.
    pub fn pace_watcher(&self, token: TokenId) -> Result<(), Refusal> {
        self.watchers_pace.admit(token, self.runtime.policy().limits.seat_rate, self.runtime.world().monotonic())
    }

    pub(crate) fn awake(&self) -> usize {
        self.rooms.awake()
    }

    /// Returns a callback that drops everything held in memory for a deleted room.
    pub(crate) fn forgetting(&self, room: RoomId) -> impl FnOnce() + Send + use<> {
        let (runtime, rooms, feeds) = (self.runtime.clone(), self.rooms.clone(), self.feeds.clone());
        move || {
            runtime.tokens().forget_room(room);
            rooms.forget(room);
            feeds.recheck(room);
        }
    }

    /// Ends every open feed, and any that is opened later.
    pub fn close(&self) {
        self.feeds.close();
    }

    fn stamp(&self) -> Stamp {
        Stamp::new(self.runtime.world().random())
    }
}

/// The label under which a seat's token is derived.
const SEAT: &str = "seat";

/// Rechecks a room's tokens when dropped. It is returned in a command's answer, so that the recheck follows the commit
/// even if the caller has gone.
struct Recheck {
    runtime: Runtime,
    feeds: Feeds,
    room: RoomId,
}

impl Drop for Recheck {
    fn drop(&mut self) {
        self.runtime.tokens().forget_room(self.room);
        self.feeds.recheck(self.room);
    }
}

/// Logs any downtime or lapsed claim since the room's last event. Returns whether it logged anything.
fn catch_up(room: &mut Draft<Room>, runtime: &Runtime) -> Result<bool> {
    Ok(clocks::excuse_downtime(room, runtime)? | claim::drop_if_lapsed(room, runtime)?)
}

pub(super) fn and_advance<T>(
    room: &mut Draft<Room>,
    runtime: &Runtime,
    rule: impl FnOnce(&mut Clerk) -> Result<T, Refusal>,
) -> Result<T> {
    let live_token = |person: &Person| runtime.tokens().live_token(person);
    let mut clerk = Clerk::new(room, runtime.world(), runtime.policy(), &live_token);
    let answer = rule(&mut clerk)?;
    advance(&mut clerk);
    Ok(answer)
}

pub(super) fn seat_someone(
    runtime: &Runtime,
    clerk: &mut Clerk,
    name: &str,
    own_key: Option<PublicKey>,
    once: &Once,
) -> Result<(RoomId, SeatId), Refusal> {
    let seat = arrive::join(clerk, name, own_key)?;
    issue_seat(runtime, clerk, seat, once);
    Ok((clerk.scene.room, seat))
}

/// Stores the token that `seated` returns.
pub(super) fn issue_seat(runtime: &Runtime, clerk: &mut Clerk, seat: SeatId, once: &Once) {
    let room_id = clerk.scene.room;
    let (_, token) = runtime.tokens().mint(Grant::Seat { room_id, seat }, &once.secret(SEAT));
    clerk.write([token].into_iter().chain(once.keep(&(room_id, seat))));
}

pub(super) fn seated(room_id: RoomId, seat: SeatId, once: &Once, base: &str) -> Seated {
    let token = once.secret(SEAT);
    Seated { room_id, seat, url: format!("{base}/#seat={token}"), token, feed_url: format!("{base}/v1/feed") }
}
