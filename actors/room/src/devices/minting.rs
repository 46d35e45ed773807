//! Minting: a form or a sentence fills a template, the device is tested, and its owner approves the manifest's hash.

use std::{collections::BTreeSet, time::Duration};

use wardroom_core::policy::is_plain_name;
use wardroom_goal::value_lists;
use wardroom_schema::{
    DeviceId, Refusal, SeatId, Text, Timestamp,
    chain::Digest,
    room::{
        Act, DeviceField, DeviceKind, DeviceState, DeviceTemplate, Manifest, MintDevice, Minted, Minting, NeedKind,
        NeedStatus, SeatRole, Sender,
    },
    time::Period,
};

use super::machine::{DeviceMachine, MAX_READING_VALUE, self_test};
use crate::{
    membership::{relinking, seating},
    state::{
        names,
        quotas::Quota,
        signer::canonical_json,
        work_state::{Task, WorkState},
    },
    text::check_text,
    transaction::RoomTransaction,
};

/// Devices per room, including those whose minting failed.
const MAX_DEVICES: usize = 16;
const MAX_FIELDS: usize = 8;
const MAX_WINDOWS: usize = 32;
const MAX_UNIT_CHARS: usize = 16;
const DEFAULT_HOLD_MINUTES: u32 = 120;
const MAX_HOLD_MINUTES: u32 = 30 * 24 * 60;
const DEFAULT_SILENCE_TIMEOUT: Period = Period::seconds(300);
const MIN_SILENCE_TIMEOUT: Duration = Duration::from_secs(1);
const MIN_WINDOW_DURATION: Duration = Duration::from_secs(60);

pub fn templates(work: &WorkState) -> Vec<DeviceTemplate> {
    let plain = |base: DeviceKind, label: &str| DeviceTemplate {
        id: base.as_str().into(),
        label: label.into(),
        base,
        fields: Vec::new(),
        minutes: None,
    };
    let own = [plain(DeviceKind::Resource, "Something to book"), plain(DeviceKind::Device, "A sensor")];
    own.into_iter().chain(work.pack().into_iter().flat_map(|pack| pack.devices.clone())).collect()
}

/// Validates a template. An error gives the invalid key and the reason.
pub fn check_template(
    DeviceTemplate { base, fields, minutes, .. }: &DeviceTemplate,
) -> Result<(), (&'static str, String)> {
    let mut ids = BTreeSet::new();
    let is_valid = |DeviceField { id, unit, threshold }: &DeviceField| {
        is_plain_name(id)
            && ids.insert(id.clone())
            && unit.chars().count() <= MAX_UNIT_CHARS
            && !unit.chars().any(char::is_control)
            && threshold.abs() < MAX_READING_VALUE
    };
    match base {
        DeviceKind::Resource if !fields.is_empty() => Err(("fields", "go only with a device".into())),
        DeviceKind::Device if minutes.is_some() => Err(("minutes", "go only with a resource".into())),
        _ if minutes.is_some_and(|minutes| !(1..=MAX_HOLD_MINUTES).contains(&minutes)) => {
            Err(("minutes", format!("are 1 to {MAX_HOLD_MINUTES}")))
        }
        _ if fields.len() > MAX_FIELDS || !fields.iter().all(is_valid) => Err((
            "fields",
            format!(
                "are at most {MAX_FIELDS}, each with its own id of letters, digits, - and _, a unit of up to {MAX_UNIT_CHARS} characters and a threshold below a million million"
            ),
        )),
        _ => Ok(()),
    }
}

/// Validates a form, whether a person or a model filled it, and builds its manifest. An error quotes no value.
pub fn design(work: &WorkState, owner: SeatId, form: MintDevice, now: Timestamp) -> Result<Manifest, String> {
    let all = templates(work);
    let template = all.iter().find(|template| Some(&template.id) == form.template.as_ref()).ok_or_else(|| {
        format!("template is one of {}", all.iter().map(|template| &*template.id).collect::<Vec<_>>().join(", "))
    })?;
    let label = names::check(form.label.as_ref().unwrap_or(&template.label))
        .map_err(|_| "label is one line of 1 to 80 characters")?;
    let fields = form.fields.unwrap_or(template.fields.clone());
    let minutes = form.minutes.or(template.minutes);
    let filled = DeviceTemplate { fields, minutes, ..template.clone() };
    check_template(&filled).map_err(|(key, why)| format!("{key} {why}"))?;
    let kind = template.base;
    let windows = form.windows.unwrap_or_default();
    let is_resource = kind == DeviceKind::Resource;
    if is_resource {
        let is_valid = windows.iter().all(|open| open.end.since(open.start) >= MIN_WINDOW_DURATION && open.end > now);
        if !(1..=MAX_WINDOWS).contains(&windows.len()) || !is_valid || form.silence.is_some() {
            return Err(format!(
                "a resource has no silence, and 1 to {MAX_WINDOWS} windows that each last a minute or more and have yet to end"
            ));
        }
    } else if filled.fields.is_empty() || !windows.is_empty() || form.resource.is_some() {
        return Err("a device has at least one field, and no windows or resource".into());
    } else if form.silence.is_some_and(|silence| silence.0 < MIN_SILENCE_TIMEOUT) {
        return Err("silence is a second or more".into());
    }
    let usual = |of| of == NeedKind::Place || (!is_resource && of == NeedKind::Schedule);
    let usual = || work.live_tasks().filter(|task| usual(task.need.kind)).map(|task| task.need.id).collect();
    let is_named = form.needs.is_some();
    let needs: BTreeSet<_> = form.needs.map_or_else(usual, BTreeSet::from_iter);
    if needs.is_empty() && !is_named {
        return Err("needs must be given, since the room has none of the kind that this usually serves".into());
    }
    if needs.is_empty() || !needs.iter().all(|need| work.live_tasks().any(|task| task.need.id == *need)) {
        return Err("needs must name at least one of the room's current needs, and nothing else".into());
    }
    if form.resource.is_some() && !work.is_opener(owner) {
        return Err(
            "only the room's opener in person (`as_me`) can name a resource across rooms; leave `resource` out".into(),
        );
    }
    let name = names::check(form.resource.as_deref().unwrap_or(&label))
        .map_err(|_| "resource is one line of 1 to 80 characters")?;
    let shown = [&label, &name]
        .into_iter()
        .map(|words| &**words)
        .chain(filled.fields.iter().flat_map(|field| [&*field.id, &*field.unit]));
    if let Some(policy) = shown.into_iter().find_map(|words| work.breached_policy(words)) {
        return Err(format!("the Steward would stop its words: {}", work.explain_policy(&policy)));
    }
    Ok(Manifest {
        template: template.id.clone(),
        kind,
        needs: needs.into_iter().collect(),
        fields: filled.fields,
        windows,
        minutes: is_resource.then(|| minutes.unwrap_or(DEFAULT_HOLD_MINUTES)),
        resource: (is_resource && work.is_opener(owner)).then(|| value_lists::normalise(&name).into()),
        silence: (!is_resource).then(|| form.silence.unwrap_or(DEFAULT_SILENCE_TIMEOUT)),
        label: label.into(),
    })
}

/// Tests the device that `owner` is minting, and puts it up for approval. Returns the call's public result.
pub fn publish(tx: &mut RoomTransaction, owner: SeatId, designed: Result<Manifest, String>) -> String {
    let (device, _) = tx.work().devices.minting_for(owner).expect("a design is for a device that is being minted");
    let mut emit_step = |step| tx.emit_public(Sender::Host, Act::Mint { device, step });
    let tested = designed.and_then(|manifest| {
        let tests =
            self_test(&manifest, || DeviceMachine { manifest: &manifest, booked: Vec::new(), nonces: Vec::new() });
        let failed =
            tests.iter().find(|test| !test.passed).map(|test| format!("it failed the test that it {}", test.name));
        emit_step(Minting::Design { manifest: manifest.clone() });
        emit_step(Minting::Attack { tests });
        failed.map_or(Ok(manifest), Err)
    });
    let (step, result) = match tested {
        Ok(manifest) => (
            Minting::Publish { manifest: Digest::of(canonical_json(&manifest)) },
            format!("Designed {}", manifest.label),
        ),
        Err(why) => (Minting::Failed { why: why.as_str().into() }, format!("No device: {why}")),
    };
    emit_step(step);
    result
}

pub fn mint(tx: &mut RoomTransaction, owner: SeatId, form: MintDevice) -> Result<Minted, Refusal> {
    tx.work().check_plan_room("devices")?;
    let work = tx.work();
    work.check_signed(owner, tx.now())?;
    if !work.has_quota(Quota::Devices, MAX_DEVICES, owner, 1) {
        return Err(Refusal::RoomLimit { what: "devices", limit: MAX_DEVICES });
    }
    if work.tasks.is_empty() || work.devices.minting_for(owner).is_some() {
        return Err(Refusal::NotYet { why: "the goal or your last device is still being read; try again in a moment" });
    }
    let device = DeviceId(work.devices.all.len() as u32 + 1);
    let Some(words) = form.sentence.clone() else {
        let manifest = design(work, owner, form, tx.now()).map_err(Refusal::invalid)?;
        tx.emit_public(owner, Act::Mint { device, step: Minting::Read { words: manifest.label.clone() } });
        publish(tx, owner, Ok(manifest));
        return Ok(Minted { id: device });
    };
    check_text("a sentence", &words, 500)?;
    if form != (MintDevice { sentence: Some(words.clone()), ..MintDevice::default() }) {
        return Err(Refusal::invalid("send either a `sentence` or a form"));
    }
    if tx.policy.rooms.model.is_none() {
        return Err(Refusal::ServiceUnset { what: "model to read a sentence", key: "model" });
    }
    if let Some(policy) = work.breached_policy(&words) {
        return Err(Refusal::invalid(format!("the Steward would stop its words: {}", work.explain_policy(&policy))));
    }
    tx.emit_public(owner, Act::Mint { device, step: Minting::Read { words } });
    Ok(Minted { id: device })
}

/// Approves a device and seats it. Approving it again keeps its seat and revokes its earlier token.
pub fn approve(tx: &mut RoomTransaction, owner: SeatId, id: DeviceId, hash: &Text) -> Result<SeatId, Refusal> {
    let work = tx.work();
    work.check_seated(owner, tx.now())?;
    let device = work.devices.all.get(&id).ok_or(Refusal::NotFound { what: "device" })?;
    if device.owner != owner {
        return Err(Refusal::not_allowed("only whoever minted a device can approve it"));
    }
    let manifest = device.hash.filter(|_| device.state() != DeviceState::Failed);
    let manifest = manifest.ok_or(Refusal::NotYet { why: "this device has not passed its tests" })?;
    if hash.trim().parse() != Ok(manifest) {
        return Err(Refusal::WrongManifest);
    }
    if let Some(seat) = device.seat {
        if work.seats[&seat].left {
            return Err(Refusal::NotFound { what: "seat" });
        }
        relinking::revoke_device_token(tx, owner, seat)?;
        return Ok(seat);
    }
    let Manifest { label, kind, resource, .. } = device.manifest().clone();
    // The seat may have passed to a guest since the device was minted.
    if resource.is_some() && !work.is_opener(owner) {
        return Err(Refusal::not_allowed(
            "only the room's opener in person can approve a resource across rooms; mint it again",
        ));
    }
    // Needs that are still undecided are planned again, since the new resource can offer on them.
    let is_undecided = |task: &&Task| matches!(task.status, NeedStatus::Proposed | NeedStatus::NoOffers);
    let needs = match kind {
        DeviceKind::Resource => device.tasks(work).filter(is_undecided).map(|task| task.need.id).collect(),
        DeviceKind::Device => Vec::new(),
    };
    let seat = seating::seat_device_or_bot(tx, label.to_string(), SeatRole::Device)?;
    tx.emit_public(owner, Act::Mint { device: id, step: Minting::Approved { manifest, seat } });
    if !needs.is_empty() {
        let text = format!("{label} can now be booked.").into();
        tx.emit_public(Sender::Host, Act::Ripple { text, needs, withdraws: false, via: None });
    }
    Ok(seat)
}
