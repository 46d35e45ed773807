//! Which steps are due, and whether rules or a model take each.

use wardroom_goal::picture_requests;
use wardroom_schema::{
    SeatId,
    room::{NeedStatus, RoomPhase, SeatRole, Source, Step},
};

use super::{model, rule_output::finish_by_rules};
use crate::{
    results::search,
    state::{
        calls::{RoomCalls, StepJob},
        devices::pending_resource_offers,
        work_state::{SearchProgress, Task, WorkStage},
    },
    transaction::{
        RoomTransaction,
        calls::{abandon, start_call},
    },
};

fn due_jobs(tx: &RoomTransaction) -> Vec<StepJob> {
    let work = tx.work();
    if work.tasks.is_empty() {
        return vec![StepJob::of_host(Step::ReadGoal)];
    }
    let hosted = |seat: &&SeatId| !work.is_outside(**seat);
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
        WorkStage::Plan if pending_resource_offers(work).is_empty() => jobs.push(StepJob::of_host(Step::ProposePlans)),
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
        _ if settings.image.is_some() && task.picture.is_none() && picture_requests::is_wanted(&task.need) => {
            Step::DrawPicture
        }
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
        start_call(tx, job, Source::Rules);
        finish_by_rules(tx, job);
    }
    true
}

/// Ends a call whose output the room no longer needs.
pub fn drop_outdated(tx: &mut RoomTransaction) -> bool {
    let work = tx.work();
    if work.calls.running.is_empty() {
        return false;
    }
    let due = due_jobs(tx);
    let outdated = work.calls.running.keys().copied().find(|job| job.step != Step::RouteLine && !due.contains(job));
    let Some(job) = outdated else { return false };
    abandon(tx, job);
    true
}
