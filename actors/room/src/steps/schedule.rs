//! The steps that rules or a model can take: which are due, and the tool call around each.

use wardroom_schema::{
    EventId, Text,
    room::{Act, Audience, CallStatus, NeedStatus, RoomPhase, SeatRole, Sender, Source, Step, StepCall},
};

use super::{
    agent,
    calls::{RoomCalls, StepJob},
    clerk::RoomTransaction,
    devices, model,
    output::{self, StepOutput},
    pictures,
    search::{self, SearchProgress},
    table::{Task, WorkStage, WorkState},
};

fn due_jobs(tx: &RoomTransaction) -> Vec<StepJob> {
    let work = tx.work();
    if work.tasks.is_empty() {
        return vec![StepJob::of_host(Step::ReadGoal)];
    }
    let hosted = |seat: &&wardroom_schema::SeatId| !work.is_outside(**seat);
    let minting = work.people().filter(|(seat, _)| work.devices.minting_for(*seat).is_some());
    let mut jobs: Vec<_> = minting.map(|(seat, _)| StepJob::of_seat(Step::DesignDevice, seat)).collect();
    if !matches!(work.stage, WorkStage::Gather | WorkStage::Begun { .. }) {
        jobs.extend(
            work.people().filter(|(_, seat)| !seat.briefed).map(|(id, _)| StepJob::of_seat(Step::AskBrief, id)),
        );
    }
    match &work.stage {
        WorkStage::Offer { waiting, .. } => {
            jobs.extend(waiting.iter().filter(hosted).map(|seat| StepJob::of_seat(Step::MakeOffers, *seat)))
        }
        WorkStage::Talk { waiting } => {
            jobs.extend(waiting.iter().find(hosted).map(|seat| StepJob::of_seat(Step::TakeTurn, *seat)))
        }
        WorkStage::Plan if devices::pending_resource_offers(work).is_empty() => {
            jobs.push(StepJob::of_host(Step::ProposePlans))
        }
        _ => {}
    }
    if let Some(proposal) = work.undecided_proposal() {
        let unadvised = proposal.deciders.difference(&proposal.advised).filter(hosted);
        jobs.extend(unadvised.map(|seat| StepJob::of_seat(Step::AdviseOnPlans, *seat)));
    }
    // A result mentions the other tasks, so it waits until they are all signed for.
    if work.phase() == RoomPhase::Make {
        jobs.extend(work.with_status(NeedStatus::Committed).filter_map(|task| {
            Some(StepJob {
                step: next_result_step(tx, task),
                by: work.sender_for(task.holder?.seat),
                need: Some(task.need.id),
            })
        }));
    }
    jobs
}

/// The next step towards a task's result. A task held by a booked resource needs no search.
fn next_result_step(tx: &RoomTransaction, task: &Task) -> Step {
    let settings = &tx.policy.rooms;
    let is_booked = task.holder.is_some_and(|holder| tx.work().seats[&holder.seat].role == SeatRole::Device);
    let searches = settings.search.is_some() && search::is_searchable(task) && !is_booked;
    match task.search {
        SearchProgress::NotStarted if searches => Step::WriteQuery,
        SearchProgress::Running { .. } if searches => Step::SearchWeb,
        _ if settings.image.is_some() && task.picture.is_none() && pictures::is_wanted(&task.need) => Step::DrawPicture,
        _ => Step::MakeResult,
    }
}

/// Starts one job that is due, or finishes by rules one that has run too long.
pub fn run_due(tx: &mut RoomTransaction) -> bool {
    let RoomCalls { running, deadlines, .. } = &tx.work().calls;
    let overdue = deadlines.iter().find(|(_, deadline)| tx.now() >= **deadline).map(|(job, _)| *job);
    if let Some(overdue) = overdue {
        finish_by_rules(tx, overdue);
        return true;
    }
    let Some(job) = due_jobs(tx).into_iter().find(|job| !running.contains_key(job)) else { return false };
    if job.step.is_service_request() || model::should_use_model(tx, job) {
        model::start(tx, job);
    } else {
        start(tx, job, Source::Rules);
        finish_by_rules(tx, job);
    }
    true
}

pub fn finish_by_rules(tx: &mut RoomTransaction, job: StepJob) {
    finish(tx, job, agent::output_by_rules(tx, job), Source::Rules);
}

/// Ends a call whose output the room no longer needs.
pub fn drop_outdated(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    if work.calls.running.is_empty() {
        return false;
    }
    let due = due_jobs(tx);
    let outdated = work.calls.running.keys().copied().find(|job| job.step != Step::RouteLine && !due.contains(job));
    outdated.map(|job| abandon(tx, job)).is_some()
}

/// Ends the calls of one sender, or of all, while their keys still exist.
pub fn abandon_all(tx: &mut RoomTransaction, by: Option<Sender>) {
    let running = tx.work().calls.running.keys().copied();
    let jobs: Vec<_> = running.filter(|job| by.is_none_or(|by| by == job.by)).collect();
    for job in jobs {
        abandon(tx, job);
    }
}

fn abandon(tx: &mut RoomTransaction, job: StepJob) {
    let source = tx.work().calls.running[&job].source;
    end_call(tx, job, CallStatus::Failed, source, "No longer needed".into(), Vec::new());
}

pub fn start(tx: &mut RoomTransaction, job: StepJob, source: Source) -> EventId {
    let args = call_description(tx.work(), job);
    let result = Text::default();
    let call =
        StepCall { tool: job.step, need: job.need, args, status: CallStatus::Started, result, source, refs: vec![] };
    tx.sign_and_emit(tx.new_stamp(), job.by, job.audience(), None, Act::Tool(call))
}

/// Publishes the output of a running job.
pub fn finish(tx: &mut RoomTransaction, job: StepJob, output: StepOutput, source: Source) {
    let before = tx.emitted().len();
    let failed = matches!(output, StepOutput::Found(Err(_)) | StepOutput::Drawn(Err(_)) | StepOutput::Design(Err(_)));
    let result = output::publish(tx, job, output, source);
    let produced = tx.emitted()[before..].iter().map(|logged| &logged.event.statement);
    let refs =
        produced.filter(|statement| statement.audience == Audience::Room).map(|statement| statement.id).collect();
    end_call(tx, job, if failed { CallStatus::Failed } else { CallStatus::Done }, source, result, refs);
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
