//! The rule-based output of each step, used when no model takes the step.

use std::collections::BTreeMap;

use wardroom_schema::{
    NeedId, SeatId, Text,
    room::{Intent, Need, NeedStatus, Plan, SayRoute, Source, Step, TalkStage, Topic},
};

use super::output::{StepOutput, finish};
use crate::{
    negotiation::{
        brief,
        offers::{estimate_minutes, prefers, revised_terms},
        planner, plans,
        talk::SpokenLine,
    },
    results::{making::make_result, search},
    state::calls::StepJob,
    transaction::RoomTransaction,
};

pub fn output_by_rules(tx: &RoomTransaction, job: StepJob) -> StepOutput {
    let work = tx.work();
    match job.step {
        Step::ReadGoal => StepOutput::Needs {
            needs: wardroom_goal::needs(&work.goal_context()),
            slots: wardroom_goal::slots(&work.goal_context()),
        },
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

/// An agent's turn in a talk. It says its whisper and acts on it. With no whisper it warns of an unfinished brief, or
/// passes.
fn talk_turn(tx: &RoomTransaction, seat: SeatId) -> StepOutput {
    let work = tx.work();
    let vault = tx.vaults.get_or_empty(seat);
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
    let stance = wardroom_goal::stance(whisper, &open);
    let revised = revised_terms(tx, seat, stance.takes, stance.drops);
    StepOutput::Turn { line: to_all(stance.intent, whisper.clone()), revised }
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

pub fn finish_by_rules(tx: &mut RoomTransaction, job: StepJob) {
    finish(tx, job, output_by_rules(tx, job), Source::Rules);
}
