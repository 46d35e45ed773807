//! A room's state: the fold of its events, with the keys and vaults that are stored outside its log.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use wardroom_core::{
    Fold, Log, Result,
    index::{Cell, Row, tables},
    write::Write,
};
use wardroom_schema::{
    EventId, Person, PlanId, RoomId, SeatId, Text, Timestamp,
    chain::{Digest, Logged},
    notice::NewNotice,
    room::{
        Act, AskKind, Audience, CallStatus, Consent, Observed, Paper, RoomEvent, Salt, SayRoute, Sender, Source,
        Statement, StopView,
    },
};
use wardroom_store::Store;

use super::{
    activity::{self, Line},
    decide::matter,
    fold::LogPosition,
    notices,
    pen::{Pen, canonical},
    table::{Matter, Table},
    vault::Vaults,
};

/// How many lines `activity` and `mine.feed` each show.
pub const WINDOW: usize = 100;
const STOPS_SHOWN: usize = 50;

pub struct Room {
    pub(crate) scene: Arc<Scene>,
    pub(super) opener: Person,
    pub(super) reference: Option<Text>,
    /// The digest of the request, if a bot opened the room.
    pub(super) request: Option<Digest>,
    pub(super) seat_refs: BTreeMap<SeatId, Text>,
    /// The outcome of every line, so that a repeat gets the first answer.
    pub(super) said: HashMap<EventId, Said>,
    pub(super) lines_said: BTreeMap<SeatId, u32>,
    /// Every decision, by seat, subject and revision, so that a repeat gets the first answer.
    pub(super) answered: HashMap<(SeatId, Matter, u32), Given>,
    pub(super) begun: Option<EventId>,
    /// The ids of the events that are not in `line_outcomes`. Some senders choose their own ids.
    ids: HashSet<EventId>,
    /// The log positions of the events that a result may name as its sources.
    positions: HashMap<EventId, LogPosition>,
    /// Empty in a replay, like `signers`.
    pub(super) vaults: Vaults,
    pub(super) pens: BTreeMap<Sender, Pen>,
}

pub(super) struct Said {
    /// Distinguishes a repeat from a different line with the same id.
    pub salt: Salt,
    pub route: SayRoute,
    /// The id of the policy that stopped the line, if one did.
    pub stopped: Option<Text>,
}

#[derive(Clone, Copy)]
pub(super) struct Given {
    pub consent: bool,
    pub choice: Option<PlanId>,
    pub event: EventId,
}

/// The state from which views are built, as of one event. It holds no vault, and chat does not make it grow. The room
/// and all its feeds share it, and the next `PublicState` shares whatever did not change.
#[derive(Clone)]
pub struct Scene {
    pub(crate) room: RoomId,
    pub(crate) seq: u32,
    pub(crate) at: Timestamp,
    pub(crate) table: Arc<Table>,
    pub(crate) activity: VecDeque<Arc<Line>>,
    pub(crate) stops: Arc<VecDeque<Arc<StopView>>>,
    pub(crate) checked: u32,
    /// A cached frame of the activity lines since an earlier `seq`. The first feed that needs it builds it for the
    /// others.
    pub(crate) lines_since: OnceLock<(u32, Option<Bytes>)>,
}

/// A committed `PublicState`, and the vaults as of that commit.
#[derive(Clone)]
pub struct Moment {
    pub(crate) scene: Arc<Scene>,
    pub(super) vaults: Vaults,
    /// The commit revoked some of the room's tokens.
    pub(super) revoked: bool,
    /// The commit may have added a message to the outbox.
    pub(super) owes: bool,
}

pub enum News {
    Committed(Moment),
    Woke(Moment),
    Slept(RoomId),
}

pub(super) fn push_within<T>(window: &mut VecDeque<T>, item: T, most: usize) {
    if window.len() == most {
        window.pop_front();
    }
    window.push_back(item);
}

/// Whether an act changes the `WorkState`. Lines are most of a room's events, and must not cause it to be copied.
fn moves_the_table(act: &Act) -> bool {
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
    pub(crate) fn moment(&self) -> Moment {
        Moment { scene: self.scene.clone(), vaults: self.vaults.clone(), revoked: false, owes: false }
    }

    pub(super) fn table(&self) -> &Table {
        &self.scene.table
    }

    pub(super) fn knows(&self, event: EventId) -> bool {
        self.ids.contains(&event) || self.said.contains_key(&event)
    }

    fn remember(&mut self, seq: u32, &Statement { id, sender, audience, ref act, salt, .. }: &Statement) {
        let mut said = |seat: Option<SeatId>, route, stopped| {
            let Some(seat) = seat else { return };
            self.said.insert(id, Said { salt, route, stopped });
            *self.lines_said.entry(seat).or_default() += 1;
        };
        match *act {
            Act::Observe { source: Observed::Chat, .. } => return said(sender.seat(), SayRoute::Room, None),
            Act::Note {} => return said(sender.seat(), SayRoute::Private, None),
            Act::Keep { what: Paper::Whisper } => return said(sender.seat(), SayRoute::Talk, None),
            Act::Stop { seat: seat @ Some(_), route: Some(route), ref policy, .. } => {
                return said(seat, route, Some(policy.clone()));
            }
            Act::Ripple { .. } => said(sender.seat(), SayRoute::Change, None),
            Act::Open { ref person, ref r#ref, request } => {
                (self.opener, self.reference, self.request) = (person.clone(), r#ref.clone(), request);
            }
            Act::Enrol { seat, ref r#ref } => drop(self.seat_refs.insert(seat, r#ref.clone())),
            Act::Begin { .. } => self.begun = Some(id),
            Act::Decide(Consent { kind, id: ref name, revision, consent, choice, .. }) if kind != AskKind::Task => {
                let key = sender.seat().zip(matter(kind, name)).map(|(seat, matter)| (seat, matter, revision));
                self.answered.extend(key.map(|key| (key, Given { consent, choice, event: id })));
            }
            _ => {}
        }
        self.ids.insert(id);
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
            self.positions.insert(id, (seq, sender.seat().filter(|_| audience != Audience::Room)));
        }
    }
}

impl crate::shell::Stream for Room {
    /// People say a line every few seconds, and a room's log grows long.
    const LINGER: std::time::Duration = std::time::Duration::from_secs(30);
    /// A room of 32 has nowhere near this many requests under way.
    const MOST_WAITING: usize = 256;

    fn attach(&mut self, store: &Store) -> Result<()> {
        let room = self.scene.room;
        let keys = store.room_keys(room)?.into_iter();
        self.pens = keys.map(|(sender, secret)| (sender, Pen::new(room, sender, secret))).collect();
        self.vaults = Vaults::read(store, room, self.table().people().map(|(seat, _)| seat))?;
        Ok(())
    }
}

impl Fold for Room {
    type Id = RoomId;
    type Event = RoomEvent;
    type News = News;

    const LOG: Log = Log::Rooms;
    const WHAT: &'static str = "room";
    const TABLES: &'static [&'static wardroom_core::index::Table] = &[&tables::ROOMS, &tables::HOLDS];

    fn before(room: RoomId, first: &RoomEvent) -> Option<Self> {
        let Act::Charter(charter) = &first.statement.act else { return None };
        let table = Arc::new(Table::before(charter, first));
        let (activity, stops, lines_since) = Default::default();
        let scene = Scene { room, seq: 0, at: table.at, table, activity, stops, checked: 0, lines_since };
        Some(Self {
            scene: Arc::new(scene),
            opener: Person::default(),
            reference: None,
            request: None,
            seat_refs: BTreeMap::new(),
            said: HashMap::new(),
            lines_said: BTreeMap::new(),
            answered: HashMap::new(),
            begun: None,
            ids: HashSet::new(),
            positions: HashMap::new(),
            vaults: Vaults::default(),
            pens: BTreeMap::new(),
        })
    }

    fn apply(&mut self, logged: &Logged<RoomEvent>) {
        let statement = &logged.event.statement;
        let at = logged.at;
        self.remember(logged.seq, statement);
        let scene = Arc::make_mut(&mut self.scene);
        (scene.seq, scene.at, scene.lines_since) = (logged.seq, at, OnceLock::new());
        scene.checked += u32::from(is_reviewed(statement));
        if moves_the_table(&statement.act) {
            Arc::make_mut(&mut scene.table).apply(logged, |source| self.positions.get(source).copied());
        }
        if let Act::Stop { seat, to, ref policy, .. } = statement.act {
            let stop = StopView {
                id: statement.id,
                at,
                seat,
                to,
                policy: policy.clone(),
                explain: scene.table.explain(policy),
            };
            push_within(Arc::make_mut(&mut scene.stops), Arc::new(stop), STOPS_SHOWN);
        }
        activity::record(scene, logged);
    }

    fn absorb(&mut self, write: &Write) {
        match *write {
            Write::RoomKey { room, sender, secret } => drop(self.pens.insert(sender, Pen::new(room, sender, secret))),
            Write::EraseKeys { seat: Some(seat), .. } => drop(self.pens.remove(&Sender::Seat(seat))),
            Write::EraseKeys { seat: None, .. } => self.pens.clear(),
            _ => self.vaults.absorb(write),
        }
    }

    fn rows(&self, events: &[Logged<RoomEvent>]) -> Vec<Row> {
        if !events.iter().any(|logged| moves_the_table(&logged.event.statement.act)) {
            return Vec::new();
        }
        let table = self.table();
        let bots: Vec<_> = table.seated_bots().filter(|_| table.ended.is_none()).map(|(_, bot)| bot).collect();
        let cells = vec![
            self.opener.to_string().into(),
            self.reference.as_ref().map_or(Cell::Null, |reference| reference.to_string().into()),
            table.charter.goal.to_string().into(),
            table.opened.0.into(),
            table.charter.closes.0.into(),
            table.phase().to_string().into(),
            table.alarm().map_or(Cell::Null, |alarm| alarm.0.into()),
            if bots.is_empty() { Cell::Null } else { serde_json::json!(bots).to_string().into() },
        ];
        let changed = events.iter().filter_map(|logged| match logged.event.statement.act {
            Act::Hold { n, .. } => Some(n),
            _ => None,
        });
        let holds = std::collections::BTreeSet::from_iter(changed).into_iter().map(|n| {
            let cells = table.devices.holds.get(&n).and_then(|(seat, hold)| {
                let resource = table.devices.resource_at(*seat)?.to_string();
                Some(vec![self.opener.to_string().into(), resource.into(), hold.start.0.into(), hold.end.0.into()])
            });
            Row { table: &tables::HOLDS, n, cells }
        });
        [Row { table: &tables::ROOMS, n: 0, cells: Some(cells) }].into_iter().chain(holds).collect()
    }

    fn notice(&self, logged: &Logged<RoomEvent>) -> Option<NewNotice> {
        notices::of(self, logged)
    }

    fn news(&self, events: Vec<Logged<RoomEvent>>) -> News {
        let acts = || events.iter().map(|logged| &logged.event.statement.act);
        let revoked = acts().any(|act| matches!(act, Act::Leave { .. } | Act::Relink { .. } | Act::Rotate {}));
        let owes = acts().any(|act| match act {
            Act::Tool(call) => {
                call.status == CallStatus::Started && (call.source == Source::Model || call.tool.is_errand())
            }
            _ => matches!(act, Act::Turn { .. } | Act::Hush { .. }),
        });
        News::Committed(Moment { revoked, owes, ..self.moment() })
    }

    fn woke(&self) -> Option<News> {
        Some(News::Woke(self.moment()))
    }

    fn slept(room: RoomId) -> Option<News> {
        Some(News::Slept(room))
    }

    fn encode(event: &RoomEvent) -> String {
        canonical(event)
    }
}
