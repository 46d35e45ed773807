//! The state of a room's devices and their holds.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use wardroom_schema::{
    DeviceId, NeedId, SeatId, Text, Timestamp,
    chain::Digest,
    room::{Attacks, DeviceKind, DeviceState, Hold, HoldState, Manifest, Minting, NeedStatus, PostReading, Reading},
};

use super::{
    window::push_bounded,
    work_state::{Task, WorkStage, WorkState},
};

const MAX_READINGS_SHOWN: usize = 24;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Devices {
    pub all: BTreeMap<DeviceId, Device>,
    /// Held and confirmed holds by number, each with its resource's seat.
    pub holds: BTreeMap<u32, (SeatId, Hold)>,
    pub holds_taken: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub owner: SeatId,
    /// The device's label, or the sentence that requested it.
    pub description: Text,
    /// When each minting stage ended.
    pub stage_ends: Vec<Timestamp>,
    pub manifest: Option<Arc<Manifest>>,
    pub attacks: Option<Attacks>,
    pub hash: Option<Digest>,
    pub failure: Option<(Text, Timestamp)>,
    pub micro_usd: Option<u64>,
    pub seat: Option<SeatId>,
    /// The time of the device's approval or last reading, moved later by any downtime since.
    last_seen: Timestamp,
    pub offline: bool,
    pub latest: BTreeMap<Text, Arc<Reading>>,
    pub readings: VecDeque<Arc<Reading>>,
    pub reading_count: usize,
    pub last_hold: Option<Hold>,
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

    pub(crate) fn manifest(&self) -> &Manifest {
        self.manifest.as_ref().expect("a device is designed before it is approved")
    }

    /// The live tasks for the needs that the device was minted for, or for their successors.
    pub(crate) fn tasks<'a>(&'a self, work: &'a WorkState) -> impl Iterator<Item = &'a Task> {
        let needs = self.manifest.as_ref().map_or(&[][..], |manifest| &manifest.needs);
        work.live_tasks().filter(move |task| needs.iter().any(|need| work.is_or_succeeds(task.need.id, *need)))
    }

    pub(crate) fn silence_deadline(&self) -> Option<Timestamp> {
        Some(self.last_seen + self.manifest.as_ref()?.silence?.0).filter(|_| self.seat.is_some() && !self.offline)
    }
}

impl Devices {
    fn seated_at_mut(&mut self, seat: SeatId) -> &mut Device {
        self.all.values_mut().find(|device| device.seat == Some(seat)).expect("only a device sends such an event")
    }

    pub(crate) fn seated_at(&self, seat: SeatId) -> &Device {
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

    /// The timestamps that are shifted after downtime.
    pub fn timers_mut(&mut self) -> impl Iterator<Item = &mut Timestamp> {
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

/// The (resource seat, need) pairs for which the resource has neither offered nor declined. Planning waits for them.
pub fn pending_resource_offers(work: &WorkState) -> Vec<(SeatId, NeedId)> {
    let silent = work.bookable().filter(|(seat, task)| {
        (&work.stage, task.status) == (&WorkStage::Plan, NeedStatus::Open)
            && !task.offers.contains_key(seat)
            && !task.declined.contains(seat)
    });
    silent.map(|(seat, task)| (seat, task.need.id)).collect()
}
