//! Parses a model's answer into a step's output. An error goes back to the model and into a root's record, so it names
//! a field and never quotes a value.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use jiff::{civil::DateTime, tz::TimeZone};
use regex::Regex;
use serde::{Deserialize, de::DeserializeOwned};
use wardroom_schema::{
    EventId, NeedId, SeatId, SlotId, Text, Timestamp,
    room::{Intent, Need, NeedKind, NeedStatus, PlanNote, SayRoute, Slot, Source, Step, Topic},
};

use super::results;
use crate::room::{
    agent, brief,
    calls::Job,
    clerk::Clerk,
    goal,
    output::{Output, Spoken, betrays},
    plans, search, steward,
    table::Table,
    text::pattern,
    times::slot_label,
};

/// The maximum length of a plan's name, a device's label or a field's id.
pub const LONGEST_NAME: usize = 40;
pub const LONGEST_TITLE: usize = 80;
pub const LONGEST_LINE: usize = 300;
/// The maximum estimate for a job. Estimates are also rounded, so that a model cannot encode a private figure in one.
pub const LONGEST_JOB: u32 = 240;
const MINUTES_APART: f64 = 5.0;

/// An address with a scheme, a host with a path, or a host under one of the commonest endings.
static LINK: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = r"(?i)(://|\bwww\.)\S*\w|\w\.[a-z]{2,}/\S*\w|[\w-]+\.(com|org|net|io|ly|co|me|app|info|xyz)\b";
    pattern(shapes)
});

pub type Read<T> = Result<T, String>;

pub fn read(clerk: &Clerk, job: Job, answer: &str) -> Read<Output> {
    let table = clerk.table();
    let known = Known::of(clerk, job.step == Step::AdviseOnPlans);
    match job.step {
        Step::ReadGoal => needs(table, &known, parse(answer)?),
        Step::AskBrief => questions(table, &known, parse(answer)?),
        Step::MakeOffers => offers(clerk, job.seat(), parse(answer)?),
        Step::TakeTurn => turn(clerk, job.seat(), &known, parse(answer)?),
        Step::ProposePlans => notes(table, &known, parse(answer)?),
        Step::AdviseOnPlans => advice(table, &known, parse(answer)?),
        Step::MakeResult => {
            let pages = table.tasks[&table.maker(job).1].pages();
            agent::with_materials(clerk, job, |materials| results::read(materials, pages, &known, answer))
                .map(Output::Made)
        }
        // The Steward screens a query when it is published, so that a refusal shows.
        Step::WriteQuery => {
            parse(answer).and_then(|Query { query }| plain("query", &query, search::LONGEST_QUERY)).map(Output::Query)
        }
        Step::DesignDevice => {
            super::device::read(clerk, job.seat(), answer).map(|manifest| Output::Design(Ok(manifest)))
        }
        Step::RouteLine => parse(answer).map(|Route { route }| Output::Route(route)),
        Step::CheckVault | Step::CompareTimes | Step::CompareSet | Step::SearchWeb | Step::DrawPicture => {
            unreachable!("no model takes such a step")
        }
    }
}

/// Parses the JSON object in an answer, ignoring any code fences, reasoning and prose around it.
pub fn parse<T: DeserializeOwned>(answer: &str) -> Read<T> {
    let said = answer.rsplit("</think>").next().unwrap_or(answer);
    let object = said.find('{').map(|start| &said[start..]).ok_or("the answer must be one JSON object")?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(object)).map_err(|error| {
        let fits = "does not fit the schema, or lacks a field";
        match error.path().to_string() {
            _ if !error.inner().is_data() => "the answer must be one whole JSON object".into(),
            path if path == "." => format!("the answer {fits}"),
            path => format!("{path} {fits}"),
        }
    })
}

pub fn require(holds: bool, otherwise: &str) -> Read<()> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Checks a model's words against what the members themselves have written.
pub struct Known<'a> {
    betrays: Box<dyn Fn(&str) -> bool + 'a>,
    /// The goal and its changes, in lower case.
    public: String,
    /// The titles of the pages that searches found, in lower case. Many of them name their site.
    found: String,
}

impl<'a> Known<'a> {
    /// `confidential` text is shown only to the person whose vault it was made from, so it is not checked for leaks.
    fn of(clerk: &'a Clerk, confidential: bool) -> Self {
        let table = clerk.table();
        let changes = table.changes.iter().map(|change| &*change.text);
        let public = changes.chain([&*table.charter.goal]).collect::<Vec<_>>().join("\n").to_lowercase();
        let found = table.live().flat_map(|task| task.pages()).map(|page| page.title.to_lowercase() + "\n").collect();
        Self { betrays: Box::new(move |text| !confidential && betrays(clerk, text, None)), public, found }
    }

    fn has_links_of(&self, text: &str) -> bool {
        LINK.find_iter(text)
            .map(|link| link.as_str().to_lowercase())
            .all(|link| self.public.contains(&link) || self.found.contains(&link))
    }

    /// Rejects text that adds a link, leaks a private answer, or has contact details when the goal has none.
    pub fn check(&self, field: &str, text: &str) -> Read<()> {
        let contacts = steward::contact(text).is_none() || steward::contact(&self.public).is_some();
        require(
            self.has_links_of(text) && contacts,
            &format!("{field} must hold no link, phone number or e-mail address"),
        )?;
        require(!(self.betrays)(text), &format!("{field} must keep to what the room was told"))
    }

    fn line(&self, field: &str, text: &str, longest: usize) -> Read<Text> {
        self.check(field, text)?;
        plain(field, text, longest)
    }
}

fn plain(field: &str, text: &str, longest: usize) -> Read<Text> {
    let text = text.trim();
    let sound = (1..=longest).contains(&text.chars().count()) && !text.chars().any(char::is_control);
    require(sound, &format!("{field} must be one line of 1 to {longest} characters")).map(|()| text.into())
}

pub fn instant(field: &str, local: &str, zone: &TimeZone) -> Read<jiff::ZonedDateTime> {
    let zoned = local.parse::<DateTime>().and_then(|local| local.to_zoned_datetime(zone.clone()));
    zoned.map_err(|_| format!("{field} must be a local time, written as YYYY-MM-DDThh:mm"))
}

#[derive(Deserialize)]
struct Breakdown {
    needs: Vec<Needed>,
    slots: Vec<String>,
}

#[derive(Deserialize)]
struct Needed {
    kind: NeedKind,
    title: String,
    detail: String,
}

fn needs(table: &Table, known: &Known, Breakdown { needs, slots }: Breakdown) -> Read<Output> {
    require((2..=6).contains(&needs.len()) && slots.len() <= 6, "there must be 2 to 6 needs, and at most 6 slots")?;
    let need = |(n, Needed { kind, title, detail })| {
        let (title, detail) =
            (known.line("title", &title, LONGEST_TITLE)?, known.line("detail", &detail, LONGEST_LINE)?);
        Ok(Need { id: NeedId(n), title, kind, detail })
    };
    let needs = (1..).zip(needs).map(need).collect::<Read<Vec<_>>>()?;
    require(distinct(needs.iter().map(|need| &need.title)), "no two needs may have the same title")?;
    let start = |slot: &String| Ok(Timestamp(instant("a slot", slot, &table.zone)?.timestamp().as_millisecond()));
    let starts = slots.iter().map(start).collect::<Read<BTreeSet<_>>>()?;
    let in_time = starts.iter().all(|start| (table.opened..table.charter.closes).contains(start));
    require(in_time, "every slot must be after `now` and before `closes`")?;
    if starts.is_empty() {
        return Ok(Output::Needs { needs, slots: goal::slots(&table.setting()) });
    }
    let slot = |(n, start)| Slot { id: SlotId(n), label: slot_label(start, &table.zone), start: Some(start) };
    Ok(Output::Needs { needs, slots: (1..).zip(starts).map(slot).collect() })
}

fn distinct<T: Ord>(mut items: impl Iterator<Item = T>) -> bool {
    let mut seen = BTreeSet::new();
    items.all(|item| seen.insert(item))
}

#[derive(Deserialize)]
struct Brief {
    questions: Vec<Asked>,
}

#[derive(Deserialize)]
struct Asked {
    topic: Topic,
    ask: String,
}

fn questions(table: &Table, known: &Known, Brief { questions }: Brief) -> Read<Output> {
    require(distinct(questions.iter().map(|asked| asked.topic)), "each question must have a topic of its own")?;
    let mut brief = Vec::new();
    for Asked { topic, ask } in questions {
        brief.extend(brief::question(table, topic, Some(known.line("ask", &ask, LONGEST_LINE)?), Source::Model));
    }
    require((1..=3).contains(&brief.len()), "there must be 1 to 3 questions")?;
    let compares = table.slots.is_empty() || brief.iter().any(|question| question.topic == Topic::Times);
    require(compares, "one question must have the topic `times`").map(|()| Output::Brief(brief))
}

#[derive(Deserialize)]
struct Offers {
    offers: Vec<Offered>,
}

#[derive(Deserialize)]
struct Offered {
    need: NeedId,
    minutes: f64,
}

/// Only the person's own words can rule a need out, so a goal cannot talk every agent out of offering.
fn offers(clerk: &Clerk, seat: SeatId, Offers { offers }: Offers) -> Read<Output> {
    let in_range = offers.iter().all(|offer| (0.0..=LONGEST_JOB.into()).contains(&offer.minutes));
    require(in_range, &format!("minutes must be from 0 to {LONGEST_JOB}"))?;
    let rounded = |offer: &Offered| (offer.need, ((offer.minutes / MINUTES_APART).ceil() * MINUTES_APART) as u32);
    let estimates: BTreeMap<_, _> = offers.iter().map(rounded).collect();
    require(estimates.keys().eq(clerk.table().on_offer()), "there must be one offer for each need")?;
    let vault = clerk.vaults.of(seat);
    let may_decline = vault.note().is_some() || vault.own_lines().next().is_some() || vault.limit() == Some(0);
    require(may_decline || estimates.values().all(|minutes| *minutes > 0), "nothing rules a need out, so give none 0")?;
    Ok(Output::Offers(estimates))
}

#[derive(Deserialize)]
struct Turn {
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
fn turn(clerk: &Clerk, seat: SeatId, known: &Known, Turn { text, intent, to, re, take, drop }: Turn) -> Read<Output> {
    let table = clerk.table();
    let whisper = clerk.vaults.of(seat).papers.whisper.clone();
    require(to.is_none_or(|to| to != seat && table.talks.seats.contains(&to)), "`to` must be another seat, or null")?;
    let answers_a_line = re.is_none_or(|re| table.talks.thread.iter().any(|line| line.id == re));
    require(answers_a_line, "`re` must be the id of a line in the thread, or null")?;
    let open = |need: &NeedId| table.tasks.get(need).filter(|task| task.status == NeedStatus::Open);
    require(take.iter().chain(&drop).all(|need| open(need).is_some()), "`take` and `drop` must name listed needs")?;
    let covered = |need| open(need).is_some_and(|task| task.offers.keys().any(|other| *other != seat));
    // Otherwise each agent in turn could give up everything, and leave it all to the last.
    let first_time = !table.talks.revised.iter().any(|revised| revised.seat == seat);
    let modest = take.is_empty() && drop.len() <= usize::from(first_time) && drop.iter().all(covered);
    require(
        whisper.is_some() || modest,
        "without a whisper take nothing, and in one talk drop at most one need, on which another has offered",
    )?;
    require(known.has_links_of(&text), "text must hold no link")?;
    let text = match whisper {
        None if text.trim().is_empty() => None,
        None => Some(plain("text", &text, LONGEST_LINE)?),
        whisper => whisper,
    };
    let line = text.map(|text| Spoken { to, re, intent, text });
    Ok(Output::Turn { line, revised: agent::revisions(clerk, seat, take, drop) })
}

#[derive(Deserialize)]
struct Notes {
    notes: Vec<Noted>,
}

#[derive(Deserialize)]
struct Noted {
    name: String,
    line: String,
}

fn notes(table: &Table, known: &Known, Notes { notes }: Notes) -> Read<Output> {
    require(notes.len() == plans::draw(table).0.len(), "there must be one note for each plan")?;
    let note = |Noted { name, line }| {
        let (name, line) = (known.line("name", &name, LONGEST_NAME)?, known.line("line", &line, LONGEST_LINE)?);
        Ok(PlanNote { name, line, source: Source::Model })
    };
    let notes = notes.into_iter().map(note).collect::<Read<Vec<_>>>()?;
    require(distinct(notes.iter().map(|note| &note.name)), "no two names may be the same")?;
    Ok(Output::Notes(notes))
}

#[derive(Deserialize)]
struct Advice {
    lines: Vec<String>,
}

fn advice(table: &Table, known: &Known, Advice { lines }: Advice) -> Read<Output> {
    let plans = table.undecided().map_or(&[][..], |proposal| &proposal.plans);
    require(lines.len() == plans.len(), "there must be one line for each plan")?;
    let lines = plans.iter().zip(lines).map(|(plan, line)| Ok((plan.id, known.line("a line", &line, LONGEST_LINE)?)));
    lines.collect::<Read<_>>().map(Output::Advice)
}

#[derive(Deserialize)]
struct Route {
    route: SayRoute,
}

#[derive(Deserialize)]
struct Query {
    query: String,
}
