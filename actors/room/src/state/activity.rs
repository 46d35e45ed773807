//! A room's activity list: the line that each event shows to viewers.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use wardroom_goal::{text::capitalised, times::slot_label};
use wardroom_schema::{
    NeedId, Text,
    chain::Logged,
    room::{
        Act, Activity, ActivitySource, ActivityState, AskKind, CallStatus, Consent, Dissolution, GoalDecision,
        HoldState, InputKind, Observed, RoomEvent, RoomStage, RunStep, SeatRole, Step, StepCall, TurnStanding, Verb,
    },
};

use super::{
    asks::{AskSubject, parse_ask_subject},
    room::PublicState,
    window::{MAX_LINES_SHOWN, push_bounded},
    work_state::WorkState,
};

#[derive(Debug, Serialize, Deserialize)]
pub struct ActivityLine {
    pub seq: u32,
    pub(crate) activity: Arc<Activity>,
    #[serde(skip)]
    json: OnceLock<String>,
}

impl ActivityLine {
    fn new(seq: u32, activity: Activity) -> Arc<Self> {
        Arc::new(Self { seq, activity: Arc::new(activity), json: OnceLock::new() })
    }

    /// The line as JSON. It is serialised lazily and once for all viewers, so folding old history does not pay for it.
    pub fn json(&self) -> &str {
        self.json.get_or_init(|| serde_json::to_string(&self.activity).expect("a line is plain data"))
    }
}

/// Adds or updates the event's activity line. Call it after the event has been applied to the `WorkState`.
pub fn record(public: &mut PublicState, &Logged { seq, at, ref event }: &Logged<RoomEvent>) {
    let statement = &event.statement;
    let sender = statement.sender.seat().and_then(|seat| public.work.seats.get(&seat));
    let (state, source) = match &statement.act {
        Act::Tool(call) if call.status != CallStatus::Started => {
            let started = public.activity.iter_mut().rfind(|line| Some(line.activity.id) == statement.causation_id);
            if let Some(line) = started {
                *line = ActivityLine::new(
                    line.seq,
                    finished_activity(&line.activity, call, at.since(line.activity.at).as_millis() as u64),
                );
            }
            return;
        }
        Act::Tool(call) => (ActivityState::Running, source_of(call)),
        Act::Observe { via: Some(via), .. } | Act::Ripple { via: Some(via), .. } => {
            (ActivityState::Done, if *via == InputKind::Voice { ActivitySource::Voice } else { ActivitySource::Camera })
        }
        Act::Observe { .. } | Act::Run(_) if sender.is_some_and(|seat| seat.role == SeatRole::Bot) => {
            (ActivityState::Done, ActivitySource::Model)
        }
        Act::Say { source, .. } => (ActivityState::Done, (*source).into()),
        _ => (ActivityState::Done, ActivitySource::Host),
    };
    let Some((verb, need, label)) = summarise_act(&public.work, &statement.act) else { return };
    let seat = match statement.act {
        Act::Stop { seat, .. } => seat,
        Act::Turn { seat, .. } => Some(seat),
        _ => statement.sender.seat(),
    };
    let id = statement.id;
    let event = (state == ActivityState::Done).then_some(id);
    let activity = Activity { id, at, seat, verb, need, label, state, ms: None, source, event };
    push_bounded(&mut public.activity, ActivityLine::new(seq, activity), MAX_LINES_SHOWN);
}

fn source_of(call: &StepCall) -> ActivitySource {
    if call.tool == Step::SearchWeb { ActivitySource::Search } else { call.source.into() }
}

fn finished_activity(started: &Activity, call: &StepCall, ms: u64) -> Activity {
    let done = call.status == CallStatus::Done;
    Activity {
        label: if done || call.tool.is_service_request() || call.tool == Step::DesignDevice {
            call.result.clone()
        } else {
            started.label.clone()
        },
        state: if done { ActivityState::Done } else { ActivityState::Failed },
        ms: Some(ms),
        source: source_of(call),
        event: call.refs.last().copied(),
        ..started.clone()
    }
}

pub(super) fn summarise_act(work: &WorkState, act: &Act) -> Option<(Verb, Option<NeedId>, Text)> {
    let title = |need: &NeedId| &work.tasks[need].need.title;
    let plain = |verb, label: String| Some((verb, None, label.into()));
    match act {
        Act::Tool(call) => Some((verb(call.tool)?, call.need, call.args.clone())),
        Act::Observe { source: Observed::Chat, content: text, .. } | Act::Say { text, .. } => {
            Some((Verb::Saying, None, text.clone()))
        }
        Act::Ripple { text, .. } => Some((Verb::Changing, None, text.clone())),
        Act::Stop { policy, .. } => Some((Verb::Stopped, None, work.explain_policy(policy))),
        Act::Lapse { seats } => {
            let names: Vec<_> = seats.iter().map(|seat| work.label(*seat)).collect();
            plain(Verb::Planning, format!("Went on without an answer from: {}", names.join("; ")))
        }
        Act::Hold { hold, .. } => {
            let label = format!("{}: {}", capitalised(hold.state.as_str()), slot_label(hold.start, &work.zone));
            Some((
                if hold.state == HoldState::Confirmed { Verb::Committing } else { Verb::Offering },
                Some(hold.need),
                label.into(),
            ))
        }
        Act::Turn { why: Some(why), state, .. } => {
            Some((if *state == TurnStanding::Ended { Verb::Stopped } else { Verb::Asking }, None, why.clone()))
        }
        Act::Hush { .. } => plain(Verb::Stopped, "Stopped bots' turns".into()),
        Act::Run(RunStep::Began { goal, .. }) => plain(Verb::Planning, format!("Started a goal run: {goal}")),
        Act::Run(RunStep::Decided(GoalDecision { member: Some(member), instruction: Some(instruction), .. })) => {
            plain(Verb::Asking, format!("Asks {member}: {instruction}"))
        }
        Act::Run(RunStep::Ended { why, .. }) => plain(Verb::Ending, format!("The goal run is over. {why}")),
        Act::Succeed { seat } => plain(Verb::Changing, format!("{} now owns the room", work.label(*seat))),
        Act::Rotate {} => plain(Verb::Changing, "Replaced the links to join and to watch".into()),
        Act::Tension { .. } => plain(Verb::Planning, "The vote was split, so there is a second".into()),
        Act::Stage(RoomStage::Plan { refused }) if !refused.is_empty() => {
            plain(Verb::Planning, "Someone refused every plan, so the votes start again".into())
        }
        Act::Decide(Consent { kind: AskKind::Plan | AskKind::Tension, consent: false, .. }) => {
            plain(Verb::Planning, "Refused a plan".into())
        }
        Act::Settle { .. } => plain(Verb::Planning, "A plan is decided".into()),
        Act::Unmet { needs } => {
            let titles: Vec<&str> = needs.iter().map(|need| &**title(need)).collect();
            plain(Verb::Planning, format!("Nobody is left for: {}", titles.join("; ")))
        }
        Act::Decide(Consent { kind: kind @ AskKind::Commitment, id, consent, .. }) => {
            let Some(AskSubject::Commitment(need)) = parse_ask_subject(*kind, id) else { return None };
            let label = format!("{}: {}", if *consent { "Signed for" } else { "Turned down" }, title(&need));
            Some((Verb::Committing, Some(need), label.into()))
        }
        Act::Done { task_id, .. } => Some((Verb::Making, Some(*task_id), format!("Done: {}", title(task_id)).into())),
        Act::Dissolve { why } => {
            let label = match why {
                Dissolution::Finished => "The owner finished the room",
                Dissolution::Deadline => "The room reached its deadline",
                Dissolution::Deserted => "The last person left",
            };
            plain(Verb::Ending, label.into())
        }
        _ => None,
    }
}

/// A private call has no line, and a turn in the talk has one only if something is said.
fn verb(step: Step) -> Option<Verb> {
    match step {
        Step::ReadGoal => Some(Verb::Reading),
        Step::AskBrief => Some(Verb::Asking),
        Step::MakeOffers => Some(Verb::Offering),
        Step::CompareTimes | Step::CompareSet => Some(Verb::Comparing),
        Step::WriteQuery | Step::SearchWeb => Some(Verb::Searching),
        Step::ProposePlans => Some(Verb::Planning),
        Step::AdviseOnPlans => Some(Verb::Explaining),
        Step::MakeResult | Step::DrawPicture | Step::DesignDevice => Some(Verb::Making),
        Step::TakeTurn | Step::CheckVault | Step::RouteLine => None,
    }
}
