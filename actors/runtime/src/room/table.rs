//! `WorkState`: a room's seats, needs and proposal, and the queries over them.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use jiff::tz::TimeZone;
use wardroom_schema::{
    EventId, NeedId, PlanId, Refusal, SeatId, SlotId, Text, Timestamp,
    chain::Digest,
    room::{
        AskKind, ChangeView, Charter, Medium, Need, NeedStatus, Plan, PlanNote, PublicKey, ResultDocument, Revised,
        RoomPhase, SearchView, SeatRole, SetView, Share, Slot, Source, TalkLine, TalkStage, Terms, WebPage,
    },
};

use super::{
    bots::Bots,
    calls::{Calls, Job},
    claim::Claim,
    devices::{self, Devices},
    fold::LogPosition,
    goal::{Setting, facts::Facts},
    invites::Links,
    meter::Meter,
    quotas::QuotaUse,
    search::Research,
};

/// How long an owner may leave an ask unanswered before the next person takes over.
const OWNERS_PATIENCE: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub struct Table {
    pub charter: Charter,
    pub charter_ask: Asked,
    pub zone: TimeZone,
    pub opened: Timestamp,
    /// The time of the last event that changed this state.
    pub at: Timestamp,
    /// The seats of the first charter, which is how many people the room holds even after it has begun.
    pub capacity: u8,
    /// Every seat ever taken, including vacated ones.
    pub seats: BTreeMap<SeatId, Seat>,
    /// The seat that the room's opener holds in person. Everyone else is a guest, even as the room's owner.
    pub claim: Option<Claim>,
    pub links: Links,
    pub quotas: QuotaUse,
    pub stage: Stage,
    /// The event that opened the latest round, and when.
    pub round: Option<(EventId, Timestamp)>,
    pub tasks: BTreeMap<NeedId, Task>,
    pub slots: Vec<Slot>,
    pub comparison: Option<Comparison>,
    pub sets: Vec<SetView>,
    pub talks: Talks,
    pub proposal: Option<Proposal>,
    pub proposals: u32,
    pub plans_proposed: u32,
    /// Some plan has been decided, so later ones ask only those whom they affect.
    pub settled: bool,
    pub refused: Vec<Vec<Share>>,
    pub results: Vec<Filing>,
    /// The changes that people announced, without those from devices or the host.
    pub changes: Vec<Announced>,
    pub change: Option<ChangeView>,
    pub searches: VecDeque<SearchView>,
    pub devices: Devices,
    pub bots: Bots,
    pub calls: Calls,
    pub meter: Meter,
    pub ended: Option<EventId>,
}

/// An event that people are asked to decide on.
#[derive(Clone, Copy)]
pub struct Asked {
    pub event: EventId,
    pub terms: Digest,
    pub revision: u32,
    /// When the ask was made, shifted later by any downtime since.
    pub waiting_since: Timestamp,
}

#[derive(Clone)]
pub struct Seat {
    pub label: Text,
    pub role: SeatRole,
    /// When the seat was taken or became the owner's, shifted later by any downtime since.
    pub since: Timestamp,
    /// The seat's latest answer on the charter, and that answer's event.
    pub consent: Option<(bool, EventId)>,
    /// The seat was taken after the room began, or was unsigned when offers were asked for. It takes no part until the
    /// next change.
    pub late: bool,
    pub left: bool,
    /// The `seq` of the event by which the seat left.
    pub left_at: u32,
    /// The seat was the owner's, and lost that role by ignoring an ask.
    pub deposed: bool,
    /// The seat's vault holds a brief's questions.
    pub briefed: bool,
    pub ready: bool,
    /// The seat's vault gave times at the last comparison.
    pub compared: bool,
    /// The ids of the sets for which the seat gave values.
    pub gave: Vec<Text>,
    /// The public key of an outside agent, which signs for itself.
    pub own_key: Option<PublicKey>,
}

impl Seat {
    pub fn is_person(&self) -> bool {
        !self.left && matches!(self.role, SeatRole::Owner | SeatRole::Member)
    }

    pub fn has_signed(&self) -> bool {
        matches!(self.consent, Some((true, _)))
    }
}

#[derive(Clone, PartialEq)]
pub enum Stage {
    Gather,
    /// Waits for the goal to be read, since there is at most one helper for each need.
    Begun {
        helpers: bool,
    },
    Brief {
        closes: Timestamp,
    },
    Offer {
        needs: Vec<NeedId>,
        waiting: BTreeSet<SeatId>,
    },
    Talk {
        waiting: VecDeque<SeatId>,
    },
    Plan,
    /// No round is under way.
    Idle,
}

/// A need, and the task that it becomes.
#[derive(Clone)]
pub struct Task {
    pub need: Need,
    pub source: Source,
    pub event: EventId,
    pub status: NeedStatus,
    /// The need is new or changed, and the agents have yet to be asked for offers on it.
    pub wants_offers: bool,
    pub offers: BTreeMap<SeatId, (Terms, EventId)>,
    /// The seats that backed out of the need. Their agents do not offer again unless their people say so.
    pub declined: BTreeSet<SeatId>,
    pub holder: Option<Holder>,
    /// The seat that held the task until a change reopened it.
    pub former: Option<SeatId>,
    pub commitments: u32,
    pub research: Research,
    /// The picture drawn since the task was last assigned, or why drawing failed.
    pub picture: Option<Result<Medium, Text>>,
    pub result: Option<EventId>,
    pub done: Option<EventId>,
    /// The task was already done when a change affected it.
    pub outdated: bool,
    pub successor: Option<NeedId>,
}

impl Task {
    pub fn pages(&self) -> &[WebPage] {
        if let Research::Over(pages) = &self.research { pages } else { &[] }
    }
}

#[derive(Clone, Copy)]
pub struct Holder {
    pub seat: SeatId,
    pub minutes: u32,
    pub commit: Option<Asked>,
}

#[derive(Clone)]
pub struct Comparison {
    pub compared: u32,
    pub overlap: Option<(Vec<SlotId>, EventId)>,
}

#[derive(Clone, Default)]
pub struct Talks {
    pub stage: Option<TalkStage>,
    pub round: u32,
    pub seats: Vec<SeatId>,
    /// Someone has spoken in this round.
    pub spoke: bool,
    pub since: Timestamp,
    pub thread: Vec<Arc<TalkLine>>,
    pub revised: Vec<Revised>,
}

#[derive(Clone)]
pub struct Proposal {
    pub ask: Asked,
    pub plans: Vec<Plan>,
    pub notes: Vec<PlanNote>,
    pub deciders: BTreeSet<SeatId>,
    /// The votes of the first round or, once there is a tension, of the second.
    pub votes: BTreeMap<SeatId, PlanId>,
    pub refusals: BTreeSet<(SeatId, PlanId)>,
    pub tension: Option<Asked>,
    /// The deciders whose agents have told them what each plan means for them.
    pub advised: BTreeSet<SeatId>,
    pub chosen: Option<PlanId>,
}

impl Proposal {
    pub fn waits_for(&self, seat: SeatId) -> bool {
        self.deciders.contains(&seat) && !self.votes.contains_key(&seat)
    }

    pub fn refused_by_someone(&self) -> bool {
        self.deciders.iter().any(|&seat| self.plans.iter().all(|plan| self.refusals.contains(&(seat, plan.id))))
    }

    pub fn voters(&self, plan: PlanId) -> impl Iterator<Item = SeatId> {
        self.votes.iter().filter(move |(_, vote)| **vote == plan).map(|(seat, _)| *seat)
    }
}

#[derive(Clone)]
pub struct Filing {
    pub filed: Arc<Filed>,
    /// The need whose next result replaces this one.
    pub redone_as: Option<NeedId>,
    pub replaced_by: Option<EventId>,
}

/// A result as it stands in the log.
pub struct Filed {
    pub id: EventId,
    pub seq: u32,
    pub at: Timestamp,
    pub by: SeatId,
    /// An outside agent sent the result.
    pub own: bool,
    pub document: ResultDocument,
    /// The log positions of the result's sources.
    pub positions: Vec<LogPosition>,
    /// The document's components, moved out of it and kept as JSON text, which takes a tenth of the memory.
    pub components: Box<str>,
}

#[derive(Clone)]
pub struct Announced {
    pub event: EventId,
    pub at: Timestamp,
    pub text: Text,
}

/// Something that one person is asked to decide.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Matter {
    Charter,
    Plan(PlanId),
    /// The second vote on the proposal with this revision.
    Tension(u32),
    Commitment(NeedId),
}

impl Matter {
    pub fn kind(self) -> AskKind {
        match self {
            Self::Charter => AskKind::Charter,
            Self::Plan(_) => AskKind::Plan,
            Self::Tension(_) => AskKind::Tension,
            Self::Commitment(_) => AskKind::Commitment,
        }
    }
}

impl Table {
    pub fn phase(&self) -> RoomPhase {
        let any = |status| self.tasks.values().any(|task| task.status == status);
        match self.stage {
            _ if self.ended.is_some() => RoomPhase::Ended,
            Stage::Gather => RoomPhase::Gather,
            Stage::Begun { .. } | Stage::Brief { .. } => RoomPhase::Brief,
            _ if any(NeedStatus::Open) => RoomPhase::Work,
            _ if any(NeedStatus::Proposed) => RoomPhase::Decide,
            _ if any(NeedStatus::Assigned) => RoomPhase::Commit,
            _ if any(NeedStatus::Committed) => RoomPhase::Make,
            _ => RoomPhase::Live,
        }
    }

    /// Whether the agents have been asked for their first offers.
    pub fn has_offered(&self) -> bool {
        !matches!(self.stage, Stage::Gather | Stage::Begun { .. } | Stage::Brief { .. })
    }

    pub fn people(&self) -> impl Iterator<Item = (SeatId, &Seat)> {
        self.seats.iter().filter(|(_, seat)| seat.is_person()).map(|(id, seat)| (*id, seat))
    }

    pub fn is_person(&self, seat: SeatId) -> bool {
        self.seats.get(&seat).is_some_and(Seat::is_person)
    }

    pub fn owner(&self) -> Option<SeatId> {
        self.people().find(|(_, seat)| seat.role == SeatRole::Owner).map(|(id, _)| id)
    }

    pub fn label(&self, seat: SeatId) -> Text {
        self.seats[&seat].label.clone()
    }

    pub fn open_seats(&self) -> usize {
        usize::from(self.capacity).saturating_sub(self.people().count())
    }

    /// Whether a seat takes part in offers and decisions.
    pub fn takes_part(&self, seat: SeatId) -> bool {
        let is_asked = |seat: &Seat| seat.is_person() || (seat.role == SeatRole::Helper && !seat.left);
        self.seats.get(&seat).is_some_and(|seat| is_asked(seat) && seat.has_signed() && !seat.late)
    }

    /// The seat and the need whose result a job works towards.
    pub fn maker(&self, job: Job) -> (SeatId, NeedId) {
        let need = job.need.expect("such a job is for a need");
        (self.tasks[&need].holder.expect("such a job runs only while its task is held").seat, need)
    }

    /// The needs that no successor has replaced.
    pub fn live(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(|task| !task.outdated)
    }

    pub fn with_status(&self, status: NeedStatus) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(move |task| task.status == status)
    }

    pub fn held_by(&self, seat: SeatId) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(move |task| task.holder.is_some_and(|holder| holder.seat == seat))
    }

    /// Whether `need` is `original`, or has since taken its place.
    pub fn is_or_succeeds(&self, need: NeedId, original: NeedId) -> bool {
        std::iter::successors(Some(original), |need| self.tasks.get(need)?.successor).any(|later| later == need)
    }

    /// The needs of the round of offers that is under way.
    pub fn on_offer(&self) -> &[NeedId] {
        if let Stage::Offer { needs, .. } = &self.stage { needs } else { &[] }
    }

    /// The slots that suit everyone who gave times, and the event that published them.
    pub fn overlap(&self) -> Option<&(Vec<SlotId>, EventId)> {
        self.comparison.as_ref()?.overlap.as_ref()
    }

    pub fn setting(&self) -> Setting<'_> {
        Setting { goal: &self.charter.goal, zone: &self.zone, opened: self.opened, closes: self.charter.closes }
    }

    /// The facts in the goal, with the announced changes applied.
    pub fn facts(&self) -> Facts {
        Facts::after(&self.setting(), self.changes.iter().map(|change| (change.at, &*change.text)))
    }

    pub fn undecided(&self) -> Option<&Proposal> {
        self.proposal.as_ref().filter(|proposal| proposal.chosen.is_none())
    }

    pub fn asks(&self, seat: SeatId) -> Vec<(Matter, Asked)> {
        let Some(own) = self.seats.get(&seat).filter(|own| own.is_person() && self.ended.is_none()) else {
            return Vec::new();
        };
        let mut asks = Vec::new();
        if !own.has_signed() {
            asks.push((Matter::Charter, self.charter_ask));
        }
        if let Some(proposal) = self.undecided().filter(|proposal| proposal.waits_for(seat)) {
            let unrefused = proposal.plans.iter().filter(|plan| !proposal.refusals.contains(&(seat, plan.id)));
            match proposal.tension {
                Some(tension) => asks.push((Matter::Tension(tension.revision), tension)),
                None => asks.extend(unrefused.map(|plan| (Matter::Plan(plan.id), proposal.ask))),
            }
        }
        let unsigned = self.held_by(seat).filter(|task| task.status == NeedStatus::Assigned);
        asks.extend(unsigned.filter_map(|task| Some((Matter::Commitment(task.need.id), task.holder?.commit?))));
        asks
    }

    /// Who takes over from an owner who ignores an ask, and when.
    pub fn succession(&self) -> Option<(SeatId, Timestamp)> {
        let owner = self.owner()?;
        let (heir, _) = self.people().find(|(id, seat)| *id != owner && !seat.deposed)?;
        Some((heir, self.owner_asked_at()? + OWNERS_PATIENCE))
    }

    /// Since when the owner has left an ask unanswered.
    pub(super) fn owner_asked_at(&self) -> Option<Timestamp> {
        let owner = self.owner()?;
        let seat = &self.seats[&owner];
        let unanswered = self.asks(owner).into_iter().filter(|(matter, _)| match matter {
            Matter::Charter => seat.consent.is_none(),
            _ => true,
        });
        Some(unanswered.map(|(_, ask)| ask.waiting_since).min()?.max(seat.since))
    }

    /// When the earliest running timer expires. Fixed dates such as `closes` are not included.
    pub(super) fn next_window_end(&self) -> Option<Timestamp> {
        let brief = if let Stage::Brief { closes } = self.stage { Some(closes) } else { None };
        let ends = [
            brief,
            self.succession().map(|(_, at)| at),
            self.calls.next_deadline(),
            self.patience_ends(),
            self.devices.next_silence(),
        ];
        ends.into_iter().flatten().min()
    }

    /// When the room next has something to do by itself.
    pub fn alarm(&self) -> Option<Timestamp> {
        let times = [
            Some(self.charter.closes),
            self.next_window_end(),
            // A hold is taken outside the room's own commands, so a time in the past makes the alarm fire at once.
            (!devices::wanted(self).is_empty()).then_some(self.opened),
        ];
        if self.ended.is_some() { None } else { times.into_iter().flatten().min() }
    }

    pub fn check_open(&self, now: Timestamp) -> Result<(), Refusal> {
        match self.ended {
            Some(_) => Err(Refusal::RoomClosed { closes: self.at.min(self.charter.closes) }),
            None if now >= self.charter.closes => Err(Refusal::RoomClosed { closes: self.charter.closes }),
            None => Ok(()),
        }
    }

    /// Whether `seat` may still write to the room.
    pub fn check_seated(&self, seat: SeatId, now: Timestamp) -> Result<(), Refusal> {
        self.check_open(now)?;
        if self.is_person(seat) { Ok(()) } else { Err(Refusal::NotFound { what: "seat" }) }
    }

    pub fn check_signed(&self, seat: SeatId, now: Timestamp) -> Result<(), Refusal> {
        self.check_seated(seat, now)?;
        if self.seats[&seat].has_signed() { Ok(()) } else { Err(Refusal::NotYet { why: "sign the charter first" }) }
    }

    pub fn check_owner(&self, seat: SeatId, what: &str) -> Result<(), Refusal> {
        let refusal = || Refusal::not_allowed(format!("only the room's owner can {what}"));
        if self.owner() == Some(seat) { Ok(()) } else { Err(refusal()) }
    }
}
