//! A model fills in a device's form from a sentence. It writes no code, and its form is checked like a person's.

use serde::Deserialize;
use serde_json::json;
use wardroom_schema::{
    NeedId, SeatId, Text, Timestamp,
    room::{DeviceField, Manifest, MintDevice, Window},
};

use super::{
    answers::{LONGEST_NAME, Read, instant, parse},
    prompts::Asking,
    shape::{list, local_time, number, object, one_of, some_of, text},
};
use crate::room::{clerk::Clerk, devices, table::Table, times::day_and_time};

pub fn asking(table: &Table, owner: SeatId, asked: Timestamp) -> Asking {
    let task = "Fill in the form for the thing that `sentence` describes. Choose a template whose base is `resource` for something \
        that is booked: give the `windows` in which it can be, in local times, and no `fields`. Choose one whose base is `device` \
        for a sensor: give its `fields`, each with an id of letters and _, and no `windows`. `needs` are those that it bears on.";
    let templates = devices::templates(table);
    let needs = Vec::from_iter(table.live().map(|task| &task.need));
    let sentence = table.devices.minting_for(owner).map(|(_, device)| &device.words);
    let material = json!({
        "sentence": sentence, "now": day_and_time(asked, &table.zone), "goal": table.charter.goal, "needs": needs, "templates": templates,
    });
    let shape = object([
        ("template", one_of(templates.iter().map(|template| &template.id))),
        ("label", text(LONGEST_NAME)),
        ("fields", list(object([("id", text(LONGEST_NAME)), ("unit", text(16)), ("threshold", number())]), 0, 8)),
        ("windows", list(object([("start", local_time()), ("end", local_time())]), 0, 14)),
        ("needs", some_of(&Vec::from_iter(needs.iter().map(|need| need.id)))),
    ]);
    Asking(task, material, shape)
}

#[derive(Deserialize)]
struct Form {
    template: Text,
    label: Text,
    #[serde(default)]
    fields: Vec<DeviceField>,
    #[serde(default)]
    windows: Vec<Hours>,
    #[serde(default)]
    needs: Vec<NeedId>,
}

#[derive(Deserialize)]
struct Hours {
    start: String,
    end: String,
}

pub fn read(clerk: &Clerk, owner: SeatId, answer: &str) -> Read<Manifest> {
    let table = clerk.table();
    let Form { template, label, fields, windows, needs } = parse(answer)?;
    let at =
        |field, local: &str| instant(field, local, &table.zone).map(|at| Timestamp(at.timestamp().as_millisecond()));
    let window = |Hours { start, end }: &Hours| Ok(Window { start: at("start", start)?, end: at("end", end)? });
    let form = MintDevice {
        template: Some(template),
        label: Some(label),
        fields: Some(fields).filter(|fields| !fields.is_empty()),
        windows: Some(windows.iter().map(window).collect::<Read<_>>()?),
        needs: Some(needs).filter(|needs| !needs.is_empty()),
        ..MintDevice::default()
    };
    devices::design(table, owner, form, clerk.now())
}
