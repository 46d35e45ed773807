//! The rule-based output of each step, used when no model takes the step.

use std::collections::BTreeMap;

use wardroom_schema::{
    NeedId, SeatId, Text,
    room::{Intent, Made, Need, NeedKind, NeedStatus, Plan, SayRoute, Source, Step, TalkStage, Terms, Topic},
};

use super::{
    brief,
    by_rules::{self, ResultInputs},
    calls::StepJob,
    clerk::RoomTransaction,
    goal,
    output::{SpokenLine, StepOutput, prefers},
    planner, plans, search, soundness,
};

pub fn output_by_rules(tx: &RoomTransaction, job: StepJob) -> StepOutput {
    let work = tx.work();
    match job.step {
        Step::ReadGoal => {
            StepOutput::Needs { needs: goal::needs(&work.setting()), slots: goal::slots(&work.setting()) }
        }
        Step::AskBrief => {
            let topics = [Topic::Times, Topic::Limit, Topic::Preference].into_iter();
            StepOutput::Brief(topics.filter_map(|topic| brief::question(work, topic, None, Source::Rules)).collect())
        }
        Step::MakeOffers => {
            let estimate =
                |&need: &NeedId| (need, estimate_minutes(work.tasks[&need].need.kind, prefers(tx, job.seat(), need)));
            StepOutput::Offers(work.needs_on_offer().iter().map(estimate).collect())
        }
        Step::TakeTurn => talk_turn(tx, job.seat()),
        Step::ProposePlans => {
            StepOutput::Notes(planner::notes(&plans::candidate_plans(work).0, |seat| work.label(seat)))
        }
        Step::AdviseOnPlans => {
            let plans = work.undecided_proposal().into_iter().flat_map(|proposal| &proposal.plans);
            StepOutput::Advice(plans.map(|plan| (plan.id, advice(tx, job.seat(), plan))).collect())
        }
        Step::MakeResult => StepOutput::Made(make_result(tx, job)),
        Step::RouteLine => StepOutput::Route(SayRoute::Private),
        Step::WriteQuery => StepOutput::Query(search::query_by_rules(work, work.holder_and_need(job).1)),
        Step::SearchWeb => StepOutput::Found(Err("the search service did not answer in time".into())),
        Step::DrawPicture => StepOutput::Drawn(Err("the image model did not answer in time".into())),
        Step::DesignDevice => {
            StepOutput::Design(Err("no model could read the sentence; fill in the form instead".into()))
        }
        Step::CheckVault | Step::CompareTimes | Step::CompareSet => unreachable!("such a call is never due"),
    }
}

/// The minutes that a need is expected to take. People are quicker at what they chose.
pub fn estimate_minutes(kind: NeedKind, preferred: bool) -> u32 {
    let usual = match kind {
        NeedKind::Place => 45,
        NeedKind::Budget | NeedKind::Draft | NeedKind::List => 30,
        NeedKind::Schedule => 15,
    };
    if preferred { usual * 2 / 3 } else { usual }
}

/// An agent's turn in a talk. It says its whisper and acts on it. With no whisper it warns of an unfinished brief, or
/// passes.
fn talk_turn(tx: &RoomTransaction, seat: SeatId) -> StepOutput {
    let (work, vault) = (tx.work(), tx.vaults.get_or_empty(seat));
    let to_all = |intent, text| Some(SpokenLine { to: None, re: None, intent, text });
    let Some(whisper) = &vault.papers.whisper else {
        let guessing = !work.seats[&seat].ready && (work.talks.stage, work.talks.round) == (Some(TalkStage::Start), 1);
        let caveat = "My person has not finished the brief, so my offers are partly guesses.";
        return StepOutput::Turn {
            line: if guessing { to_all(Intent::Caveat, caveat.into()) } else { None },
            revised: BTreeMap::new(),
        };
    };
    let open: Vec<Need> = work.with_status(NeedStatus::Open).map(|task| task.need.clone()).collect();
    let stance = goal::stance(whisper, &open);
    let revised = revised_terms(tx, seat, stance.takes, stance.drops);
    StepOutput::Turn { line: to_all(stance.intent, whisper.clone()), revised }
}

/// An agent's new terms on the needs that its person asked for, and none on those that it gives up.
pub fn revised_terms(
    tx: &RoomTransaction,
    seat: SeatId,
    takes: Vec<NeedId>,
    drops: Vec<NeedId>,
) -> BTreeMap<NeedId, Option<Terms>> {
    let work = tx.work();
    // Asking for a need overrides a limit of zero, which only said that the person had no time for any.
    let limit = tx.vaults.get_or_empty(seat).limit().filter(|limit| *limit > 0).unwrap_or(u32::MAX);
    let keen =
        |need| Terms { minutes: estimate_minutes(work.tasks[&need].need.kind, true).min(limit), preferred: true };
    let taken = takes.into_iter().map(|need| (need, Some(keen(need))));
    taken.chain(drops.into_iter().map(|need| (need, None))).collect()
}

fn advice(tx: &RoomTransaction, seat: SeatId, plan: &Plan) -> Text {
    let work = tx.work();
    let own: Vec<_> = plan.assignments.iter().filter(|share| share.seat == seat).collect();
    let tasks: Vec<_> =
        own.iter().map(|share| format!("{} ({} min)", work.tasks[&share.need].need.title, share.minutes)).collect();
    let wanted = plan.assignments.iter().find(|share| prefers(tx, seat, share.need));
    let wish = match wanted {
        Some(share) if share.seat == seat => " You get the one you wanted.".into(),
        Some(share) => format!(" The one you wanted goes to {}.", work.label(share.seat)),
        None => String::new(),
    };
    match &tasks[..] {
        [] => format!("Nothing for you to do.{wish}"),
        _ => format!("You would take: {}.{wish}", tasks.join("; ")),
    }
    .into()
}

/// Calls `using` with everything that a running job's result may be made from.
pub fn with_materials<T>(tx: &RoomTransaction, job: StepJob, using: impl FnOnce(&ResultInputs) -> T) -> T {
    let (seat, need) = tx.work().holder_and_need(job);
    let (work, vault) = (tx.work(), tx.vaults.get_or_empty(seat));
    let people: Vec<_> = work.people().map(|(_, seat)| seat.label.clone()).collect();
    let signed = work.live_tasks().filter_map(|task| {
        let (holder, commit) = task.holder.and_then(|holder| Some((holder, holder.commit?.event)))?;
        Some(by_rules::SignedTask {
            need: &task.need,
            who: &work.seats[&holder.seat].label,
            minutes: holder.minutes,
            commit,
        })
    });
    let changes: Vec<_> = work.changes.iter().map(|change| (change.at, change.text.clone())).collect();
    // In a room for one there is nobody to compare with, and the question has said that its answer will be used.
    let own = if work.capacity == 1 { vault.times() } else { None };
    using(&ResultInputs {
        setting: work.setting(),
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

fn make_result(tx: &RoomTransaction, job: StepJob) -> Made {
    with_materials(tx, job, |materials| {
        let made = by_rules::make(materials);
        if soundness::check(&made, materials.need.kind, materials.setting.zone).is_ok() {
            return made;
        }
        tracing::error!(room = %tx.public.room, "the rules made an unsound result; an empty one stands for it");
        Made::blank(materials.need)
    })
}
