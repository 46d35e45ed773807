//! The steps that rules or a model can take: which are due, and the tool call around each.

use wardroom_schema::{
    EventId, Text,
    room::{Act, Audience, CallStatus, NeedStatus, RoomPhase, SeatRole, Sender, Source, Step, StepCall},
};

use super::{
    agent,
    calls::{Calls, Job},
    clerk::Clerk,
    devices, model,
    output::{self, Output},
    pictures,
    search::{self, Research},
    table::{Stage, Table, Task},
};

fn due(clerk: &Clerk) -> Vec<Job> {
    let table = clerk.table();
    if table.tasks.is_empty() {
        return vec![Job::of_host(Step::ReadGoal)];
    }
    let hosted = |seat: &&wardroom_schema::SeatId| !table.is_outside(**seat);
    let minting = table.people().filter(|(seat, _)| table.devices.minting_for(*seat).is_some());
    let mut jobs: Vec<_> = minting.map(|(seat, _)| Job::of_seat(Step::DesignDevice, seat)).collect();
    if !matches!(table.stage, Stage::Gather | Stage::Begun { .. }) {
        jobs.extend(table.people().filter(|(_, seat)| !seat.briefed).map(|(id, _)| Job::of_seat(Step::AskBrief, id)));
    }
    match &table.stage {
        Stage::Offer { waiting, .. } => {
            jobs.extend(waiting.iter().filter(hosted).map(|seat| Job::of_seat(Step::MakeOffers, *seat)))
        }
        Stage::Talk { waiting } => {
            jobs.extend(waiting.iter().find(hosted).map(|seat| Job::of_seat(Step::TakeTurn, *seat)))
        }
        Stage::Plan if devices::wanted(table).is_empty() => jobs.push(Job::of_host(Step::ProposePlans)),
        _ => {}
    }
    if let Some(proposal) = table.undecided() {
        let unadvised = proposal.deciders.difference(&proposal.advised).filter(hosted);
        jobs.extend(unadvised.map(|seat| Job::of_seat(Step::AdviseOnPlans, *seat)));
    }
    // A result mentions the other tasks, so it waits until they are all signed for.
    if table.phase() == RoomPhase::Make {
        jobs.extend(table.with_status(NeedStatus::Committed).filter_map(|task| {
            Some(Job {
                step: towards_result(clerk, task),
                by: table.signer(task.holder?.seat),
                need: Some(task.need.id),
            })
        }));
    }
    jobs
}

/// The next step towards a task's result. A task held by a booked resource needs no search.
fn towards_result(clerk: &Clerk, task: &Task) -> Step {
    let settings = &clerk.policy.rooms;
    let is_booked = task.holder.is_some_and(|holder| clerk.table().seats[&holder.seat].role == SeatRole::Device);
    let searches = settings.search.is_some() && search::suits(task) && !is_booked;
    match task.research {
        Research::Unasked if searches => Step::WriteQuery,
        Research::Asked { .. } if searches => Step::SearchWeb,
        _ if settings.image.is_some() && task.picture.is_none() && pictures::is_wanted(&task.need) => Step::DrawPicture,
        _ => Step::MakeResult,
    }
}

/// Starts one job that is due, or finishes by rules one that has run too long.
pub fn run_due(clerk: &mut Clerk) -> bool {
    let Calls { running, deadlines, .. } = &clerk.table().calls;
    let overdue = deadlines.iter().find(|(_, deadline)| clerk.now() >= **deadline).map(|(job, _)| *job);
    if let Some(overdue) = overdue {
        finish_by_rules(clerk, overdue);
        return true;
    }
    let Some(job) = due(clerk).into_iter().find(|job| !running.contains_key(job)) else { return false };
    if job.step.is_errand() || model::suits(clerk, job) {
        model::start(clerk, job);
    } else {
        start(clerk, job, Source::Rules);
        finish_by_rules(clerk, job);
    }
    true
}

pub fn finish_by_rules(clerk: &mut Clerk, job: Job) {
    finish(clerk, job, agent::by_rules(clerk, job), Source::Rules);
}

/// Ends a call whose output the room no longer needs.
pub fn drop_outdated(clerk: &mut Clerk) -> bool {
    let table = clerk.table();
    if table.calls.running.is_empty() {
        return false;
    }
    let due = due(clerk);
    let outdated = table.calls.running.keys().copied().find(|job| job.step != Step::RouteLine && !due.contains(job));
    outdated.map(|job| abandon(clerk, job)).is_some()
}

/// Ends the calls of one sender, or of all, while their keys still exist.
pub fn abandon_all(clerk: &mut Clerk, by: Option<Sender>) {
    let running = clerk.table().calls.running.keys().copied();
    let jobs: Vec<_> = running.filter(|job| by.is_none_or(|by| by == job.by)).collect();
    for job in jobs {
        abandon(clerk, job);
    }
}

fn abandon(clerk: &mut Clerk, job: Job) {
    let source = clerk.table().calls.running[&job].source;
    close(clerk, job, CallStatus::Failed, source, "No longer needed".into(), Vec::new());
}

pub fn start(clerk: &mut Clerk, job: Job, source: Source) -> EventId {
    let args = args(clerk.table(), job);
    let result = Text::default();
    let call =
        StepCall { tool: job.step, need: job.need, args, status: CallStatus::Started, result, source, refs: vec![] };
    clerk.sign(clerk.stamp(), job.by, job.audience(), None, Act::Tool(call))
}

/// Publishes the output of a running job.
pub fn finish(clerk: &mut Clerk, job: Job, output: Output, source: Source) {
    let before = clerk.emitted().len();
    let failed = matches!(output, Output::Found(Err(_)) | Output::Drawn(Err(_)) | Output::Design(Err(_)));
    let result = output::publish(clerk, job, output, source);
    let produced = clerk.emitted()[before..].iter().map(|logged| &logged.event.statement);
    let refs =
        produced.filter(|statement| statement.audience == Audience::Room).map(|statement| statement.id).collect();
    close(clerk, job, if failed { CallStatus::Failed } else { CallStatus::Done }, source, result, refs);
}

pub fn close(clerk: &mut Clerk, job: Job, status: CallStatus, source: Source, result: String, refs: Vec<EventId>) {
    let start = &clerk.table().calls.running[&job];
    let call = StepCall {
        tool: job.step,
        need: job.need,
        args: start.args.clone(),
        status,
        result: result.into(),
        source,
        refs,
    };
    clerk.sign(clerk.stamp(), job.by, job.audience(), Some(start.id), Act::Tool(call));
}

/// What a call is about, in words that everyone may read.
fn args(table: &Table, job: Job) -> Text {
    let for_need = |doing: &str| format!("{doing}: {}", table.tasks[&table.maker(job).1].need.title).into();
    match job.step {
        Step::ReadGoal => "Reading the goal",
        Step::AskBrief => "Preparing the brief",
        Step::MakeOffers => "Working out what to offer",
        Step::CheckVault => "Checking the offers against your answers",
        Step::CompareTimes => "Comparing free times in private",
        Step::TakeTurn => return format!("Talk, round {}", table.talks.round).into(),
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
