//! What a result is made from, and publishing it.

use wardroom_schema::room::{Act, Made, Observed, ResultDocument, Source};

use super::{
    a2ui,
    by_rules::{self, ResultInputs, SignedTask},
    enrich, validation,
};
use crate::{state::calls::StepJob, transaction::RoomTransaction};

/// Calls `make` with everything that a running job's result may be made from.
pub fn with_result_inputs<T>(tx: &RoomTransaction, job: StepJob, make: impl FnOnce(&ResultInputs) -> T) -> T {
    let (seat, need) = tx.work().holder_and_need(job);
    let work = tx.work();
    let vault = tx.vaults.get_or_empty(seat);
    let people: Vec<_> = work.people().map(|(_, seat)| seat.label.clone()).collect();
    let signed = work.live_tasks().filter_map(|task| {
        let (holder, commit) = task.holder.and_then(|holder| Some((holder, holder.commit?.event)))?;
        Some(SignedTask { need: &task.need, who: &work.seats[&holder.seat].label, minutes: holder.minutes, commit })
    });
    let changes: Vec<_> = work.changes.iter().map(|change| (change.at, change.text.clone())).collect();
    // In a room for one there is nobody to compare with, and the question has said that its answer will be used.
    let own = if work.capacity == 1 { vault.times() } else { None };
    make(&ResultInputs {
        goal_context: work.goal_context(),
        now: work.calls.running[&job].at,
        need: &work.tasks[&need].need,
        maker: &work.seats[&seat].label,
        slots: &work.slots,
        common: work.overlap().map(|(slots, _)| &slots[..]).or(own),
        people: &people,
        jobs: &signed.collect::<Vec<_>>(),
        changes: &changes,
    })
}

pub fn make_result(tx: &RoomTransaction, job: StepJob) -> Made {
    with_result_inputs(tx, job, |inputs| {
        let made = by_rules::make(inputs);
        if validation::check(&made, inputs.need.kind, inputs.goal_context.zone).is_ok() {
            return made;
        }
        tracing::error!(room = %tx.public.room, "the rules made an unsound result; an empty one stands for it");
        Made::blank(inputs.need)
    })
}

pub fn publish_result(tx: &mut RoomTransaction, job: StepJob, made: Made, source: Source) -> String {
    let work = tx.work();
    let (seat, need_id) = work.holder_and_need(job);
    let task = &work.tasks[&need_id];
    let made = enrich::enrich(work, task, made);
    let own_offer = task.offers.get(&seat).map(|(_, event)| *event);
    let overlap = work.overlap().map(|(_, event)| *event);
    let commits = work.live_tasks().filter_map(|task| Some(task.holder?.commit?.event));
    let changes = work.changes.iter().map(|change| change.event);
    let sources = [work.charter_ask.event, task.event].into_iter().chain(own_offer).chain(overlap);
    let sources = sources.chain(changes).chain(commits).collect();
    let title = task.need.title.clone();
    let components = a2ui::result_components(&made);
    let result = format!("Made: {title}");
    let document = ResultDocument { result: 1, need_id, title, source, sources, components, made };
    let content = serde_json::to_string(&document).expect("a result is plain data").into();
    let commit = task.holder.and_then(|holder| holder.commit).map(|commit| commit.event);
    tx.emit_reply(job.by, commit, Act::Observe { source: Observed::Document, content, via: None });
    result
}
