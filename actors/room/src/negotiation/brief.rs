//! A seat's private questions, and its person's answers.

use serde_json::Value;
use wardroom_goal::value_lists;
use wardroom_schema::{
    Refusal, SeatId, Text,
    room::{Act, AnswerBrief, BriefAnswer, BriefAnswered, Paper, Pick, Question, QuestionStatus, Source, Topic},
};

use crate::{state::work_state::WorkState, text::check_text, transaction::RoomTransaction};

/// The question on a topic, if there is anything to ask. A model may word it, but the host always writes the notice of
/// what the answer may reveal.
pub fn question(work: &WorkState, topic: Topic, worded: Option<Text>, source: Source) -> Option<Question> {
    let pick = |id: &dyn ToString, label: &Text| Pick { id: id.to_string().into(), label: label.clone() };
    let (ask, why, options) = match topic {
        Topic::Times if work.slots.is_empty() => return None,
        Topic::Times => (
            "When are you free?",
            match work.capacity {
                1 => "The room is yours alone, so its results will use these times, and watchers can read them.",
                _ => "Only the times that suit everyone who answers are shown, once two or more have answered.",
            },
            work.slots.iter().map(|slot| pick(&slot.id, &slot.label)).collect(),
        ),
        Topic::Limit => (
            "What is the most time you would give to one job, in minutes?",
            "It caps what your agent offers, so the minutes in a plan can hint at it. Zero means no jobs.",
            Vec::new(),
        ),
        Topic::Preference => (
            "Which of these would you rather take?",
            "Your agent offers it for fewer minutes, so a plan can hint at your choice.",
            work.live_tasks().map(|task| pick(&task.need.id, &task.need.title)).collect(),
        ),
        Topic::Note => (
            "Is there anything else your agent should know?",
            "Only your agent reads it. It may shape your offers.",
            Vec::new(),
        ),
        Topic::Set => return None,
    };
    Some(Question {
        id: topic.as_str().into(),
        topic,
        ask: worded.unwrap_or(ask.into()),
        why: why.into(),
        options,
        source,
    })
}

pub fn status(answer: Option<&BriefAnswer>) -> QuestionStatus {
    match answer {
        None => QuestionStatus::Open,
        Some(BriefAnswer::Skipped) => QuestionStatus::Skipped,
        Some(_) => QuestionStatus::Answered,
    }
}

/// Stores an answer, replacing any earlier one. An answer given after the offers takes effect at the next change.
pub fn answer_brief(tx: &mut RoomTransaction, seat: SeatId, reply: AnswerBrief) -> Result<BriefAnswered, Refusal> {
    tx.work().check_plan_room("briefs")?;
    tx.work().check_seated(seat, tx.now())?;
    let papers = tx.vaults.get_or_empty(seat).papers.clone();
    let question = papers.questions.iter().find(|question| question.id == reply.question_id);
    let question = question.ok_or(Refusal::NotFound { what: "question" })?;
    let answer = match (reply.value, reply.skip) {
        (None, true) => BriefAnswer::Skipped,
        (Some(value), false) => parse_value(question, &value)?,
        _ => return Err(Refusal::invalid("send either a `value` or `skip: true`")),
    };
    let answered = BriefAnswered { question_id: question.id.clone(), status: status(Some(&answer)) };
    if papers.answers.get(&question.id) != Some(&answer) {
        tx.update_papers(seat, Paper::Answer, |papers| drop(papers.answers.insert(question.id.clone(), answer)));
    }
    if tx.vaults.get_or_empty(seat).papers.answers.len() == papers.questions.len() && !tx.work().seats[&seat].ready {
        tx.emit_public(seat, Act::Ready {});
    }
    Ok(answered)
}

/// Parses `value` as an answer to `question`. A refusal says what the question takes, and never quotes the value.
fn parse_value(question: &Question, value: &Value) -> Result<BriefAnswer, Refusal> {
    let option = |value: &Value| {
        question.options.iter().find(|option| value.as_str() == Some(&option.id)).map(|option| &option.id)
    };
    let takes = |what: &str| Refusal::invalid(format!("this question takes {what}"));
    match question.topic {
        Topic::Times => {
            let slots = value.as_array().and_then(|ids| ids.iter().map(|id| option(id)?.parse().ok()).collect());
            let mut slots: Vec<_> = slots.ok_or_else(|| takes("a list of the ids of its slots"))?;
            slots.sort();
            slots.dedup();
            Ok(BriefAnswer::Times(slots))
        }
        Topic::Limit => {
            let most = BriefAnswer::MAX_LIMIT_MINUTES;
            // A data model may wrap a number as `{value, event_ref}`.
            let number = value.get("value").unwrap_or(value).as_f64();
            let minutes = number.filter(|number| number.fract() == 0.0 && (0.0..=most.into()).contains(number));
            let refusal = || takes(&format!("a whole number of minutes from 0 to {most}"));
            minutes.map(|minutes| BriefAnswer::Limit(minutes as u32)).ok_or_else(refusal)
        }
        Topic::Preference => {
            let need = option(value).and_then(|id| id.parse().ok());
            need.map(BriefAnswer::Preference).ok_or_else(|| takes("the id of one of its options"))
        }
        Topic::Note | Topic::Set => {
            let text = value.as_str().ok_or_else(|| takes("a string"))?;
            check_text("an answer", text, BriefAnswer::MAX_NOTE_CHARS)?;
            match question.topic {
                Topic::Set => value_lists::parse_values(text).map(BriefAnswer::Values),
                _ => Ok(BriefAnswer::Note(text.trim().into())),
            }
        }
    }
}
