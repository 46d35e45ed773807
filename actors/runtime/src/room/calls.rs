//! A room's tool calls: those that run, and the last that each viewer may see.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use wardroom_schema::{
    NeedId, SeatId, Text, Timestamp,
    chain::Logged,
    room::{Audience, Busy, CallStatus, RoomEvent, Sender, Step, StepCall, ToolView},
};

use super::{Viewer, state::push_within};

const SHOWN: usize = 50;
const LONGEST_CALL: Duration = Duration::from_secs(30);
const LONGEST_DRAWING: Duration = Duration::from_secs(110);
/// How long a room goes by rules alone after its model has run out of time, so that a dead one costs one wait.
const MODELS_REST: Duration = Duration::from_secs(120);
/// Bounds a spark whose call nobody is there to finish, as in a replay up to a crash.
pub const LONGEST_BUSY: Duration = Duration::from_secs(120);

/// One sender's step. The same job never runs twice at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job {
    pub step: Step,
    pub by: Sender,
    pub need: Option<NeedId>,
}

impl Job {
    pub fn of_host(step: Step) -> Self {
        Self { step, by: Sender::Host, need: None }
    }

    pub fn of_seat(step: Step, seat: SeatId) -> Self {
        Self { step, by: Sender::Seat(seat), need: None }
    }

    /// Whose agent takes it.
    pub fn seat(self) -> SeatId {
        self.by.seat().expect("only an agent takes such a step")
    }

    /// A call that has run this long is finished by rules.
    fn patience(self) -> Duration {
        if self.step == Step::DrawPicture { LONGEST_DRAWING } else { LONGEST_CALL }
    }

    /// That a vault was read is its seat's business alone.
    pub fn audience(self) -> Audience {
        match self.step {
            Step::CheckVault | Step::RouteLine => Audience::Sender,
            _ => Audience::Room,
        }
    }

    fn only_for(self) -> Option<SeatId> {
        self.by.seat().filter(|_| self.audience() != Audience::Room)
    }
}

#[derive(Clone, Default)]
pub struct Calls {
    pub running: BTreeMap<Job, Arc<ToolView>>,
    /// When each running job is finished by rules.
    pub deadlines: BTreeMap<Job, Timestamp>,
    pub model_rests_until: Timestamp,
    /// Under `None` those that all may see, and under a seat its private ones.
    shown: BTreeMap<Option<SeatId>, VecDeque<Arc<ToolView>>>,
}

impl Calls {
    pub fn record(&mut self, &Logged { seq, at, ref event }: &Logged<RoomEvent>, call: &StepCall, agent: Text) {
        let job = Job { step: call.tool, by: event.statement.sender, need: call.need };
        let shown = self.shown.entry(job.only_for()).or_default();
        let StepCall { tool, args, status, result, source, refs, .. } = call.clone();
        if status == CallStatus::Started {
            let (id, seat) = (event.statement.id, job.by);
            let view =
                ToolView { id, at, seq, seat, agent, tool, args, result, status, ms: 0, refs, ended: None, source };
            let view = Arc::new(view);
            push_within(shown, view.clone(), SHOWN);
            self.running.insert(job, view);
            self.deadlines.insert(job, at + job.patience());
            return;
        }
        let start = self.running.remove(&job).expect("a call finishes after it has started");
        if self.deadlines.remove(&job).is_some_and(|deadline| at >= deadline) && !tool.is_errand() {
            self.model_rests_until = at + MODELS_REST;
        }
        if let Some(entry) = shown.iter_mut().rfind(|entry| entry.id == start.id) {
            let ms = at.since(start.at).as_millis() as u64;
            *entry = Arc::new(ToolView { result, status, ms, refs, ended: Some(at), source, ..(*start).clone() });
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.values().copied().min()
    }

    /// The times that downtime moves.
    pub fn clocks(&mut self) -> impl Iterator<Item = &mut Timestamp> {
        self.deadlines.values_mut().chain([&mut self.model_rests_until])
    }

    pub fn seen_by(&self, viewer: Viewer) -> Vec<Arc<ToolView>> {
        let own = viewer.seat().and_then(|seat| self.shown.get(&Some(seat)));
        let mut calls: Vec<_> = self.shown.get(&None).into_iter().chain(own).flatten().cloned().collect();
        calls.sort_by_key(|call| call.seq);
        calls.split_off(calls.len().saturating_sub(SHOWN))
    }

    pub fn busy(&self, seat: SeatId, viewer: Viewer, now: Timestamp) -> Option<Busy> {
        let visible =
            |job: &Job| job.by == Sender::Seat(seat) && job.only_for().is_none_or(|only| Some(only) == viewer.seat());
        let running = self.running.iter().filter(|(job, call)| visible(job) && now < call.at + LONGEST_BUSY);
        let (_, call) = running.max_by_key(|(_, call)| call.seq)?;
        Some(Busy { tool: call.tool, args: call.args.clone(), since: call.at })
    }
}
