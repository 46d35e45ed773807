//! A model improves on the result that the rules make. The host keeps control of what must be correct: the agreed
//! amounts, the UTC offsets of times, and each part's provenance.

use serde::Deserialize;
use serde_json::{Value, json};
use wardroom_goal::times::{day_and_time, format_with_offset, to_zoned};
use wardroom_schema::{
    Text,
    room::{
        Amount, Appointment, Budget, BudgetRow, Letter, List, ListItem, Made, NeedKind, PlaceOption, Places,
        Provenance, Timetable, WebPage,
    },
};

use super::{
    answer_schema::{list, local_time, number, object, one_or_null, text},
    answers::{AnswerChecker, AnswerResult, MAX_LINE_CHARS, instant, parse, require},
    prompts::PromptParts,
};
use crate::{
    results::{
        by_rules::{self, ResultInputs},
        validation,
    },
    text::{eq_ignore_case, prose_strings},
};

const MAX_ANSWER_ITEMS: usize = 30;

pub fn prompt_parts(inputs: &ResultInputs, pages: &[WebPage]) -> PromptParts {
    let ResultInputs { goal_context, need, slots, common, people, jobs, changes, .. } = inputs;
    let line = || text(MAX_LINE_CHARS);
    let (task, schema) = match need.kind {
        NeedKind::Place if !pages.is_empty() => (
            "Give up to 5 options for the place: those that the goal or its changes name, spelled as there, and then those \
             among the `pages` that would suit, each with its page's `url`. Any other's `url` is null. Make up no names of \
             businesses. Say why each suits, and what to check.",
            object([(
                "options",
                list(
                    object([
                        ("name", line()),
                        ("why", line()),
                        ("check", line()),
                        ("url", one_or_null(pages.iter().map(|page| &page.url))),
                    ]),
                    0,
                    5,
                ),
            )]),
        ),
        NeedKind::Place => (
            "Give up to 5 options for the place: those that the goal or its changes name, spelled as there, and then kinds \
             of place that would suit. Make up no names of businesses. Say why each suits, and what to check.",
            object([("options", list(object([("name", line()), ("why", line()), ("check", line())]), 0, 5))]),
        ),
        NeedKind::Schedule => (
            "Give the schedule, in local times. Keep to the days and hours of the goal and its changes, and else to a slot \
             at which all are free. Leave `where` empty unless a place is named. `steps` are what to do beforehand, and say \
             which times are your own suggestion.",
            object([
                (
                    "items",
                    list(
                        object([("title", line()), ("start", local_time()), ("end", local_time()), ("where", line())]),
                        0,
                        MAX_ANSWER_ITEMS,
                    ),
                ),
                ("steps", list(line(), 0, 10)),
            ]),
        ),
        NeedKind::Budget => (
            "The rows of `first_version` stand. Suggest up to 8 things on which its amount might be spent, in its currency, \
             that together come to no more than that amount.",
            object([("suggested", list(object([("label", line()), ("amount", number())]), 0, 8))]),
        ),
        NeedKind::List => (
            "Give the list of things to bring or do: those of `first_version` that are no estimate, spelled as there, and then \
             whatever else is plainly needed. Share them out evenly; `who` is one of `people`, or null.",
            object([("items", list(object([("label", line()), ("who", one_or_null(*people))]), 1, MAX_ANSWER_ITEMS))]),
        ),
        NeedKind::Draft => (
            "Write the text that the need asks for, ready to send, in plain text and in `maker`'s name. Use the facts of the \
             goal, its changes and `first_version`, and make up no others.",
            object([("subject", line()), ("body", json!({"type": "string"}))]),
        ),
    };
    let at = |at| day_and_time(at, goal_context.zone);
    let free = slots.iter().filter(|slot| common.is_some_and(|common| common.contains(&slot.id)));
    let data = json!({
        "goal": goal_context.goal,
        "goal_written": at(goal_context.opened),
        "changes": changes.iter().map(|(said, text)| json!({"said": at(*said), "text": text})).collect::<Value>(),
        "need": need,
        "maker": inputs.maker,
        "people": people,
        "all_are_free": free.filter_map(|slot| slot.start).map(at).collect::<Value>(),
        "jobs": jobs.iter().map(|job| json!({"job": job.need.title, "who": job.who})).collect::<Value>(),
        "pages": pages,
        "first_version": json!(by_rules::make(inputs))["data"],
    });
    PromptParts(task, data, schema)
}

pub fn read(inputs: &ResultInputs, pages: &[WebPage], checker: &AnswerChecker, answer: &str) -> AnswerResult<Made> {
    let made = match by_rules::make(inputs) {
        Made::Place(first) => Made::Place(merge_places(first, pages, parse(answer)?)),
        Made::Schedule(first) => Made::Schedule(merge_timetable(first, inputs, parse(answer)?)?),
        Made::Budget(first) => Made::Budget(merge_budget(first, parse(answer)?)?),
        Made::List(first) => Made::List(merge_list(first, inputs, parse(answer)?)?),
        Made::Draft(_) | Made::Image(_) => Made::Draft(parse::<Letter>(answer)?),
    };
    validation::check(&made, inputs.need.kind, inputs.goal_context.zone)?;
    prose_strings(&json!(made)).into_iter().try_for_each(|words| checker.check("the answer", words))?;
    Ok(made)
}

#[derive(Deserialize)]
struct PlacesAnswer {
    options: Vec<AnsweredPlace>,
}

#[derive(Deserialize)]
struct AnsweredPlace {
    name: Text,
    why: Text,
    check: Text,
    #[serde(default)]
    url: Option<Text>,
}

/// Adds the model's places to the rules' places and choice. A place whose URL the search did not return is dropped.
fn merge_places(mut first: Places, pages: &[WebPage], PlacesAnswer { options }: PlacesAnswer) -> Places {
    for AnsweredPlace { name, why, check, url } in options {
        let url = url.filter(|url| !url.is_empty());
        if url.as_ref().is_some_and(|url| !pages.iter().any(|page| page.url == *url)) {
            continue;
        }
        let provenance = if url.is_some() { Provenance::Search } else { Provenance::Estimate };
        match first.options.iter_mut().find(|option| eq_ignore_case(&option.name, &name)) {
            Some(named) => (named.why, named.check, named.url) = (why, check, url),
            None => first.options.push(PlaceOption { provenance, name, why, check, url }),
        }
    }
    first
}

fn merge_timetable(
    first: Timetable,
    inputs: &ResultInputs,
    Timetable { items, steps }: Timetable,
) -> AnswerResult<Timetable> {
    require(!items.is_empty() || first.items.is_empty(), "there must be at least one item")?;
    let zone = inputs.goal_context.zone;
    let first_day = to_zoned(inputs.goal_context.opened, zone).date();
    let placed = |field, written: &Text| {
        let time = instant(field, written, zone)?;
        require(time.date() >= first_day, &format!("{field} must not be before the goal was written"))?;
        Ok::<Text, String>(format_with_offset(&time))
    };
    let item = |item: Appointment| {
        Ok(Appointment { start: placed("start", &item.start)?, end: placed("end", &item.end)?, ..item })
    };
    Ok(Timetable { items: items.into_iter().map(item).collect::<AnswerResult<_>>()?, steps })
}

#[derive(Deserialize)]
struct BudgetAnswer {
    suggested: Vec<AnsweredExpense>,
}

#[derive(Deserialize)]
struct AnsweredExpense {
    label: Text,
    amount: Amount,
}

fn merge_budget(first: Budget, BudgetAnswer { suggested }: BudgetAnswer) -> AnswerResult<Budget> {
    let sum = suggested.iter().fold(0, |sum: u64, spend| sum.saturating_add(spend.amount.0));
    require(sum <= first.amount.0, "the suggested amounts must come to no more than the budget's `amount`")?;
    let row =
        |AnsweredExpense { label, amount }| BudgetRow { label, amount, who: None, provenance: Provenance::Estimate };
    Ok(Budget { suggested: suggested.into_iter().map(row).collect(), ..first })
}

#[derive(Deserialize)]
struct ListAnswer {
    items: Vec<AnsweredItem>,
}

#[derive(Deserialize)]
struct AnsweredItem {
    label: Text,
    who: Option<Text>,
}

/// What the rules found in the members' own words stays, and whatever the model adds is an estimate.
fn merge_list(
    List { items: mut all, web }: List,
    inputs: &ResultInputs,
    ListAnswer { items }: ListAnswer,
) -> AnswerResult<List> {
    let seated = items.iter().all(|thing| thing.who.as_ref().is_none_or(|who| inputs.people.contains(who)));
    require(seated, "`who` must be one of `people`, or null")?;
    all.retain(|item| item.provenance != Provenance::Estimate);
    for AnsweredItem { label, who } in items {
        if !all.iter().any(|item| eq_ignore_case(&item.label, &label)) {
            all.push(ListItem { label, who, provenance: Provenance::Estimate });
        }
    }
    Ok(List { items: all, web })
}
