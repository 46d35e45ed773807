//! Expands a step that stands for several requests into one step each, so that the server can crash between any two.

use serde_json::{Value, json};

use super::{
    play::StoryRunner,
    room::{EVERYONE, StoryRoom, WATCHER},
};
use crate::{
    room_client::items,
    story::{
        StepError,
        fields::{StepFields, parse},
        script::Names,
    },
};

/// Bounds `times`, well past the longest window of a room's state.
const MAX_TIMES: usize = 1000;

/// A copy of the step with the key `without` removed and the fields of `with` added.
fn rewritten(step: &StepFields, without: &str, with: Value) -> Value {
    let mut step = step.clone();
    step.remove(without);
    step.extend(with.as_object().cloned().unwrap_or_default());
    step.into()
}

fn open_questions(view: &Value) -> impl Iterator<Item = &Value> {
    items(&view["mine"]["brief"]).iter().filter(|question| question["status"] == "open")
}

impl StoryRunner {
    /// The steps that this one stands for, or `None` if it makes at most one request.
    pub async fn expand_step(&self, step: &StepFields) -> Result<Option<Vec<StepFields>>, StepError> {
        let parts = if let (Some(_), Some(people)) = (step.get("open"), step.get("people")) {
            let people = parse::<Names>(people.clone())?.list();
            let seats = step.get("seats").cloned().unwrap_or(people.len().into());
            let opening = rewritten(step, "people", json!({"by": people.first(), "seats": seats}));
            Some([opening].into_iter().chain(people.iter().skip(1).map(|name| json!({ "join": name }))).collect())
        } else if let Some(who) = step.get("seat") {
            self.room()?.expand_seat_step(who, step).await?
        } else {
            None
        };
        Ok(parts.map(|parts| parse(Value::Array(parts))).transpose()?)
    }
}

impl StoryRoom {
    async fn expand_seat_step(&self, who: &Value, step: &StepFields) -> Result<Option<Vec<Value>>, StepError> {
        let names = if who == EVERYONE { self.present().await? } else { parse::<Names>(who.clone())?.list() };
        let Some(name) = names.first() else { return Err("`seat` names nobody".into()) };
        if let Some(phase) = step.get("plays_until") {
            return self.expand_plays_until(&names, phase, step).await.map(Some);
        }
        let parts: Vec<_> = if who != name {
            names.iter().map(|name| rewritten(step, "seat", json!({ "seat": name }))).collect()
        } else if let Some(times) = step.get("times") {
            let times = parse(times.clone()).ok().filter(|times| *times <= MAX_TIMES);
            vec![rewritten(step, "times", json!({})); times.ok_or(format!("`times` is 1 to {MAX_TIMES}"))?]
        } else if let Some(Value::Object(answers)) = step.get("answers") {
            let answer = |(topic, value)| rewritten(step, "answers", json!({"answers": topic, "value": value}));
            answers.iter().map(answer).collect()
        } else if step.get("skips").is_some_and(|topic| topic == "the rest") {
            let skip = |question: &Value| rewritten(step, "skips", json!({"skips": question["id"]}));
            open_questions(&self.view(name).await?).map(skip).collect()
        } else if step.get("every") == Some(&Value::Bool(true)) {
            let view = self.view(name).await?;
            let kind = step.get("accepts").or(step.get("declines"));
            let asks = items(&view["mine"]["asks"]).iter().filter(|ask| Some(&ask["kind"]) == kind);
            asks.map(|ask| rewritten(step, "every", json!({"id": ask["id"], "revision": ask["revision"]}))).collect()
        } else {
            return Ok(None);
        };
        if parts.is_empty() { Err(format!("this step leaves {name} nothing to do").into()) } else { Ok(Some(parts)) }
    }

    /// The names of the people who have not left.
    async fn present(&self) -> Result<Vec<String>, StepError> {
        let view = self.view(WATCHER).await?;
        let sits = |id: Value| items(&view["seats"]).iter().any(|seat| seat["seat"] == id && seat["state"] != "left");
        Ok(self.people.iter().filter(|(_, seat)| sits(json!(seat))).map(|(name, _)| name.clone()).collect())
    }

    /// A step that answers the room's next request to one of these people, followed by the `plays_until` step again.
    async fn expand_plays_until(
        &self,
        names: &[String],
        phase: &Value,
        step: &StepFields,
    ) -> Result<Vec<Value>, StepError> {
        if step.len() > 2 {
            return Err("`plays_until` takes no key but `seat`".into());
        }
        let mut now = Value::Null;
        for name in names {
            let view = self.view(name).await?;
            now = view["phase"].clone();
            let next = match items(&view["mine"]["asks"]).first() {
                _ if now == *phase => return Ok(Vec::new()),
                Some(Value::Object(ask)) => {
                    let choice = (ask["kind"] == "tension").then(|| &view["plans"][0]["id"]);
                    let (kind, id, revision) = (&ask["kind"], &ask["id"], &ask["revision"]);
                    json!({"seat": name, "accepts": kind, "id": id, "revision": revision, "choice": choice})
                }
                _ if now == "brief" && open_questions(&view).next().is_some() => {
                    json!({"seat": name, "skips": "the rest"})
                }
                _ => continue,
            };
            return Ok(vec![next, step.clone().into()]);
        }
        Err(format!("the room is in {now} and not {phase}, and asks nothing more of {}", names.join(" or ")).into())
    }
}
