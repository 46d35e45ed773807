//! A room's state: the fold of its events, with the keys and vaults that are stored outside its log.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wardroom_core::{
    BodyReader, Fold, Log,
    index::{Cell, IndexTable, Row, tables},
    write::Write,
};
use wardroom_schema::{
    EventId, NeedId, Person, PlanId, RoomId, SeatId, Text, Timestamp,
    body::{BodyRef, from_stored_json},
    chain::{Digest, Logged},
    notice::NewNotice,
    room::{Act, AskKind, Audience, CallStatus, Consent, Observed, RoomEvent, Sender, Source, Statement, StopView},
};

use super::{
    activity::{self, ActivityLine},
    asks::{AskSubject, parse_ask_subject},
    chat::{self, ChatEntry},
    event_ids::{self, LineOutcome, UncommittedEvents},
    notices,
    signer::{Signer, canonical_json},
    snapshot_formats::pairs,
    vault::{Vault, Vaults},
    window::push_bounded,
    work_state::{LogPosition, WorkState},
};

const MAX_STOPS_SHOWN: usize = 50;

/// Its JSON is its snapshot, and holds only what follows from the log. Lines do not make it grow, and a clone shares
/// the large parts until they change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Room {
    pub public: Arc<PublicState>,
    pub opener: Person,
    pub(crate) reference: Option<Text>,
    /// The digest of the request, if a bot opened the room.
    pub request: Option<Digest>,
    pub(crate) seat_refs: Arc<BTreeMap<SeatId, Text>>,
    pub(crate) line_counts: BTreeMap<SeatId, u32>,
    /// Every decision, by seat, subject and revision, so that a repeat gets the first answer.
    #[serde(with = "pairs")]
    pub(crate) decisions: Arc<BTreeMap<(SeatId, AskSubject, u32), RecordedDecision>>,
    pub(crate) begun: Option<EventId>,
    /// The log positions of the events that a result may name as its sources.
    positions: Arc<BTreeMap<EventId, LogPosition>>,
    /// Each outside seat's latest offer for each need in this round. Such a seat may offer any number of times, so
    /// only that offer keeps its position.
    #[serde(with = "pairs")]
    outside_offers: BTreeMap<(SeatId, NeedId), EventId>,
    /// Empty in a replay, like `signers` and `uncommitted`.
    #[serde(skip)]
    pub(crate) vaults: Vaults,
    #[serde(skip)]
    pub(crate) signers: BTreeMap<Sender, Arc<Signer>>,
    #[serde(skip)]
    pub(crate) uncommitted: UncommittedEvents,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RecordedDecision {
    pub consent: bool,
    pub choice: Option<PlanId>,
    pub event: EventId,
}

/// The state from which views are built, as of one event. It holds no vault, and chat does not make it grow. The room
/// and all its feeds share it, and the next `PublicState` shares whatever did not change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PublicState {
    pub room: RoomId,
    pub seq: u32,
    pub at: Timestamp,
    pub work: Arc<WorkState>,
    pub activity: VecDeque<Arc<ActivityLine>>,
    /// A chat room's latest public lines. It has these in place of `activity`.
    pub chat_lines: VecDeque<Arc<ChatEntry>>,
    pub stops: Arc<VecDeque<Arc<StopView>>>,
    pub checked: u32,
    /// A cached frame of the public lines since an earlier `seq`. The first feed that needs it builds it for the
    /// others.
    #[serde(skip)]
    pub activity_frame: OnceLock<(u32, Option<Bytes>)>,
}

/// A committed `PublicState`, and the vaults as of that commit.
#[derive(Clone)]
pub struct CommittedRoom {
    pub public: Arc<PublicState>,
    pub(crate) vaults: Vaults,
    /// The commit revoked some of the room's tokens.
    pub revoked_tokens: bool,
    /// The commit may have added a message to the outbox.
    pub wrote_outbox: bool,
    uncommitted: UncommittedEvents,
}

impl CommittedRoom {
    /// Lets the room forget the ids of this commit's events. Call it once the commit has put them in the index.
    pub fn release_event_ids(&self) {
        self.uncommitted.release_through(self.public.seq);
    }
}

pub enum RoomUpdate {
    Committed(CommittedRoom),
    Woke(CommittedRoom),
    Slept(RoomId),
}

/// Whether an act changes the `WorkState`. Lines are most of a room's events, and must not cause it to be copied.
fn changes_work_state(act: &Act) -> bool {
    !matches!(act, Act::Observe { source: Observed::Chat, .. } | Act::Note {} | Act::Keep { .. } | Act::Stop { .. })
}

/// Whether an event counts as checked by the Steward, which sees what a member does to others, and every proposal. A
/// seat's private events, other than offers, are not counted, since everyone sees the count.
fn is_reviewed(Statement { sender, audience, act, .. }: &Statement) -> bool {
    match act {
        Act::Tool(_) => false,
        Act::Offer { .. } | Act::Propose(_) => true,
        Act::Stop { seat, .. } => seat.is_some(),
        _ => *sender != Sender::Host && *audience == Audience::Room,
    }
}

impl Room {
    /// Sets the keys and vaults, which are stored outside the log.
    pub fn restore_secrets(&mut self, keys: impl Iterator<Item = (Sender, [u8; 32])>, vaults: Vec<(SeatId, Vault)>) {
        let room = self.public.room;
        self.signers = keys.map(|(sender, secret)| (sender, Arc::new(Signer::new(room, sender, secret)))).collect();
        self.vaults = Vaults::new(vaults);
    }

    pub fn committed(&self) -> CommittedRoom {
        CommittedRoom {
            public: self.public.clone(),
            vaults: self.vaults.clone(),
            revoked_tokens: false,
            wrote_outbox: false,
            uncommitted: self.uncommitted.clone(),
        }
    }

    pub fn work(&self) -> &WorkState {
        &self.public.work
    }

    fn index_event(&mut self, seq: u32, statement: &Statement) {
        if let Some(line) = LineOutcome::of(statement) {
            *self.line_counts.entry(line.seat).or_default() += 1;
        }
        let &Statement { id, sender, audience, ref act, .. } = statement;
        match *act {
            Act::Open { ref person, ref r#ref, request } => {
                (self.opener, self.reference, self.request) = (person.clone(), r#ref.clone(), request);
            }
            Act::Enrol { seat, ref r#ref } => drop(Arc::make_mut(&mut self.seat_refs).insert(seat, r#ref.clone())),
            Act::Begin { .. } => self.begun = Some(id),
            Act::Decide(Consent { kind, id: ref name, revision, consent, choice, .. }) if kind != AskKind::Task => {
                let key =
                    sender.seat().zip(parse_ask_subject(kind, name)).map(|(seat, subject)| (seat, subject, revision));
                Arc::make_mut(&mut self.decisions)
                    .extend(key.map(|key| (key, RecordedDecision { consent, choice, event: id })));
            }
            Act::Stage(_) => self.outside_offers.clear(),
            Act::Offer { need, .. } => {
                if let Some(seat) = sender.seat().filter(|seat| self.work().is_outside(*seat))
                    && let Some(replaced) = self.outside_offers.insert((seat, need), id)
                {
                    Arc::make_mut(&mut self.positions).remove(&replaced);
                }
            }
            _ => {}
        }
        if matches!(
            act,
            Act::Charter(_)
                | Act::Need { .. }
                | Act::Offer { .. }
                | Act::Observe { source: Observed::Overlap | Observed::Set | Observed::Document, .. }
                | Act::Found { .. }
                | Act::Commit { .. }
                | Act::Ripple { .. }
        ) {
            Arc::make_mut(&mut self.positions).insert(id, (seq, sender.seat().filter(|_| audience != Audience::Room)));
        }
    }
}

impl Fold for Room {
    type Id = RoomId;
    type Event = RoomEvent;
    type Summary = RoomUpdate;

    const SNAPSHOT_VERSION: u32 = 4;
    const LOG: Log = Log::Rooms;
    const NOUN: &'static str = "room";
    const TABLES: &'static [&'static IndexTable] =
        &[&tables::ROOMS, &tables::HOLDS, &tables::ROOM_EVENT_IDS, &tables::CHAT_LINES];

    fn initial_state(room: RoomId, first: &RoomEvent) -> Option<Self> {
        let Act::Charter(charter) = &first.statement.act else { return None };
        let work = Arc::new(WorkState::initial(charter, first));
        let (activity, chat_lines, stops, activity_frame) = Default::default();
        let public =
            PublicState { room, seq: 0, at: work.at, work, activity, chat_lines, stops, checked: 0, activity_frame };
        Some(Self {
            public: Arc::new(public),
            opener: Person::default(),
            reference: None,
            request: None,
            seat_refs: Arc::default(),
            line_counts: BTreeMap::new(),
            decisions: Arc::default(),
            begun: None,
            positions: Arc::default(),
            outside_offers: BTreeMap::new(),
            uncommitted: UncommittedEvents::default(),
            vaults: Vaults::default(),
            signers: BTreeMap::new(),
        })
    }

    fn apply(&mut self, logged: &Logged<RoomEvent>) {
        let statement = &logged.event.statement;
        let at = logged.at;
        self.index_event(logged.seq, statement);
        let public = Arc::make_mut(&mut self.public);
        (public.seq, public.at, public.activity_frame) = (logged.seq, at, OnceLock::new());
        public.checked += u32::from(is_reviewed(statement));
        if changes_work_state(&statement.act) {
            Arc::make_mut(&mut public.work).apply(logged, |source| self.positions.get(source).copied());
        }
        if let Act::Stop { seat, to, ref policy, .. } = statement.act {
            let stop = StopView {
                id: statement.id,
                at,
                seat,
                to,
                policy: policy.clone(),
                explain: public.work.explain_policy(policy),
            };
            push_bounded(Arc::make_mut(&mut public.stops), Arc::new(stop), MAX_STOPS_SHOWN);
        }
        if public.work.is_chat() { chat::record(public, logged) } else { activity::record(public, logged) }
    }

    fn apply_write(&mut self, write: &Write) {
        match *write {
            Write::InsertRoomKey { room, sender, secret } => {
                drop(self.signers.insert(sender, Arc::new(Signer::new(room, sender, secret))))
            }
            Write::EraseRoomKeys { seat: Some(seat), .. } => drop(self.signers.remove(&Sender::Seat(seat))),
            Write::EraseRoomKeys { seat: None, .. } => self.signers.clear(),
            _ => self.vaults.apply_write(&self.public.work, write),
        }
    }

    fn index_rows(&self, events: &[Logged<RoomEvent>]) -> Vec<Row> {
        let work = self.work();
        let lines = events.iter().filter_map(|logged| chat::index_row(work, logged));
        let of_events = events.iter().map(event_ids::index_row).chain(lines);
        if !events.iter().any(|logged| changes_work_state(&logged.event.statement.act)) {
            return of_events.collect();
        }
        let bots = if work.ended.is_none() { work.seated_bots().map(|(_, bot)| bot).collect() } else { Vec::new() };
        let cells = vec![
            self.opener.to_string().into(),
            self.reference.as_ref().map_or(Cell::Null, |reference| reference.to_string().into()),
            work.charter.goal.to_string().into(),
            work.opened.0.into(),
            work.charter.deadline().0.into(),
            work.phase().to_string().into(),
            work.next_alarm().map_or(Cell::Null, |alarm| alarm.0.into()),
            if bots.is_empty() { Cell::Null } else { serde_json::json!(bots).to_string().into() },
        ];
        let changed = events.iter().filter_map(|logged| match logged.event.statement.act {
            Act::Hold { n, .. } => Some(n),
            _ => None,
        });
        let holds = BTreeSet::from_iter(changed).into_iter().map(|n| {
            let cells = work.devices.holds.get(&n).and_then(|(seat, hold)| {
                let resource = work.devices.resource_at(*seat)?.to_string();
                Some(vec![self.opener.to_string().into(), resource.into(), hold.start.0.into(), hold.end.0.into()])
            });
            Row { table: &tables::HOLDS, n, cells }
        });
        [Row { table: &tables::ROOMS, n: 0, cells: Some(cells) }].into_iter().chain(holds).chain(of_events).collect()
    }

    fn notice(&self, logged: &Logged<RoomEvent>) -> Option<NewNotice> {
        notices::for_event(self, logged)
    }

    fn summary(&self, events: Vec<Logged<RoomEvent>>, _: &BodyReader) -> RoomUpdate {
        let acts = || events.iter().map(|logged| &logged.event.statement.act);
        let revoked_tokens = acts().any(|act| matches!(act, Act::Leave { .. } | Act::Relink { .. } | Act::Rotate {}));
        let wrote_outbox = acts().any(|act| match act {
            Act::Tool(call) => {
                call.status == CallStatus::Started && (call.source == Source::Model || call.tool.is_service_request())
            }
            _ => matches!(act, Act::Turn { .. } | Act::Hush { .. }),
        });
        RoomUpdate::Committed(CommittedRoom { revoked_tokens, wrote_outbox, ..self.committed() })
    }

    fn wake_summary(&self) -> Option<RoomUpdate> {
        Some(RoomUpdate::Woke(self.committed()))
    }

    fn sleep_summary(room: RoomId) -> Option<RoomUpdate> {
        Some(RoomUpdate::Slept(room))
    }

    fn encode(event: &RoomEvent) -> (String, Vec<BodyRef>) {
        (canonical_json(event), Vec::new())
    }

    fn decode_snapshot(json: &str) -> serde_json::Result<Self> {
        from_stored_json(json)
    }

    fn decode(json: &str) -> serde_json::Result<RoomEvent> {
        serde_json::from_str(json)
    }
}
