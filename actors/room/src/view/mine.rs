//! Builds `mine`, the part of a room's state that only one seat sees.

use wardroom_schema::room::{BriefView, InputView, Mine, NeedStatus, RoomAsk, TaskView};

use super::viewer_state::ViewerState;
use crate::{
    negotiation::brief,
    results::a2ui,
    state::{
        asks::{AskSubject, ask_id},
        work_state::{WorkStage, WorkState},
    },
};

pub fn mine(ViewerState { viewer, public, vault }: &ViewerState) -> Mine {
    let work = &public.work;
    let Some(seat) = viewer.seat().filter(|seat| work.is_person(*seat)) else { return Mine::default() };
    let vault = vault.clone().unwrap_or_default();
    let questions = vault.papers.questions.iter().map(|question| {
        let answer = vault.papers.answers.get(&question.id);
        BriefView {
            id: question.id.clone(),
            ask: question.ask.clone(),
            why: question.why.clone(),
            component: question.topic.component(),
            messages: a2ui::question_messages(question, answer),
            status: brief::status(answer),
            source: question.source,
        }
    });
    let asks = work.open_asks(seat).into_iter().map(|(subject, ask)| RoomAsk {
        kind: subject.kind(),
        id: ask_id(subject, public.room),
        revision: ask.revision,
        summary: ask_summary(work, subject),
        event: work.is_outside(seat).then_some(ask.event),
        terms: work.is_outside(seat).then_some(ask.terms),
    });
    let plans = work.proposal.iter().flat_map(|proposal| &proposal.plans);
    let tasks = work.held_by(seat).map(|task| TaskView {
        task_id: task.need.id,
        title: task.need.title.clone(),
        status: task.status,
        result: task.result,
        can_mark_done: task.status == NeedStatus::Ready && work.ended.is_none(),
    });
    let inputs =
        vault.papers.inputs.iter().map(|input| InputView { kind: input.kind, text: input.text.clone(), ms: input.ms });
    let sets = work.sets.iter().filter(|set| work.seats[&seat].answered_sets.contains(&set.id)).filter_map(|set| {
        let is_private = |value: &&_| !set.values.iter().flatten().any(|shared| shared == *value);
        Some((set.id.clone(), vault.values(&set.id)?.iter().filter(is_private).count()))
    });
    Mine {
        brief: questions.collect(),
        brief_closes: if let WorkStage::Brief { closes } = work.stage {
            Some(closes.min(work.charter.deadline()))
        } else {
            None
        },
        asks: asks.collect(),
        feed: vault.lines.iter().cloned().collect(),
        for_you: plans.filter_map(|plan| Some((plan.id, vault.papers.for_you.get(&plan.id)?.clone()))).collect(),
        tasks: tasks.collect(),
        inputs: inputs.collect(),
        sets: sets.collect(),
    }
}

fn ask_summary(work: &WorkState, subject: AskSubject) -> String {
    let title = |need| &work.tasks[&need].need.title;
    match subject {
        AskSubject::Charter => format!("Sign the charter: {}", work.charter.goal),
        AskSubject::Plan(id) => {
            let plans = work.proposal.iter().flat_map(|proposal| &proposal.plans);
            let shares = plans.filter(|plan| plan.id == id).flat_map(|plan| &plan.assignments);
            let shares: Vec<_> =
                shares.map(|share| format!("{}: {}", work.label(share.seat), title(share.need))).collect();
            format!("Vote for this plan. {}", shares.join("; "))
        }
        AskSubject::Tension(_) => "The vote was split. Vote again: the plan with the most votes wins.".into(),
        AskSubject::Commitment(need) => {
            let minutes = work.tasks[&need].holder.map_or(0, |holder| holder.minutes);
            format!("Sign for: {} (about {minutes} min)", title(need))
        }
    }
}
