//! A sensor's readings, the ripple when a reading rises past its threshold, and the silence timeout.

use serde_json::json;
use wardroom_core::Result;
use wardroom_schema::{
    DeviceId, Refusal, RoomId, SeatId,
    room::{Act, Audience, Observed, PostReading, ReadingTaken, Sender},
};

use super::machine::{Call, Device, Machine, Objection};
use crate::room::{Rooms, clerk::Clerk, quotas::Quota, text::check_words};

/// Readings per device. Bounded because a room's whole log is read whenever the room wakes.
const MOST_READINGS: usize = 20_000;
/// Ripples from all of a room's devices. Each ripple can add results, and every snapshot holds all results.
const MAX_RIPPLES: usize = 50;

fn take(
    clerk: &mut Clerk,
    seat: SeatId,
    id: DeviceId,
    PostReading { field, value, nonce }: PostReading,
) -> Result<ReadingTaken, Refusal> {
    let table = clerk.table();
    table.check_open(clerk.now())?;
    let device = table.devices.all.get(&id).filter(|device| device.seat == Some(seat) && !table.seats[&seat].left);
    let device = device.ok_or(Refusal::NotFound { what: "device" })?;
    nonce.iter().try_for_each(|nonce| check_words("a nonce", nonce, 255))?;
    let stamp =
        nonce.map_or_else(|| clerk.stamp(), |nonce| clerk.pen(seat.into()).stamp_for(&format!("reading {nonce}"), &[]));
    let manifest = device.manifest();
    let nonces = Vec::from_iter(clerk.knows(stamp.id).then_some(stamp.id));
    let called = Machine { manifest, booked: Vec::new(), nonces }.call(stamp.id, Call::Report { field: &field, value });
    called.map_err(|objection| match objection {
        Objection::ReusedNonce => Refusal::Replayed { what: "nonce" },
        Objection::Oversized => Refusal::invalid("a value is within a million million of zero"),
        Objection::UnknownField | Objection::DoubleBooking | Objection::OutsideHours => Refusal::invalid(format!(
            "this device's fields are {}",
            json!(Vec::from_iter(manifest.fields.iter().map(|own| &own.id)))
        )),
    })?;
    if device.taken >= MOST_READINGS {
        return Err(Refusal::RoomLimit { what: "readings from one device", limit: MOST_READINGS });
    }
    let own = manifest.fields.iter().find(|own| own.id == field).expect("the device took this field");
    let was_over = device.latest.get(&field).is_some_and(|last| last.value > own.threshold);
    let rippled =
        value > own.threshold && !was_over && table.has_quota(Quota::DeviceRipples, MAX_RIPPLES, device.owner, 1);
    let amount = |value: f64| format!("{value} {}", own.unit).trim_end().to_owned();
    let text = format!("{}: {field} is {}, which is over {}.", table.label(seat), amount(value), amount(own.threshold));
    // Before the first offers there is nothing to reopen.
    let needs = device.tasks(table).filter(|_| table.has_offered()).map(|task| task.need.id).collect();

    let content = json!(PostReading { field, value, nonce: None }).to_string().into();
    let event_id = clerk.sign(
        stamp,
        seat.into(),
        Audience::Room,
        None,
        Act::Observe { source: Observed::Device, content, via: None },
    );
    if rippled {
        clerk.reply(seat, Some(event_id), Act::Ripple { text: text.into(), needs, withdraws: false, via: None });
    }
    Ok(ReadingTaken { event_id, rippled })
}

pub fn mark_silent(clerk: &mut Clerk) -> bool {
    let mut devices = clerk.table().devices.all.iter();
    let silent = devices.find(|(_, device)| device.falls_silent().is_some_and(|at| at <= clerk.now()));
    silent.map(|(device, _)| *device).map(|device| clerk.tell(Sender::Host, Act::Offline { device })).is_some()
}

impl Rooms {
    pub async fn report(&self, room: RoomId, seat: SeatId, id: DeviceId, reading: PostReading) -> Result<ReadingTaken> {
        self.act(room, move |clerk| take(clerk, seat, id, reading)).await
    }
}
