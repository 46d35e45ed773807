//! The state of a room's devices, folded from their events, and their views.

mod holds;
mod machine;
mod minting;
mod readings;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

pub use holds::{pending_resource_offers, release_unconfirmed, settle_holds};
pub use minting::{check_template, design, publish, templates};
pub use readings::mark_silent;
use wardroom_schema::{
    DeviceId, NeedId, SeatId, Text, Timestamp,
    chain::Digest,
    room::{
        Attacks, DeviceKind, DeviceState, DeviceView, Health, Hold, HoldState, LatestReading, Manifest, MintProgress,
        MintStage, Minting, NamedNeed, PostReading, Reading, StageView,
    },
};

use super::{
    Viewer, names,
    state::push_bounded,
    table::{Task, WorkState},
};

const MAX_READINGS_SHOWN: usize = 24;

#[derive(Clone, Default)]
pub struct Devices {
    pub all: BTreeMap<DeviceId, Device>,
    /// Held and confirmed holds by number, each with its resource's seat.
    pub holds: BTreeMap<u32, (SeatId, Hold)>,
    pub holds_taken: u32,
}

#[derive(Clone)]
pub struct Device {
    pub owner: SeatId,
    /// The device's label, or the sentence that requested it.
    pub description: Text,
    /// When each minting stage ended.
    stage_ends: Vec<Timestamp>,
    pub manifest: Option<Arc<Manifest>>,
    attacks: Option<Attacks>,
    pub hash: Option<Digest>,
    failure: Option<(Text, Timestamp)>,
    pub micro_usd: Option<u64>,
    pub seat: Option<SeatId>,
    /// The time of the device's approval or last reading, moved later by any downtime since.
    last_seen: Timestamp,
    offline: bool,
    latest: BTreeMap<Text, Arc<Reading>>,
    readings: VecDeque<Arc<Reading>>,
    reading_count: usize,
    last_hold: Option<Hold>,
}

impl Device {
    pub fn state(&self) -> DeviceState {
        match self {
            Self { failure: Some(_), .. } => DeviceState::Failed,
            Self { seat: Some(_), .. } => DeviceState::Seated,
            Self { hash: Some(_), .. } => DeviceState::Approve,
            _ => DeviceState::Minting,
        }
    }

    fn manifest(&self) -> &Manifest {
        self.manifest.as_ref().expect("a device is designed before it is approved")
    }

    /// The live tasks for the needs that the device was minted for, or for their successors.
    fn tasks<'a>(&'a self, work: &'a WorkState) -> impl Iterator<Item = &'a Task> {
        let needs = self.manifest.as_ref().map_or(&[][..], |manifest| &manifest.needs);
        work.live_tasks().filter(move |task| needs.iter().any(|need| work.is_or_succeeds(task.need.id, *need)))
    }

    fn silence_deadline(&self) -> Option<Timestamp> {
        Some(self.last_seen + self.manifest.as_ref()?.silence?.0).filter(|_| self.seat.is_some() && !self.offline)
    }
}

impl Devices {
    fn seated_at_mut(&mut self, seat: SeatId) -> &mut Device {
        self.all.values_mut().find(|device| device.seat == Some(seat)).expect("only a device sends such an event")
    }

    fn seated_at(&self, seat: SeatId) -> &Device {
        self.all.values().find(|device| device.seat == Some(seat)).expect("only a device holds")
    }

    /// The seat that minted the device in `seat`, or `None` if `seat` is not a device's.
    pub fn owner_of(&self, seat: SeatId) -> Option<SeatId> {
        self.all.values().find(|device| device.seat == Some(seat)).map(|device| device.owner)
    }

    /// The device that `owner` is still minting, whose sentence a model call is reading.
    pub fn minting_for(&self, owner: SeatId) -> Option<(DeviceId, &Device)> {
        let mut own = self.all.iter().filter(|(_, device)| device.owner == owner);
        own.find(|(_, device)| device.state() == DeviceState::Minting).map(|(id, device)| (*id, device))
    }

    pub fn confirmed_hold(&self, need: NeedId) -> Option<(&Text, Hold)> {
        let mut holds = self.holds.values();
        let (seat, hold) = holds.find(|(_, hold)| (hold.need, hold.state) == (need, HoldState::Confirmed))?;
        Some((&self.seated_at(*seat).manifest().label, *hold))
    }

    /// The name that identifies a seat's resource across the opener's rooms. A guest's resource has none.
    pub fn resource_at(&self, seat: SeatId) -> Option<Text> {
        self.seated_at(seat).manifest().resource.clone()
    }

    pub fn next_silence_deadline(&self) -> Option<Timestamp> {
        self.all.values().filter_map(Device::silence_deadline).min()
    }

    /// The timestamps that are moved later after downtime.
    pub fn clocks_mut(&mut self) -> impl Iterator<Item = &mut Timestamp> {
        self.all.values_mut().map(|device| &mut device.last_seen)
    }

    pub fn apply_mint(&mut self, id: DeviceId, by: Option<SeatId>, step: &Minting, at: Timestamp) {
        if let (Minting::Read { words }, Some(owner)) = (step, by) {
            let device = Device {
                owner,
                description: words.clone(),
                stage_ends: Vec::new(),
                manifest: None,
                attacks: None,
                hash: None,
                failure: None,
                micro_usd: None,
                seat: None,
                last_seen: at,
                offline: false,
                latest: BTreeMap::new(),
                readings: VecDeque::new(),
                reading_count: 0,
                last_hold: None,
            };
            self.all.insert(id, device);
        }
        let device = self.all.get_mut(&id).expect("minting begins with its reading");
        match step {
            Minting::Read { .. } => {}
            Minting::Design { manifest } => device.manifest = Some(Arc::new(manifest.clone())),
            Minting::Attack { tests } => {
                device.attacks =
                    Some(Attacks { passed: tests.iter().filter(|test| test.passed).count(), total: tests.len() });
            }
            Minting::Publish { manifest } => device.hash = Some(*manifest),
            Minting::Failed { why } => return device.failure = Some((why.clone(), at)),
            Minting::Approved { seat, .. } => return (device.seat, device.last_seen) = (Some(*seat), at),
        }
        device.stage_ends.push(at);
    }

    pub fn apply_hold(&mut self, seat: SeatId, n: u32, hold: Hold) {
        self.seated_at_mut(seat).last_hold = Some(hold);
        self.holds_taken = self.holds_taken.max(n);
        match hold.state {
            HoldState::Released => self.holds.remove(&n),
            HoldState::Held | HoldState::Confirmed => self.holds.insert(n, (seat, hold)),
        };
    }

    pub fn apply_reading(&mut self, seat: SeatId, content: &str, at: Timestamp) {
        let PostReading { field, value, .. } = serde_json::from_str(content).expect("a device's content is a reading");
        let device = self.seated_at_mut(seat);
        let reading = Arc::new(Reading { field: field.clone(), value, t: at.0 });
        (device.last_seen, device.offline) = (at, false);
        device.reading_count += 1;
        device.latest.insert(field, reading.clone());
        push_bounded(&mut device.readings, reading, MAX_READINGS_SHOWN);
    }

    /// Marks the devices that match `which` as offline, because they fell silent or left the room.
    pub fn mark_offline(&mut self, which: impl Fn(DeviceId, &Device) -> bool) {
        for (id, device) in &mut self.all {
            if which(*id, device) {
                device.offline = true;
            }
        }
    }
}

impl WorkState {
    fn seated_devices(&self) -> impl Iterator<Item = (SeatId, &Device)> {
        let seated = self.devices.all.values().filter_map(|device| Some((device.seat?, device)));
        seated.filter(|(seat, _)| !self.seats[seat].left)
    }

    pub fn devices_of(&self, owner: SeatId) -> Vec<SeatId> {
        self.seated_devices().filter(|(_, device)| device.owner == owner).map(|(seat, _)| seat).collect()
    }

    /// Each resource with each task that it serves.
    pub fn bookable(&self) -> impl Iterator<Item = (SeatId, &Task)> {
        let resources = self.seated_devices().filter(|(_, device)| device.manifest().kind == DeviceKind::Resource);
        resources.flat_map(|(seat, device)| device.tasks(self).map(move |task| (seat, task)))
    }
}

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
    let mut standing = work.devices.holds.values().filter(|(seat, _)| Some(*seat) == device.seat);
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
        hold: standing.next_back().map(|(_, hold)| *hold).or(device.last_hold),
    }
}
