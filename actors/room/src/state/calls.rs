//! A room's tool calls: the running ones, and the latest that each viewer may see.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use wardroom_schema::{
    NeedId, SeatId, Text, Timestamp,
    chain::Logged,
    room::{Audience, Busy, CallStatus, RoomEvent, Sender, Step, StepCall, ToolView},
};

use super::{snapshot_formats::pairs, viewer::Viewer, window::push_bounded};

const MAX_CALLS_SHOWN: usize = 50;
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const DRAWING_TIMEOUT: Duration = Duration::from_secs(110);
/// How long a room uses only rules after a model call has timed out, so that a dead model costs only one timeout.
const MODEL_COOLDOWN: Duration = Duration::from_secs(120);
/// How long a seat is shown as busy with a call that never finishes, as in a replay up to a crash.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(120);

/// A step to be taken by one sender. The same job never runs twice at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StepJob {
    pub step: Step,
    pub by: Sender,
    pub need: Option<NeedId>,
}

impl StepJob {
    pub fn of_host(step: Step) -> Self {
        Self { step, by: Sender::Host, need: None }
    }

    pub fn of_seat(step: Step, seat: SeatId) -> Self {
        Self { step, by: Sender::Seat(seat), need: None }
    }

    /// The seat whose agent takes the step.
    pub fn seat(self) -> SeatId {
        self.by.seat().expect("only an agent takes such a step")
    }

    /// A call that has run this long is finished by rules.
    fn timeout(self) -> Duration {
        if self.step == Step::DrawPicture { DRAWING_TIMEOUT } else { CALL_TIMEOUT }
    }

    /// Who may see the call. A call that reads a vault is visible only to the vault's seat.
    pub fn audience(self) -> Audience {
        match self.step {
            Step::CheckVault | Step::RouteLine => Audience::Sender,
            _ => Audience::Room,
        }
    }

    fn private_to(self) -> Option<SeatId> {
        if self.audience() == Audience::Room { None } else { self.by.seat() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RoomCalls {
    #[serde(with = "pairs")]
    pub running: BTreeMap<StepJob, Arc<ToolView>>,
    /// When each running job is finished by rules.
    #[serde(with = "pairs")]
    pub deadlines: BTreeMap<StepJob, Timestamp>,
    pub model_cooldown_until: Timestamp,
    /// The latest calls: public ones under `None`, and each seat's private ones under that seat.
    #[serde(with = "pairs")]
    shown: BTreeMap<Option<SeatId>, VecDeque<Arc<ToolView>>>,
}

impl RoomCalls {
    pub fn record(&mut self, &Logged { seq, at, ref event }: &Logged<RoomEvent>, call: &StepCall, agent: Text) {
        let job = StepJob { step: call.tool, by: event.statement.sender, need: call.need };
        let shown = self.shown.entry(job.private_to()).or_default();
        let StepCall { tool, args, status, result, source, refs, .. } = call.clone();
        if status == CallStatus::Started {
            let id = event.statement.id;
            let seat = job.by;
            let view =
                ToolView { id, at, seq, seat, agent, tool, args, result, status, ms: 0, refs, ended: None, source };
            let view = Arc::new(view);
            push_bounded(shown, view.clone(), MAX_CALLS_SHOWN);
            self.running.insert(job, view);
            self.deadlines.insert(job, at + job.timeout());
            return;
        }
        let start = self.running.remove(&job).expect("a call finishes after it has started");
        if self.deadlines.remove(&job).is_some_and(|deadline| at >= deadline) && !tool.is_service_request() {
            self.model_cooldown_until = at + MODEL_COOLDOWN;
        }
        if let Some(entry) = shown.iter_mut().rfind(|entry| entry.id == start.id) {
            let ms = at.since(start.at).as_millis() as u64;
            *entry = Arc::new(ToolView { result, status, ms, refs, ended: Some(at), source, ..(*start).clone() });
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.values().copied().min()
    }

    /// The timestamps that are shifted after downtime.
    pub fn timers_mut(&mut self) -> impl Iterator<Item = &mut Timestamp> {
        self.deadlines.values_mut().chain([&mut self.model_cooldown_until])
    }

    pub fn visible_to(&self, viewer: Viewer) -> Vec<Arc<ToolView>> {
        let own = viewer.seat().and_then(|seat| self.shown.get(&Some(seat)));
        let mut calls: Vec<_> = self.shown.get(&None).into_iter().chain(own).flatten().cloned().collect();
        calls.sort_by_key(|call| call.seq);
        calls.split_off(calls.len().saturating_sub(MAX_CALLS_SHOWN))
    }

    pub fn busy(&self, seat: SeatId, viewer: Viewer, now: Timestamp) -> Option<Busy> {
        let visible = |job: &StepJob| {
            job.by == Sender::Seat(seat) && job.private_to().is_none_or(|only| Some(only) == viewer.seat())
        };
        let running = self.running.iter().filter(|(job, call)| visible(job) && now < call.at + BUSY_TIMEOUT);
        let (_, call) = running.max_by_key(|(_, call)| call.seq)?;
        Some(Busy { tool: call.tool, args: call.args.clone(), since: call.at })
    }
}
