//! The steps that check state and change nothing.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use wardroom_runtime::access::Caller;
use wardroom_schema::runtime::{Change, RootQuery};

use super::play::{StoryRunner, StoryStepResult};
use crate::{
    story::{
        fields::{StepFields, parse},
        pattern,
    },
    whole::{whole, whole_history},
};

/// Splits a step into the label under its verb and the remaining fields, which are the pattern.
pub fn split_label(verb: &str, mut fields: StepFields) -> Result<(String, Value), String> {
    Ok((parse(fields.remove(verb).unwrap_or_default())?, fields.into()))
}

pub fn compare(what: &str, expected: &Value, found: Value) -> StoryStepResult {
    pattern::check(what, expected, &found)?;
    Ok(found)
}

impl StoryRunner {
    /// An answer that may hold long texts, as a client would read it.
    pub fn json(&self, answer: &impl Serialize) -> StoryStepResult {
        Ok(whole(&self.services, answer)?)
    }

    pub async fn expect_record(&self, fields: StepFields) -> StoryStepResult {
        let (label, expected) = split_label("expect", fields)?;
        let record =
            self.services.tree_reads.assignment(&Caller::Operator, self.labels.assignment(&label)?, None).await?;
        compare(&label, &expected, self.json(&record)?)
    }

    pub fn expect_card(&self, fields: StepFields) -> StoryStepResult {
        let (label, expected) = split_label("expect_card", fields)?;
        compare(&format!("{label}'s card"), &expected, json!(self.labels.card(&label)?))
    }

    pub fn expect_effect(&self, fields: StepFields) -> StoryStepResult {
        let (label, expected) = split_label("expect_effect", fields)?;
        compare(&format!("{label}'s effect"), &expected, json!(self.labels.effect(&label)?))
    }

    pub fn expect_cards(&self, person: String, expected: &Value) -> StoryStepResult {
        compare(
            "cards",
            expected,
            self.json(&self.services.tree_reads.cards(&self.caller(Some(person))?, None, None)?.cards)?,
        )
    }

    pub async fn expect_transcript(&self, label: &str, expected: &Value) -> StoryStepResult {
        let transcript =
            self.services.tree_reads.thread(&Caller::Operator, self.labels.thread(label)?, None, None).await?;
        compare("transcript", expected, self.json(&transcript.messages)?)
    }

    /// The newest root in an assignment's thread, which is how a story finds work that the runtime began.
    pub fn newest(&self, label: &str) -> StoryStepResult {
        let query = RootQuery { thread: Some(self.labels.thread(label)?), ..RootQuery::default() };
        let roots = self.services.tree_reads.roots(&Caller::Operator, query)?.roots;
        self.json(roots.first().ok_or(format!("there is no root in {label}'s thread"))?)
    }

    pub fn expect_events(&self, label: &str, order: Vec<String>, times: BTreeMap<String, usize>) -> StoryStepResult {
        if order.is_empty() && times.is_empty() {
            return Err("`events` checks nothing without `order` or `times`".into());
        }
        let logged = whole_history(self.services.context.store(), self.labels.assignment(label)?.root)?.events;
        let events: Vec<_> = logged.iter().map(|logged| json!(logged)).collect();
        let told = logged.iter().map(|logged| &logged.event);
        let told: Vec<_> =
            told.map(|event| format!("{} {}", self.labels.name(event.assignment_id), event.change.kind())).collect();
        for (phrase, expected) in times {
            let found = self.matching_positions(&phrase, &events)?.len();
            if found != expected {
                return Err(format!("expected {phrase:?} {expected} times, found it {found} times in {told:?}").into());
            }
        }
        let mut from = 0;
        for phrase in &order {
            let place = self.matching_positions(phrase, &events)?.into_iter().find(|&place| place >= from);
            from =
                1 + place.ok_or(format!("expected {order:?} in that order, found no {phrase:?} there in {told:?}"))?;
        }
        Ok(events.into())
    }

    /// The positions of the events that match a phrase such as `child reported inbox=true`.
    fn matching_positions(&self, phrase: &str, events: &[Value]) -> Result<Vec<usize>, String> {
        let [label, kind, ref fields @ ..] = phrase.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(format!("{phrase:?} is not a label followed by a kind of event"));
        };
        // A kind that exists may still lack its fields here, which is another error.
        if let Some(why) = parse::<Change>(json!({ "kind": kind })).err().filter(|why| why.contains("unknown variant"))
        {
            return Err(why);
        }
        let id = self.labels.assignment(label)?;
        if events[0]["assignment_id"] != json!(id.root) {
            return Err(format!("{label} is in another tree"));
        }
        let own = |&place: &usize| events[place]["assignment_id"] == json!(id) && events[place]["kind"] == kind;
        let mut places: Vec<_> = (0..events.len()).filter(own).collect();
        for field in fields {
            let (key, value) = field.split_once('=').ok_or(format!("{field:?} is not of the form field=value"))?;
            if places.iter().all(|&place| events[place].get(key).is_none()) {
                return Err(format!("no \"{label} {kind}\" event has a field `{key}`"));
            }
            let value = serde_json::from_str(value).unwrap_or_else(|_| json!(value));
            places.retain(|&place| events[place][key] == value);
        }
        Ok(places)
    }
}
