//! The events that start and end the tool call around a step.

use wardroom_schema::{
    EventId, Text,
    room::{Act, CallStatus, Sender, Source, Step, StepCall},
};

use super::RoomTransaction;
use crate::state::{calls::StepJob, work_state::WorkState};

/// Ends the calls of one sender, or of all, while their keys still exist.
pub fn abandon_all(tx: &mut RoomTransaction, by: Option<Sender>) {
    let running = tx.work().calls.running.keys().copied();
    let jobs: Vec<_> = running.filter(|job| by.is_none_or(|by| by == job.by)).collect();
    for job in jobs {
        abandon(tx, job);
    }
}

pub fn abandon(tx: &mut RoomTransaction, job: StepJob) {
    let source = tx.work().calls.running[&job].source;
    end_call(tx, job, CallStatus::Failed, source, "No longer needed".into(), Vec::new());
}

pub fn start_call(tx: &mut RoomTransaction, job: StepJob, source: Source) -> EventId {
    let args = call_description(tx.work(), job);
    let result = Text::default();
    let call =
        StepCall { tool: job.step, need: job.need, args, status: CallStatus::Started, result, source, refs: vec![] };
    tx.sign_and_emit(tx.new_stamp(), job.by, job.audience(), None, Act::Tool(call))
}

pub fn end_call(
    tx: &mut RoomTransaction,
    job: StepJob,
    status: CallStatus,
    source: Source,
    result: String,
    refs: Vec<EventId>,
) {
    let start = &tx.work().calls.running[&job];
    let call = StepCall {
        tool: job.step,
        need: job.need,
        args: start.args.clone(),
        status,
        result: result.into(),
        source,
        refs,
    };
    tx.sign_and_emit(tx.new_stamp(), job.by, job.audience(), Some(start.id), Act::Tool(call));
}

/// What a call is about, in words that everyone may read.
fn call_description(work: &WorkState, job: StepJob) -> Text {
    let for_need = |doing: &str| format!("{doing}: {}", work.tasks[&work.holder_and_need(job).1].need.title).into();
    match job.step {
        Step::ReadGoal => "Reading the goal",
        Step::AskBrief => "Preparing the brief",
        Step::MakeOffers => "Working out what to offer",
        Step::CheckVault => "Checking the offers against your answers",
        Step::CompareTimes => "Comparing free times in private",
        Step::TakeTurn => return format!("Talk, round {}", work.talks.round).into(),
        Step::ProposePlans => "Weighing the offers",
        Step::AdviseOnPlans => "Reading the plans",
        Step::MakeResult => return for_need("Making"),
        Step::WriteQuery => return for_need("Writing a search query"),
        Step::SearchWeb => return for_need("Searching the web"),
        Step::DrawPicture => return for_need("Drawing"),
        Step::CompareSet => "Comparing a set in private",
        Step::DesignDevice => "Designing a device",
        Step::RouteLine => "Working out where your line goes",
    }
    .into()
}
