//! What a room's events say. A signature is checked against the event as these types write it, so a field that is
//! added later must be left out when it has no value.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Cue, Hold, InputKind, Intent, Medium, Minting, Need, Pack, Plan, PlanNote, PublicKey, RoomKind, RunStep, SayRoute,
    SearchProvider, Service, Slot, Source, Terms, TurnStanding, WebPage,
};
use crate::{
    AssignmentId, DeviceId, EventId, NeedId, Person, PlanId, SeatId, Text, Timestamp, chain::Digest, time::Period,
    words,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", content = "payload")]
pub enum Act {
    /// A later revision changes only the number of seats, so signatures stand.
    #[serde(rename = "coalition.charter")]
    Charter(Charter),
    /// Who opened the room through the API. Members have no need of it.
    #[serde(rename = "coalition.open")]
    Open {
        person: Person,
        r#ref: Option<Text>,
        /// For a room that a bot opened: a digest of the seats and bots that it asked for, by which a repeat is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<Digest>,
    },
    /// Signed with the key that it brings.
    #[serde(rename = "coalition.join")]
    Join { label: Text, role: SeatRole, public_key: PublicKey },
    /// Seats someone whose agent holds its own key.
    #[serde(rename = "coalition.admit")]
    Admit { seat: SeatId, label: Text, public_key: PublicKey },
    /// The opener's own name for someone whom they seated. Members have no need of it.
    #[serde(rename = "coalition.enrol")]
    Enrol { seat: SeatId, r#ref: Text },
    /// From the seat itself, or from whoever removed it. Its vault and its key are erased.
    #[serde(rename = "coalition.leave")]
    Leave { seat: SeatId },
    /// The room has a new owner.
    #[serde(rename = "coalition.succeed")]
    Succeed { seat: SeatId },
    /// A seat's token was replaced.
    #[serde(rename = "coalition.relink")]
    Relink { seat: SeatId, erased: bool },
    /// The room's opener holds this seat in person, until it is left, relinked or unclaimed. `credential` names the token
    /// with which they took it, and is no secret.
    #[serde(rename = "coalition.claim")]
    Claim { seat: SeatId, credential: Text },
    /// The access with which the opener took this seat has ended, so it is a guest's.
    #[serde(rename = "coalition.unclaim")]
    Unclaim { seat: SeatId },
    /// Every invite and watcher's token was revoked.
    #[serde(rename = "coalition.rotate")]
    Rotate {},
    #[serde(rename = "coalition.decide")]
    Decide(Consent),
    /// `succeeds` names a done task that a change has outdated.
    #[serde(rename = "coalition.need")]
    Need { need: Need, source: Source, succeeds: Option<NeedId> },
    #[serde(rename = "coalition.slots")]
    Slots { slots: Vec<Slot>, source: Source },
    /// From the owner, or from the host once every seat has signed.
    #[serde(rename = "coalition.begin")]
    Begin { helpers: bool },
    #[serde(rename = "coalition.stage")]
    Stage(RoomStage),
    /// The sender has answered or skipped its whole brief.
    #[serde(rename = "coalition.ready")]
    Ready {},
    /// Null terms withdraw the sender from the need.
    #[serde(rename = "coalition.offer")]
    Offer { need: NeedId, terms: Option<Terms>, source: Source },
    /// An outside agent has nothing more for the round that its `causation_id` opened.
    #[serde(rename = "coalition.pass")]
    Pass {},
    /// The round goes on without these outside seats.
    #[serde(rename = "coalition.lapse")]
    Lapse { seats: Vec<SeatId> },
    /// The host asks these seats' vaults for their free times, or for one of the pack's sets.
    #[serde(rename = "coalition.query")]
    Query {
        seats: Vec<SeatId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        set: Option<Text>,
    },
    /// Whether the sender's vault had any to give.
    #[serde(rename = "coalition.answer")]
    Answer { gave: bool },
    #[serde(rename = "coalition.match")]
    Match { compared: u32 },
    /// An agent's line in the talk. A null `to` is the room.
    #[serde(rename = "coalition.say")]
    Say { to: Option<SeatId>, intent: Intent, text: Text, source: Source },
    #[serde(rename = "coalition.propose")]
    Propose(Proposed),
    /// No plan can be made for these needs.
    #[serde(rename = "coalition.unmet")]
    Unmet { needs: Vec<NeedId> },
    /// The vote was split between these plans, and is taken again.
    #[serde(rename = "coalition.tension")]
    Tension { plans: Vec<PlanId> },
    #[serde(rename = "coalition.settle")]
    Settle { plan: PlanId },
    /// An agent asks its person to sign for a task. A helper's stands as it is.
    #[serde(rename = "coalition.commit")]
    Commit { need: NeedId, minutes: u32, revision: u32 },
    #[serde(rename = "coalition.observe")]
    Observe {
        source: Observed,
        content: Text,
        /// How a line came to be written, if it was not typed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        via: Option<InputKind>,
    },
    #[serde(rename = "coalition.done")]
    Done { task_id: NeedId, evidence: Vec<TaskEvidence> },
    /// A change, and the needs that it touches. With `withdraws` the sender backs out of them.
    #[serde(rename = "coalition.ripple")]
    Ripple {
        text: Text,
        needs: Vec<NeedId>,
        withdraws: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        via: Option<InputKind>,
    },
    /// The sender's vault took a private line.
    #[serde(rename = "coalition.note")]
    Note {},
    /// The sender's vault took something else.
    #[serde(rename = "coalition.keep")]
    Keep { what: Paper },
    /// The Steward stopped something, whose words are in no event. `route` is where a person had sent it.
    #[serde(rename = "coalition.stop")]
    Stop {
        seat: Option<SeatId>,
        to: Option<SeatId>,
        route: Option<SayRoute>,
        /// One of the Steward's own, or the id of one of the pack's.
        policy: Text,
    },
    /// A call's start, or its finish, whose `causation_id` is the start.
    #[serde(rename = "coalition.tool")]
    Tool(StepCall),
    /// An agent's query, once it has been screened. It is empty if a policy `stopped` it.
    #[serde(rename = "coalition.search")]
    Search { need: NeedId, provider: SearchProvider, query: Text, stopped: Option<Text> },
    /// What came of that need's search.
    #[serde(rename = "coalition.found")]
    Found { need: NeedId, ran: Vec<Text>, pages: Vec<WebPage>, failed: Option<Text> },
    /// The picture for a need, or why there is none.
    #[serde(rename = "coalition.drawn")]
    Drawn { need: NeedId, picture: Option<Medium>, failed: Option<Text> },
    #[serde(rename = "coalition.mint")]
    Mint { device: DeviceId, step: Minting },
    /// A resource takes, confirms or releases the room's `n`th hold.
    #[serde(rename = "coalition.hold")]
    Hold { n: u32, hold: Hold },
    /// A device has fallen silent.
    #[serde(rename = "coalition.offline")]
    Offline { device: DeviceId },
    #[serde(rename = "coalition.cue")]
    Cue(Cue),
    /// Where a bot's turn stands. The first for a root takes up the oldest cue, and the first for a child is work handed in.
    #[serde(rename = "coalition.turn")]
    Turn { seat: SeatId, assignment_id: AssignmentId, state: TurnStanding, why: Option<Text> },
    /// Drops the cues and turns on that person's authority, or of that bot, or else all.
    #[serde(rename = "coalition.hush")]
    Hush { of: Option<SeatId> },
    #[serde(rename = "coalition.run")]
    Run(RunStep),
    /// One request goes to the model or search provider of this name: for a step, unless it names a `service`.
    #[serde(rename = "coalition.consult")]
    Consult {
        vendor: Text,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        service: Option<Service>,
        /// Whose recording or photo it is. Such an event is for the host alone.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seat: Option<SeatId>,
    },
    /// What a request to a model with prices cost, in millionths of the currency.
    #[serde(rename = "coalition.meter")]
    Meter { millionths: u64, currency: Text },
    /// A bot's turn, or work that it handed out, made this many requests to its model.
    #[serde(rename = "coalition.used")]
    Used { vendor: Text, calls: u32 },
    /// The room's windows move by this much: later by time in which the server did not run, or earlier if its clock was set back.
    #[serde(rename = "coalition.shift")]
    Shift { millis: i64 },
    /// Every vault and key is erased with it.
    #[serde(rename = "coalition.dissolve")]
    Dissolve { why: Dissolution },
}

/// What everyone in a room is asked to sign.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Charter {
    pub revision: u32,
    #[serde(default, skip_serializing_if = "RoomKind::is_plan")]
    pub kind: RoomKind,
    /// A chat room's title.
    pub goal: Text,
    /// With the owner's.
    pub seats: u8,
    /// Only a chat room may have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closes: Option<Timestamp>,
    pub timezone: Text,
    pub brief_wait: Period,
    pub host_key: PublicKey,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pack: Option<Arc<Pack>>,
}

impl Charter {
    /// The deadline of a room that has no `closes`.
    pub const NO_DEADLINE: Timestamp = Timestamp(i64::MAX);

    /// `closes`, as a time that can be compared with others.
    pub fn deadline(&self) -> Timestamp {
        self.closes.unwrap_or(Self::NO_DEADLINE)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Consent {
    pub kind: AskKind,
    pub id: Text,
    pub revision: u32,
    /// The digest of the event decided on, so that consent cannot be moved to other words.
    pub terms: Digest,
    pub consent: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choice: Option<PlanId>,
}

/// What the room turns to next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "stage", rename_all = "snake_case")]
pub enum RoomStage {
    Brief {
        closes: Timestamp,
    },
    Offer {
        needs: Vec<NeedId>,
        seats: Vec<SeatId>,
    },
    /// The seats speak in this order.
    Talk {
        round: u32,
        seats: Vec<SeatId>,
    },
    /// An undecided proposal falls. Its `refused` plans do not return before the next change.
    Plan {
        refused: Vec<PlanId>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Proposed {
    /// Counts the room's proposals, from 1.
    pub revision: u32,
    pub plans: Vec<Plan>,
    /// One for each plan.
    pub notes: Vec<PlanNote>,
    pub deciders: Vec<SeatId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TaskEvidence {
    pub kind: EvidenceKind,
    pub r#ref: EventId,
    pub verified_by: SeatId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StepCall {
    pub tool: Step,
    pub need: Option<NeedId>,
    pub args: Text,
    pub status: CallStatus,
    pub result: Text,
    /// At the start, whom the step was given to. At the finish, what made its output.
    pub source: Source,
    /// The events that it produced, of those that its own readers may read.
    pub refs: Vec<EventId>,
}

words! {
    /// The tools with which the host and the agents take a room's steps.
    pub enum Step {
        ReadGoal,
        AskBrief,
        MakeOffers,
        CheckVault,
        CompareTimes,
        TakeTurn,
        ProposePlans,
        AdviseOnPlans,
        MakeResult,
        RouteLine,
        CompareSet,
        WriteQuery,
        SearchWeb,
        DrawPicture,
        DesignDevice,
    }
}

impl Step {
    /// Whether the step calls a search provider or an image model, so that no rule can replace it.
    pub fn is_service_request(self) -> bool {
        matches!(self, Self::SearchWeb | Self::DrawPicture)
    }
}

words! {
    pub enum CallStatus { Started, Done, Failed }
}
words! {
    pub enum SeatRole { Owner, Member, Helper, Device, Bot }
}
words! {
    pub enum AskKind { Charter, Plan, Tension, Commitment, Task }
}
words! {
    pub enum Observed {
        Chat,
        /// `content` is a result, as JSON.
        Document,
        /// `content` is the ids of the slots at which all who gave times are free, as JSON.
        Overlap,
        /// `content` is `{set, values, count}`, as JSON.
        Set,
        /// `content` is `{field, value}`, as JSON.
        Device,
    }
}
words! {
    pub enum EvidenceKind { Result }
}
words! {
    pub enum Paper { Questions, Answer, Whisper, Spoken, ForYou, Notice, Input }
}
words! {
    pub enum Dissolution { Finished, Deadline, Deserted }
}
words! {
    pub enum StewardPolicy { ContactDetails, PrivateAnswer, FairShare }
}

impl StewardPolicy {
    pub fn explain(self) -> &'static str {
        match self {
            Self::ContactDetails => "A line for the room held a phone number or an e-mail address.",
            Self::PrivateAnswer => "An agent's line repeated something that was said in private.",
            Self::FairShare => "A plan gave one person too many of the tasks while a fairer plan existed.",
        }
    }
}
