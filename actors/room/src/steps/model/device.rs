//! A model fills in a device's form from a sentence. It writes no code, and its form is checked like a person's.

use serde::Deserialize;
use serde_json::json;
use wardroom_goal::times::day_and_time;
use wardroom_schema::{
    NeedId, SeatId, Text, Timestamp,
    room::{DeviceField, Manifest, MintDevice, Window},
};

use super::{
    answer_schema::{list, local_time, number, object, one_of, some_of, text},
    answers::{AnswerResult, MAX_NAME_CHARS, instant, parse},
    prompts::PromptParts,
};
use crate::{devices, state::work_state::WorkState, transaction::RoomTransaction};

pub fn prompt_parts(work: &WorkState, owner: SeatId, asked: Timestamp) -> PromptParts {
    let task = "Fill in the form for the thing that `sentence` describes. Choose a template whose base is `resource` for something \
        that is booked: give the `windows` in which it can be, in local times, and no `fields`. Choose one whose base is `device` \
        for a sensor: give its `fields`, each with an id of letters and _, and no `windows`. `needs` are those that it bears on.";
    let templates = devices::templates(work);
    let needs = Vec::from_iter(work.live_tasks().map(|task| &task.need));
    let sentence = work.devices.minting_for(owner).map(|(_, device)| &device.description);
    let data = json!({
        "sentence": sentence, "now": day_and_time(asked, &work.zone), "goal": work.charter.goal, "needs": needs, "templates": templates,
    });
    let schema = object([
        ("template", one_of(templates.iter().map(|template| &template.id))),
        ("label", text(MAX_NAME_CHARS)),
        ("fields", list(object([("id", text(MAX_NAME_CHARS)), ("unit", text(16)), ("threshold", number())]), 0, 8)),
        ("windows", list(object([("start", local_time()), ("end", local_time())]), 0, 14)),
        ("needs", some_of(&Vec::from_iter(needs.iter().map(|need| need.id)))),
    ]);
    PromptParts(task, data, schema)
}

#[derive(Deserialize)]
struct DeviceFormAnswer {
    template: Text,
    label: Text,
    #[serde(default)]
    fields: Vec<DeviceField>,
    #[serde(default)]
    windows: Vec<AnsweredWindow>,
    #[serde(default)]
    needs: Vec<NeedId>,
}

#[derive(Deserialize)]
struct AnsweredWindow {
    start: String,
    end: String,
}

pub fn read(tx: &RoomTransaction, owner: SeatId, answer: &str) -> AnswerResult<Manifest> {
    let work = tx.work();
    let DeviceFormAnswer { template, label, fields, windows, needs } = parse(answer)?;
    let at =
        |field, local: &str| instant(field, local, &work.zone).map(|at| Timestamp(at.timestamp().as_millisecond()));
    let window = |AnsweredWindow { start, end }: &AnsweredWindow| {
        Ok(Window { start: at("start", start)?, end: at("end", end)? })
    };
    let form = MintDevice {
        template: Some(template),
        label: Some(label),
        fields: Some(fields).filter(|fields| !fields.is_empty()),
        windows: Some(windows.iter().map(window).collect::<AnswerResult<_>>()?),
        needs: Some(needs).filter(|needs| !needs.is_empty()),
        ..MintDevice::default()
    };
    devices::design(work, owner, form, tx.now())
}
