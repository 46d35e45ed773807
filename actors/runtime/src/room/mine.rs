//! Builds `mine`, the part of a room's state that only one seat sees.

use wardroom_schema::room::{BriefView, InputView, Mine, NeedStatus, RoomAsk, TaskView};

use super::{
    Sight, a2ui, brief,
    decide::id_of,
    table::{Matter, Stage, Table},
};

pub fn mine(Sight { viewer, scene, vault }: &Sight) -> Mine {
    let table = &scene.table;
    let Some(seat) = viewer.seat().filter(|seat| table.is_person(*seat)) else { return Mine::default() };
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
    let asks = table.asks(seat).into_iter().map(|(matter, ask)| RoomAsk {
        kind: matter.kind(),
        id: id_of(matter, scene.room),
        revision: ask.revision,
        summary: summary(table, matter),
        event: table.is_outside(seat).then_some(ask.event),
        terms: table.is_outside(seat).then_some(ask.terms),
    });
    let plans = table.proposal.iter().flat_map(|proposal| &proposal.plans);
    let tasks = table.held_by(seat).map(|task| TaskView {
        task_id: task.need.id,
        title: task.need.title.clone(),
        status: task.status,
        result: task.result,
        can_mark_done: task.status == NeedStatus::Ready && table.ended.is_none(),
    });
    let inputs =
        vault.papers.inputs.iter().map(|input| InputView { kind: input.kind, text: input.text.clone(), ms: input.ms });
    let sets = table.sets.iter().filter(|set| table.seats[&seat].gave.contains(&set.id)).filter_map(|set| {
        let is_private = |value: &&_| !set.values.iter().flatten().any(|shared| shared == *value);
        Some((set.id.clone(), vault.values(&set.id)?.iter().filter(is_private).count()))
    });
    Mine {
        brief: questions.collect(),
        brief_closes: if let Stage::Brief { closes } = table.stage {
            Some(closes.min(table.charter.closes))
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

fn summary(table: &Table, matter: Matter) -> String {
    let title = |need| &table.tasks[&need].need.title;
    match matter {
        Matter::Charter => format!("Sign the charter: {}", table.charter.goal),
        Matter::Plan(id) => {
            let plans = table.proposal.iter().flat_map(|proposal| &proposal.plans);
            let shares = plans.filter(|plan| plan.id == id).flat_map(|plan| &plan.assignments);
            let shares: Vec<_> =
                shares.map(|share| format!("{}: {}", table.label(share.seat), title(share.need))).collect();
            format!("Vote for this plan. {}", shares.join("; "))
        }
        Matter::Tension(_) => "The vote was split. Vote again: the plan with the most votes wins.".into(),
        Matter::Commitment(need) => {
            let minutes = table.tasks[&need].holder.map_or(0, |holder| holder.minutes);
            format!("Sign for: {} (about {minutes} min)", title(need))
        }
    }
}
