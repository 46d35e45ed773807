//! The rule-based output of each step, used when no model takes the step.

use std::collections::BTreeMap;

use wardroom_schema::{
    NeedId, SeatId, Text,
    room::{Intent, Made, Need, NeedKind, NeedStatus, Plan, SayRoute, Source, Step, TalkStage, Terms, Topic},
};

use super::{
    brief,
    by_rules::{self, Materials},
    calls::Job,
    clerk::Clerk,
    goal,
    output::{Output, Spoken, prefers},
    planner, plans, search, soundness,
};

pub fn by_rules(clerk: &Clerk, job: Job) -> Output {
    let table = clerk.table();
    match job.step {
        Step::ReadGoal => Output::Needs { needs: goal::needs(&table.setting()), slots: goal::slots(&table.setting()) },
        Step::AskBrief => {
            let topics = [Topic::Times, Topic::Limit, Topic::Preference].into_iter();
            Output::Brief(topics.filter_map(|topic| brief::question(table, topic, None, Source::Rules)).collect())
        }
        Step::MakeOffers => {
            let estimate =
                |&need: &NeedId| (need, estimate(table.tasks[&need].need.kind, prefers(clerk, job.seat(), need)));
            Output::Offers(table.on_offer().iter().map(estimate).collect())
        }
        Step::TakeTurn => turn(clerk, job.seat()),
        Step::ProposePlans => Output::Notes(planner::notes(&plans::draw(table).0, |seat| table.label(seat))),
        Step::AdviseOnPlans => {
            let plans = table.undecided().into_iter().flat_map(|proposal| &proposal.plans);
            Output::Advice(plans.map(|plan| (plan.id, advice(clerk, job.seat(), plan))).collect())
        }
        Step::MakeResult => Output::Made(make(clerk, job)),
        Step::RouteLine => Output::Route(SayRoute::Private),
        Step::WriteQuery => Output::Query(search::by_rules(table, table.maker(job).1)),
        Step::SearchWeb => Output::Found(Err("the search service did not answer in time".into())),
        Step::DrawPicture => Output::Drawn(Err("the image model did not answer in time".into())),
        Step::DesignDevice => Output::Design(Err("no model could read the sentence; fill in the form instead".into())),
        Step::CheckVault | Step::CompareTimes | Step::CompareSet => unreachable!("such a call is never due"),
    }
}

/// The minutes that a need is expected to take. People are quicker at what they chose.
pub fn estimate(kind: NeedKind, preferred: bool) -> u32 {
    let usual = match kind {
        NeedKind::Place => 45,
        NeedKind::Budget | NeedKind::Draft | NeedKind::List => 30,
        NeedKind::Schedule => 15,
    };
    if preferred { usual * 2 / 3 } else { usual }
}

/// An agent's turn in a talk. It says its whisper and acts on it. With no whisper it warns of an unfinished brief, or
/// passes.
fn turn(clerk: &Clerk, seat: SeatId) -> Output {
    let (table, vault) = (clerk.table(), clerk.vaults.of(seat));
    let to_all = |intent, text| Some(Spoken { to: None, re: None, intent, text });
    let Some(whisper) = &vault.papers.whisper else {
        let guessing =
            !table.seats[&seat].ready && (table.talks.stage, table.talks.round) == (Some(TalkStage::Start), 1);
        let caveat = "My person has not finished the brief, so my offers are partly guesses.";
        return Output::Turn {
            line: if guessing { to_all(Intent::Caveat, caveat.into()) } else { None },
            revised: BTreeMap::new(),
        };
    };
    let open: Vec<Need> = table.with_status(NeedStatus::Open).map(|task| task.need.clone()).collect();
    let stance = goal::stance(whisper, &open);
    let revised = revisions(clerk, seat, stance.takes, stance.drops);
    Output::Turn { line: to_all(stance.intent, whisper.clone()), revised }
}

/// An agent's new terms on the needs that its person asked for, and none on those that it gives up.
pub fn revisions(
    clerk: &Clerk,
    seat: SeatId,
    takes: Vec<NeedId>,
    drops: Vec<NeedId>,
) -> BTreeMap<NeedId, Option<Terms>> {
    let table = clerk.table();
    // Asking for a need overrides a limit of zero, which only said that the person had no time for any.
    let limit = clerk.vaults.of(seat).limit().filter(|limit| *limit > 0).unwrap_or(u32::MAX);
    let keen = |need| Terms { minutes: estimate(table.tasks[&need].need.kind, true).min(limit), preferred: true };
    let taken = takes.into_iter().map(|need| (need, Some(keen(need))));
    taken.chain(drops.into_iter().map(|need| (need, None))).collect()
}

fn advice(clerk: &Clerk, seat: SeatId, plan: &Plan) -> Text {
    let table = clerk.table();
    let own: Vec<_> = plan.assignments.iter().filter(|share| share.seat == seat).collect();
    let tasks: Vec<_> =
        own.iter().map(|share| format!("{} ({} min)", table.tasks[&share.need].need.title, share.minutes)).collect();
    let wanted = plan.assignments.iter().find(|share| prefers(clerk, seat, share.need));
    let wish = match wanted {
        Some(share) if share.seat == seat => " You get the one you wanted.".into(),
        Some(share) => format!(" The one you wanted goes to {}.", table.label(share.seat)),
        None => String::new(),
    };
    match &tasks[..] {
        [] => format!("Nothing for you to do.{wish}"),
        _ => format!("You would take: {}.{wish}", tasks.join("; ")),
    }
    .into()
}

/// Calls `using` with everything that a running job's result may be made from.
pub fn with_materials<T>(clerk: &Clerk, job: Job, using: impl FnOnce(&Materials) -> T) -> T {
    let (seat, need) = clerk.table().maker(job);
    let (table, vault) = (clerk.table(), clerk.vaults.of(seat));
    let people: Vec<_> = table.people().map(|(_, seat)| seat.label.clone()).collect();
    let signed = table.live().filter_map(|task| {
        let (holder, commit) = task.holder.and_then(|holder| Some((holder, holder.commit?.event)))?;
        Some(by_rules::Job { need: &task.need, who: &table.seats[&holder.seat].label, minutes: holder.minutes, commit })
    });
    let changes: Vec<_> = table.changes.iter().map(|change| (change.at, change.text.clone())).collect();
    // In a room for one there is nobody to compare with, and the question has said that its answer will be used.
    let own = if table.capacity == 1 { vault.times() } else { None };
    using(&Materials {
        setting: table.setting(),
        now: table.calls.running[&job].at,
        need: &table.tasks[&need].need,
        maker: &table.seats[&seat].label,
        slots: &table.slots,
        common: table.overlap().map(|(slots, _)| &slots[..]).or(own),
        people: &people,
        jobs: &signed.collect::<Vec<_>>(),
        changes: &changes,
    })
}

fn make(clerk: &Clerk, job: Job) -> Made {
    with_materials(clerk, job, |materials| {
        let made = by_rules::make(materials);
        if soundness::check(&made, materials.need.kind, materials.setting.zone).is_ok() {
            return made;
        }
        tracing::error!(room = %clerk.scene.room, "the rules made an unsound result; an empty one stands for it");
        Made::blank(materials.need)
    })
}
