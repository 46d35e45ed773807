//! `WorkState`: a room's seats, needs and proposal, and the queries over them.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use wardroom_goal::facts::{GoalContext, GoalFacts};
use wardroom_schema::{
    EventId, NeedId, PlanId, Refusal, SeatId, SlotId, Text, Timestamp, TokenId,
    room::{
        ChangeView, Charter, Medium, Need, NeedStatus, Plan, PlanNote, PublicKey, ResultDocument, Revised, RoomPhase,
        SearchView, SeatRole, SetView, Share, Slot, Source, TalkLine, TalkStage, Terms, WebPage,
    },
};

use super::{
    asks::{AskEvent, AskSubject},
    bots::Bots,
    calls::{RoomCalls, StepJob},
    devices::{Devices, pending_resource_offers},
    meter::Meter,
    quotas::QuotaUse,
    snapshot_formats::zone_name,
};

/// How long an owner may leave an ask unanswered before the next person takes over.
const OWNER_ANSWER_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkState {
    pub charter: Charter,
    pub charter_ask: AskEvent,
    #[serde(with = "zone_name")]
    pub zone: TimeZone,
    pub opened: Timestamp,
    /// The time of the last event that changed this state.
    pub at: Timestamp,
    /// The seats of the first charter, which is how many people the room holds even after it has begun.
    pub capacity: u8,
    /// Every seat ever taken, including vacated ones.
    pub seats: BTreeMap<SeatId, SeatRecord>,
    /// The seat that the room's opener holds in person. Everyone else is a guest, even as the room's owner.
    pub claim: Option<OpenerClaim>,
    pub links: LinkState,
    pub quotas: QuotaUse,
    pub stage: WorkStage,
    /// The event that opened the latest round, and when.
    pub round: Option<(EventId, Timestamp)>,
    pub tasks: BTreeMap<NeedId, Task>,
    pub slots: Vec<Slot>,
    pub comparison: Option<Comparison>,
    pub sets: Vec<SetView>,
    pub talks: TalkState,
    pub proposal: Option<Proposal>,
    pub proposals: u32,
    pub plans_proposed: u32,
    /// Some plan has been decided, so later ones ask only those whom they affect.
    pub settled: bool,
    pub refused: Vec<Vec<Share>>,
    /// Every result that stands, and the latest of those that were replaced. The log has the rest.
    pub results: Vec<ResultEntry>,
    /// The changes that people announced, without those from devices or the host.
    pub changes: Vec<AnnouncedChange>,
    pub change: Option<ChangeView>,
    pub searches: VecDeque<SearchView>,
    pub devices: Devices,
    pub bots: Bots,
    pub calls: RoomCalls,
    pub meter: Meter,
    pub ended: Option<EventId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SeatRecord {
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
    pub answered_sets: Vec<Text>,
    /// The public key of an outside agent, which signs for itself.
    pub own_key: Option<PublicKey>,
}

impl SeatRecord {
    pub fn is_person(&self) -> bool {
        !self.left && matches!(self.role, SeatRole::Owner | SeatRole::Member)
    }

    pub fn has_signed(&self) -> bool {
        matches!(self.consent, Some((true, _)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WorkStage {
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
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    pub holder: Option<TaskHolder>,
    /// The seat that held the task until a change reopened it.
    pub former_holder: Option<SeatId>,
    pub commitments: u32,
    pub search: SearchProgress,
    /// The picture drawn since the task was last assigned, or why drawing failed.
    pub picture: Option<Result<Medium, Text>>,
    pub result: Option<EventId>,
    /// How many results outside agents have sent for the need.
    pub outside_results: usize,
    pub done: Option<EventId>,
    /// The task was already done when a change affected it.
    pub outdated: bool,
    pub successor: Option<NeedId>,
}

impl Task {
    pub fn pages(&self) -> &[WebPage] {
        if let SearchProgress::Finished(pages) = &self.search { pages } else { &[] }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TaskHolder {
    pub seat: SeatId,
    pub minutes: u32,
    pub commit: Option<AskEvent>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub compared: u32,
    pub overlap: Option<(Vec<SlotId>, EventId)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TalkState {
    pub stage: Option<TalkStage>,
    pub round: u32,
    pub seats: Vec<SeatId>,
    /// Someone has spoken in this round.
    pub spoke: bool,
    pub since: Timestamp,
    pub thread: Vec<Arc<TalkLine>>,
    pub revised: Vec<Revised>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub ask: AskEvent,
    pub plans: Vec<Plan>,
    pub notes: Vec<PlanNote>,
    pub deciders: BTreeSet<SeatId>,
    /// The votes of the first round or, once there is a tension, of the second.
    pub votes: BTreeMap<SeatId, PlanId>,
    pub refusals: BTreeSet<(SeatId, PlanId)>,
    pub tension: Option<AskEvent>,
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

/// Every viewer's state shows the replaced results whole, so the room keeps only the latest that add up to this. That is
/// hundreds of ordinary ones, or 32 of the largest.
pub(crate) const MAX_REPLACED_RESULT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResultEntry {
    pub stored: Arc<StoredResult>,
    /// The need whose next result replaces this one.
    pub redone_as: Option<NeedId>,
    pub replaced_by: Option<EventId>,
}

/// A result as it stands in the log.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredResult {
    pub id: EventId,
    pub seq: u32,
    pub at: Timestamp,
    pub by: SeatId,
    /// The size of the document's JSON.
    pub bytes: usize,
    pub document: ResultDocument,
    /// The log positions of the result's sources.
    pub positions: Vec<LogPosition>,
    /// The document's components, moved out of it and kept as JSON text, which takes a tenth of the memory.
    pub components: Box<str>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnnouncedChange {
    pub event: EventId,
    pub at: Timestamp,
    pub text: Text,
}

impl WorkState {
    pub fn phase(&self) -> RoomPhase {
        let any = |status| self.tasks.values().any(|task| task.status == status);
        match self.stage {
            _ if self.ended.is_some() => RoomPhase::Ended,
            WorkStage::Gather => RoomPhase::Gather,
            WorkStage::Begun { .. } | WorkStage::Brief { .. } => RoomPhase::Brief,
            _ if any(NeedStatus::Open) => RoomPhase::Work,
            _ if any(NeedStatus::Proposed) => RoomPhase::Decide,
            _ if any(NeedStatus::Assigned) => RoomPhase::Commit,
            _ if any(NeedStatus::Committed) => RoomPhase::Make,
            _ => RoomPhase::Live,
        }
    }

    /// Whether the agents have been asked for their first offers.
    pub fn has_offered(&self) -> bool {
        !matches!(self.stage, WorkStage::Gather | WorkStage::Begun { .. } | WorkStage::Brief { .. })
    }

    pub fn people(&self) -> impl Iterator<Item = (SeatId, &SeatRecord)> {
        self.seats.iter().filter(|(_, seat)| seat.is_person()).map(|(id, seat)| (*id, seat))
    }

    pub fn is_person(&self, seat: SeatId) -> bool {
        self.seats.get(&seat).is_some_and(SeatRecord::is_person)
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
        let is_asked = |seat: &SeatRecord| seat.is_person() || (seat.role == SeatRole::Helper && !seat.left);
        self.seats.get(&seat).is_some_and(|seat| is_asked(seat) && seat.has_signed() && !seat.late)
    }

    /// The seat and the need whose result a job works towards.
    pub fn holder_and_need(&self, job: StepJob) -> (SeatId, NeedId) {
        let need = job.need.expect("such a job is for a need");
        (self.tasks[&need].holder.expect("such a job runs only while its task is held").seat, need)
    }

    /// The needs that no successor has replaced.
    pub fn live_tasks(&self) -> impl Iterator<Item = &Task> {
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
    pub fn needs_on_offer(&self) -> &[NeedId] {
        if let WorkStage::Offer { needs, .. } = &self.stage { needs } else { &[] }
    }

    /// The slots that suit everyone who gave times, and the event that published them.
    pub fn overlap(&self) -> Option<&(Vec<SlotId>, EventId)> {
        self.comparison.as_ref()?.overlap.as_ref()
    }

    pub fn goal_context(&self) -> GoalContext<'_> {
        GoalContext { goal: &self.charter.goal, zone: &self.zone, opened: self.opened, closes: self.charter.deadline() }
    }

    /// The facts in the goal, with the announced changes applied.
    pub fn facts(&self) -> GoalFacts {
        GoalFacts::with_changes(&self.goal_context(), self.changes.iter().map(|change| (change.at, &*change.text)))
    }

    pub fn undecided_proposal(&self) -> Option<&Proposal> {
        self.proposal.as_ref().filter(|proposal| proposal.chosen.is_none())
    }

    pub fn open_asks(&self, seat: SeatId) -> Vec<(AskSubject, AskEvent)> {
        let Some(own) = self.seats.get(&seat).filter(|own| own.is_person() && self.ended.is_none()) else {
            return Vec::new();
        };
        let mut asks = Vec::new();
        if self.awaits_signature(own) {
            asks.push((AskSubject::Charter, self.charter_ask));
        }
        if let Some(proposal) = self.undecided_proposal().filter(|proposal| proposal.waits_for(seat)) {
            let unrefused = proposal.plans.iter().filter(|plan| !proposal.refusals.contains(&(seat, plan.id)));
            match proposal.tension {
                Some(tension) => asks.push((AskSubject::Tension(tension.revision), tension)),
                None => asks.extend(unrefused.map(|plan| (AskSubject::Plan(plan.id), proposal.ask))),
            }
        }
        let unsigned = self.held_by(seat).filter(|task| task.status == NeedStatus::Assigned);
        asks.extend(unsigned.filter_map(|task| Some((AskSubject::Commitment(task.need.id), task.holder?.commit?))));
        asks
    }

    /// Who takes over from an owner who ignores an ask, and when.
    pub fn succession(&self) -> Option<(SeatId, Timestamp)> {
        let owner = self.owner()?;
        let (heir, _) = self.people().find(|(id, seat)| *id != owner && !seat.deposed)?;
        Some((heir, self.owner_asked_at()? + OWNER_ANSWER_TIMEOUT))
    }

    /// Since when the owner has left an ask unanswered.
    pub(crate) fn owner_asked_at(&self) -> Option<Timestamp> {
        let owner = self.owner()?;
        let seat = &self.seats[&owner];
        let unanswered = self.open_asks(owner).into_iter().filter(|(subject, _)| match subject {
            AskSubject::Charter => seat.consent.is_none(),
            _ => true,
        });
        Some(unanswered.map(|(_, ask)| ask.waiting_since).min()?.max(seat.since))
    }

    /// When the earliest running timer expires. Fixed dates such as `closes` are not included.
    pub(crate) fn next_timer_end(&self) -> Option<Timestamp> {
        let brief = if let WorkStage::Brief { closes } = self.stage { Some(closes) } else { None };
        let ends = [
            brief,
            self.succession().map(|(_, at)| at),
            self.calls.next_deadline(),
            self.outside_deadline(),
            self.devices.next_silence_deadline(),
        ];
        ends.into_iter().flatten().min()
    }

    /// When the room next has something to do by itself. Only an ended room has no such time, which is how retention
    /// knows one.
    pub fn next_alarm(&self) -> Option<Timestamp> {
        let times = [
            Some(self.charter.deadline()),
            self.next_timer_end(),
            // A hold is taken outside the room's own commands, so a time in the past makes the alarm fire at once.
            (!pending_resource_offers(self).is_empty()).then_some(self.opened),
        ];
        if self.ended.is_some() { None } else { times.into_iter().flatten().min() }
    }

    pub fn check_open(&self, now: Timestamp) -> Result<(), Refusal> {
        match self.ended {
            Some(_) => Err(Refusal::RoomClosed { closes: self.at.min(self.charter.deadline()) }),
            None if now >= self.charter.deadline() => Err(Refusal::RoomClosed { closes: self.charter.deadline() }),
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
        if self.awaits_signature(&self.seats[&seat]) {
            Err(Refusal::NotYet { why: "sign the charter first" })
        } else {
            Ok(())
        }
    }

    /// Nobody is asked to sign a chat room's charter, since it commits them to nothing.
    pub(crate) fn awaits_signature(&self, seat: &SeatRecord) -> bool {
        !self.is_chat() && !seat.has_signed()
    }

    pub fn check_owner(&self, seat: SeatId, what: &str) -> Result<(), Refusal> {
        let refusal = || Refusal::not_allowed(format!("only the room's owner can {what}"));
        if self.owner() == Some(seat) { Ok(()) } else { Err(refusal()) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenerClaim {
    pub seat: SeatId,
    /// Names the credential with which the seat was claimed, so that the runtime can check that it is still valid.
    pub credential: Text,
}

impl WorkState {
    pub fn is_opener(&self, seat: SeatId) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.seat == seat)
    }

    /// The issued token with which `seat` was claimed.
    pub fn claimed_with(&self, seat: SeatId) -> Option<TokenId> {
        self.claim.as_ref().filter(|claim| claim.seat == seat)?.credential.parse().ok()
    }
}

/// An event's `seq` and, if the event is private, the one seat that may read it.
pub type LogPosition = (u32, Option<SeatId>);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LinkState {
    /// The event that last revoked every invite and watcher's token.
    pub replaced_by: Option<EventId>,
    pub replacements: usize,
    /// How many people have joined since the links were last replaced.
    pub joins: usize,
    /// How many new links have been issued for people's seats in the room's life.
    pub relinks: u32,
}

/// How far a task's search has come, since it was last assigned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum SearchProgress {
    #[default]
    NotStarted,
    Running {
        query: Text,
        event: EventId,
        at: Timestamp,
    },
    /// The pages found. Empty if the search was refused or failed.
    Finished(Vec<WebPage>),
}
