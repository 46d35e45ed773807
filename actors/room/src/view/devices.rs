//! A room's devices as a viewer sees them.

use wardroom_schema::{
    DeviceId, Timestamp,
    room::{
        DeviceKind, DeviceState, DeviceView, Health, LatestReading, MintProgress, MintStage, NamedNeed, Reading,
        StageView,
    },
};

use crate::state::{devices::Device, names, viewer::Viewer, work_state::WorkState};

pub fn views(work: &WorkState, viewer: Viewer) -> Vec<DeviceView> {
    work.devices.all.iter().map(|(id, device)| view(work, *id, device, viewer)).collect()
}

fn view(work: &WorkState, id: DeviceId, device: &Device, viewer: Viewer) -> DeviceView {
    let state = device.state();
    let manifest = device.manifest.as_deref();
    let mine = viewer.seat() == Some(device.owner);
    let ms = |from: Timestamp, to: Timestamp| to.since(from).as_millis() as u64;
    let stages = MintStage::ALL.iter().enumerate().map(|(n, &name)| {
        let took = device.stage_ends.get(n).map(|over| ms(device.stage_ends[n.saturating_sub(1)], *over));
        let running = state == DeviceState::Minting && n == device.stage_ends.len();
        let state =
            took.map_or(if running { MintProgress::Running } else { MintProgress::Pending }, |_| MintProgress::Done);
        StageView { name, state, took }
    });
    let over = device.failure.as_ref().map(|(_, at)| *at).or(device.stage_ends.get(MintStage::ALL.len() - 1).copied());
    let fields = manifest.map_or(Vec::new(), |manifest| manifest.fields.clone());
    let latest = fields.iter().filter_map(|field| {
        let Reading { value, t, .. } = **device.latest.get(&field.id)?;
        let (unit, threshold) = (field.unit.clone(), field.threshold);
        Some(LatestReading { field: field.id.clone(), value, unit, threshold, over: value > threshold, t })
    });
    let mut active_holds = work.devices.holds.values().filter(|(seat, _)| Some(*seat) == device.seat);
    DeviceView {
        id,
        label: match device.seat {
            Some(seat) => work.label(seat),
            None => names::strip_hidden(manifest.map_or(&device.description, |manifest| &manifest.label)).into(),
        },
        template: manifest.map(|manifest| manifest.template.clone()).unwrap_or_default(),
        resource: manifest.and_then(|manifest| manifest.resource.clone()),
        state,
        health: if state == DeviceState::Seated && !device.offline { Health::Live } else { Health::Offline },
        owner: device.owner,
        seat: device.seat,
        mine,
        can_approve: mine && state == DeviceState::Approve && work.ended.is_none(),
        stages: stages.collect(),
        error: device.failure.as_ref().map(|(why, _)| why.clone()),
        tools: match manifest.map(|manifest| manifest.kind) {
            Some(DeviceKind::Resource) => vec!["hold", "confirm", "release"],
            Some(DeviceKind::Device) => vec!["report"],
            None => Vec::new(),
        },
        needs: device.tasks(work).map(|task| NamedNeed { id: task.need.id, title: task.need.title.clone() }).collect(),
        attacks: device.attacks,
        manifest: device.hash,
        cost_micro_usd: device.micro_usd,
        elapsed: over.map(|over| ms(device.stage_ends[0], over)),
        reading: Some(latest.collect::<Vec<_>>()).filter(|latest| !latest.is_empty()),
        fields,
        windows: manifest.map_or(Vec::new(), |manifest| manifest.windows.clone()),
        readings: device.readings.iter().cloned().collect(),
        hold: active_holds.next_back().map(|(_, hold)| *hold).or(device.last_hold),
    }
}
