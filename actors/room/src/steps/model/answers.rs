//! Parses a model's answer into a step's output. An error goes back to the model and into a root's record, so it names
//! a field and never quotes a value.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use jiff::{civil::DateTime, tz::TimeZone};
use regex::Regex;
use serde::{Deserialize, de::DeserializeOwned};
use wardroom_goal::{text::pattern, times::slot_label};
use wardroom_schema::{
    EventId, NeedId, SeatId, SlotId, Text, Timestamp, lossy_json,
    room::{Intent, Need, NeedKind, NeedStatus, PlanNote, SayRoute, Slot, Source, Step, Topic},
};

use super::{device, results};
use crate::{
    negotiation::{brief, offers, plans, talk::SpokenLine},
    results::{making, search::MAX_QUERY_CHARS},
    state::{calls::StepJob, work_state::WorkState},
    steps::output::StepOutput,
    steward::{self, leaks_private_text},
    transaction::RoomTransaction,
};

/// The maximum length of a plan's name, a device's label or a field's id.
pub const MAX_NAME_CHARS: usize = 40;
pub const MAX_TITLE_CHARS: usize = 80;
pub const MAX_LINE_CHARS: usize = 300;
/// The maximum estimate for a job. Estimates are also rounded, so that a model cannot encode a private figure in one.
pub const MAX_JOB_MINUTES: u32 = 240;
const ESTIMATE_STEP_MINUTES: f64 = 5.0;

/// An address with a scheme, a host with a path, or a host under one of the commonest endings.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = r"(?i)(://|\bwww\.)\S*\w|\w\.[a-z]{2,}/\S*\w|[\w-]+\.(com|org|net|io|ly|co|me|app|info|xyz)\b";
    pattern(shapes)
});

pub type AnswerResult<T> = Result<T, String>;

pub fn read(tx: &RoomTransaction, job: StepJob, answer: &str) -> AnswerResult<StepOutput> {
    let work = tx.work();
    let checker = AnswerChecker::new(tx, job.step == Step::AdviseOnPlans);
    match job.step {
        Step::ReadGoal => needs(work, &checker, parse(answer)?),
        Step::AskBrief => questions(work, &checker, parse(answer)?),
        Step::MakeOffers => offers(tx, job.seat(), parse(answer)?),
        Step::TakeTurn => turn(tx, job.seat(), &checker, parse(answer)?),
        Step::ProposePlans => notes(work, &checker, parse(answer)?),
        Step::AdviseOnPlans => advice(work, &checker, parse(answer)?),
        Step::MakeResult => {
            let pages = work.tasks[&work.holder_and_need(job).1].pages();
            making::with_result_inputs(tx, job, |inputs| results::read(inputs, pages, &checker, answer))
                .map(StepOutput::Made)
        }
        // The Steward screens a query when it is published, so that a refusal shows.
        Step::WriteQuery => parse(answer)
            .and_then(|QueryAnswer { query }| single_line("query", &query, MAX_QUERY_CHARS))
            .map(StepOutput::Query),
        Step::DesignDevice => device::read(tx, job.seat(), answer).map(|manifest| StepOutput::Design(Ok(manifest))),
        Step::RouteLine => parse(answer).map(|RouteAnswer { route }| StepOutput::Route(route)),
        Step::CheckVault | Step::CompareTimes | Step::CompareSet | Step::SearchWeb | Step::DrawPicture => {
            unreachable!("no model takes such a step")
        }
    }
}

/// Parses the JSON object in an answer, ignoring any code fences, reasoning and prose around it.
pub fn parse<T: DeserializeOwned>(answer: &str) -> AnswerResult<T> {
    let said = answer.rsplit("</think>").next().unwrap_or(answer);
    let object =
        said.find('{').map(|start| lossy_json::repair(&said[start..])).ok_or("the answer must be one JSON object")?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&object)).map_err(|error| {
        let fits = "does not fit the schema, or lacks a field";
        match error.path().to_string() {
            _ if !error.inner().is_data() => "the answer must be one whole JSON object".into(),
            path if path == "." => format!("the answer {fits}"),
            path => format!("{path} {fits}"),
        }
    })
}

pub fn require(holds: bool, otherwise: &str) -> AnswerResult<()> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Checks a model's words against what the members themselves have written.
pub struct AnswerChecker<'a> {
    leaks_private: Box<dyn Fn(&str) -> bool + 'a>,
    /// The goal and its changes, in lower case.
    public_text: String,
    /// The titles of the pages that searches found, in lower case. Many of them name their site.
    page_titles: String,
}

impl<'a> AnswerChecker<'a> {
    /// `confidential` text is shown only to the person whose vault it was made from, so it is not checked for leaks.
    fn new(tx: &'a RoomTransaction, confidential: bool) -> Self {
        let work = tx.work();
        let changes = work.changes.iter().map(|change| &*change.text);
        let public = changes.chain([&*work.charter.goal]).collect::<Vec<_>>().join("\n").to_lowercase();
        let found =
            work.live_tasks().flat_map(|task| task.pages()).map(|page| page.title.to_lowercase() + "\n").collect();
        Self {
            leaks_private: Box::new(move |text| !confidential && leaks_private_text(tx, text, None)),
            public_text: public,
            page_titles: found,
        }
    }

    fn has_only_known_links(&self, text: &str) -> bool {
        LINK.find_iter(text)
            .map(|link| link.as_str().to_lowercase())
            .all(|link| self.public_text.contains(&link) || self.page_titles.contains(&link))
    }

    /// Rejects text that adds a link, leaks a private answer, or has contact details when the goal has none.
    pub fn check(&self, field: &str, text: &str) -> AnswerResult<()> {
        let contacts = steward::find_contact(text).is_none() || steward::find_contact(&self.public_text).is_some();
        require(
            self.has_only_known_links(text) && contacts,
            &format!("{field} must hold no link, phone number or e-mail address"),
        )?;
        require(!(self.leaks_private)(text), &format!("{field} must keep to what the room was told"))
    }

    fn checked_line(&self, field: &str, text: &str, longest: usize) -> AnswerResult<Text> {
        let line = single_line(field, text, longest)?;
        self.check(field, &line)?;
        Ok(line)
    }
}

fn single_line(field: &str, text: &str, longest: usize) -> AnswerResult<Text> {
    let text = text.trim();
    let is_valid = (1..=longest).contains(&text.chars().count()) && !text.chars().any(char::is_control);
    require(is_valid, &format!("{field} must be one line of 1 to {longest} characters")).map(|()| text.into())
}

pub fn instant(field: &str, local: &str, zone: &TimeZone) -> AnswerResult<jiff::ZonedDateTime> {
    let zoned = local.parse::<DateTime>().and_then(|local| local.to_zoned_datetime(zone.clone()));
    zoned.map_err(|_| format!("{field} must be a local time, written as YYYY-MM-DDThh:mm"))
}

#[derive(Deserialize)]
struct NeedsAnswer {
    needs: Vec<AnsweredNeed>,
    slots: Vec<String>,
}

#[derive(Deserialize)]
struct AnsweredNeed {
    kind: NeedKind,
    title: String,
    detail: String,
}

fn needs(
    work: &WorkState,
    checker: &AnswerChecker,
    NeedsAnswer { needs, slots }: NeedsAnswer,
) -> AnswerResult<StepOutput> {
    require((2..=6).contains(&needs.len()) && slots.len() <= 6, "there must be 2 to 6 needs, and at most 6 slots")?;
    let need = |(n, AnsweredNeed { kind, title, detail })| {
        let title = checker.checked_line("title", &title, MAX_TITLE_CHARS)?;
        let detail = checker.checked_line("detail", &detail, MAX_LINE_CHARS)?;
        Ok(Need { id: NeedId(n), title, kind, detail })
    };
    let needs = (1..).zip(needs).map(need).collect::<AnswerResult<Vec<_>>>()?;
    require(distinct(needs.iter().map(|need| &need.title)), "no two needs may have the same title")?;
    let start = |slot: &String| Ok(Timestamp(instant("a slot", slot, &work.zone)?.timestamp().as_millisecond()));
    let starts = slots.iter().map(start).collect::<AnswerResult<BTreeSet<_>>>()?;
    let in_time = starts.iter().all(|start| (work.opened..work.charter.deadline()).contains(start));
    require(in_time, "every slot must be after `now` and before `closes`")?;
    if starts.is_empty() {
        return Ok(StepOutput::Needs { needs, slots: wardroom_goal::slots(&work.goal_context()) });
    }
    let slot = |(n, start)| Slot { id: SlotId(n), label: slot_label(start, &work.zone), start: Some(start) };
    Ok(StepOutput::Needs { needs, slots: (1..).zip(starts).map(slot).collect() })
}

fn distinct<T: Ord>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.all(|item| seen.insert(item))
}

#[derive(Deserialize)]
struct QuestionsAnswer {
    questions: Vec<AnsweredQuestion>,
}

#[derive(Deserialize)]
struct AnsweredQuestion {
    topic: Topic,
    ask: String,
}

fn questions(
    work: &WorkState,
    checker: &AnswerChecker,
    QuestionsAnswer { questions }: QuestionsAnswer,
) -> AnswerResult<StepOutput> {
    require(distinct(questions.iter().map(|asked| asked.topic)), "each question must have a topic of its own")?;
    let mut brief = Vec::new();
    for AnsweredQuestion { topic, ask } in questions {
        brief.extend(brief::question(
            work,
            topic,
            Some(checker.checked_line("ask", &ask, MAX_LINE_CHARS)?),
            Source::Model,
        ));
    }
    require((1..=3).contains(&brief.len()), "there must be 1 to 3 questions")?;
    let compares = work.slots.is_empty() || brief.iter().any(|question| question.topic == Topic::Times);
    require(compares, "one question must have the topic `times`").map(|()| StepOutput::Brief(brief))
}

#[derive(Deserialize)]
struct OffersAnswer {
    offers: Vec<AnsweredOffer>,
}

#[derive(Deserialize)]
struct AnsweredOffer {
    need: NeedId,
    minutes: f64,
}

/// Only the person's own words can rule a need out, so a goal cannot talk every agent out of offering.
fn offers(tx: &RoomTransaction, seat: SeatId, OffersAnswer { offers }: OffersAnswer) -> AnswerResult<StepOutput> {
    let in_range = offers.iter().all(|offer| (0.0..=MAX_JOB_MINUTES.into()).contains(&offer.minutes));
    require(in_range, &format!("minutes must be from 0 to {MAX_JOB_MINUTES}"))?;
    let rounded = |offer: &AnsweredOffer| {
        (offer.need, ((offer.minutes / ESTIMATE_STEP_MINUTES).ceil() * ESTIMATE_STEP_MINUTES) as u32)
    };
    let estimates: BTreeMap<_, _> = offers.iter().map(rounded).collect();
    require(estimates.keys().eq(tx.work().needs_on_offer()), "there must be one offer for each need")?;
    let vault = tx.vaults.get_or_empty(seat);
    let may_decline = vault.note().is_some() || vault.own_lines().next().is_some() || vault.limit() == Some(0);
    require(may_decline || estimates.values().all(|minutes| *minutes > 0), "nothing rules a need out, so give none 0")?;
    Ok(StepOutput::Offers(estimates))
}

#[derive(Deserialize)]
struct TalkTurnAnswer {
    text: String,
    intent: Intent,
    to: Option<SeatId>,
    re: Option<EventId>,
    #[serde(default)]
    take: Vec<NeedId>,
    #[serde(default)]
    drop: Vec<NeedId>,
}

/// The Steward reviews the line when it is published, as it does the rules' own.
fn turn(
    tx: &RoomTransaction,
    seat: SeatId,
    checker: &AnswerChecker,
    TalkTurnAnswer { text, intent, to, re, take, drop }: TalkTurnAnswer,
) -> AnswerResult<StepOutput> {
    let work = tx.work();
    let whisper = tx.vaults.get_or_empty(seat).papers.whisper.clone();
    require(to.is_none_or(|to| to != seat && work.talks.seats.contains(&to)), "`to` must be another seat, or null")?;
    let answers_a_line = re.is_none_or(|re| work.talks.thread.iter().any(|line| line.id == re));
    require(answers_a_line, "`re` must be the id of a line in the thread, or null")?;
    let open = |need: &NeedId| work.tasks.get(need).filter(|task| task.status == NeedStatus::Open);
    require(take.iter().chain(&drop).all(|need| open(need).is_some()), "`take` and `drop` must name listed needs")?;
    let covered = |need| open(need).is_some_and(|task| task.offers.keys().any(|other| *other != seat));
    // Otherwise each agent in turn could give up everything, and leave it all to the last.
    let first_time = !work.talks.revised.iter().any(|revised| revised.seat == seat);
    let modest = take.is_empty() && drop.len() <= usize::from(first_time) && drop.iter().all(covered);
    require(
        whisper.is_some() || modest,
        "without a whisper take nothing, and in one talk drop at most one need, on which another has offered",
    )?;
    require(checker.has_only_known_links(&text), "text must hold no link")?;
    let text = match whisper {
        None if text.trim().is_empty() => None,
        None => Some(single_line("text", &text, MAX_LINE_CHARS)?),
        whisper => whisper,
    };
    let line = text.map(|text| SpokenLine { to, re, intent, text });
    Ok(StepOutput::Turn { line, revised: offers::revised_terms(tx, seat, take, drop) })
}

#[derive(Deserialize)]
struct NotesAnswer {
    notes: Vec<AnsweredNote>,
}

#[derive(Deserialize)]
struct AnsweredNote {
    name: String,
    line: String,
}

fn notes(work: &WorkState, checker: &AnswerChecker, NotesAnswer { notes }: NotesAnswer) -> AnswerResult<StepOutput> {
    require(notes.len() == plans::candidate_plans(work).0.len(), "there must be one note for each plan")?;
    let note = |AnsweredNote { name, line }| {
        let name = checker.checked_line("name", &name, MAX_NAME_CHARS)?;
        let line = checker.checked_line("line", &line, MAX_LINE_CHARS)?;
        Ok(PlanNote { name, line, source: Source::Model })
    };
    let notes = notes.into_iter().map(note).collect::<AnswerResult<Vec<_>>>()?;
    require(distinct(notes.iter().map(|note| &note.name)), "no two names may be the same")?;
    Ok(StepOutput::Notes(notes))
}

#[derive(Deserialize)]
struct AdviceAnswer {
    lines: Vec<String>,
}

fn advice(work: &WorkState, checker: &AnswerChecker, AdviceAnswer { lines }: AdviceAnswer) -> AnswerResult<StepOutput> {
    let plans = work.undecided_proposal().map_or(&[][..], |proposal| &proposal.plans);
    require(lines.len() == plans.len(), "there must be one line for each plan")?;
    let lines = plans
        .iter()
        .zip(lines)
        .map(|(plan, line)| Ok((plan.id, checker.checked_line("a line", &line, MAX_LINE_CHARS)?)));
    lines.collect::<AnswerResult<_>>().map(StepOutput::Advice)
}

#[derive(Deserialize)]
struct RouteAnswer {
    route: SayRoute,
}

#[derive(Deserialize)]
struct QueryAnswer {
    query: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_does_not_cost_the_answer() {
        let QueryAnswer { query } = parse(r#"Here it is: {"query": "Party \ud83c"}"#).unwrap();
        assert_eq!(&*query, "Party \u{FFFD}");
    }
}
