//! A sensor's readings, the ripple when a reading rises past its threshold, and the silence timeout.

use serde_json::json;
use wardroom_core::Result;
use wardroom_schema::{
    DeviceId, Refusal, SeatId,
    room::{Act, Audience, Observed, PostReading, ReadingTaken, Sender},
};

use super::machine::{DeviceBehaviour, DeviceCall, DeviceCallError, DeviceMachine};
use crate::{state::quotas::Quota, text::check_text, transaction::RoomTransaction};

/// Readings per device. Bounded because a room's whole log is read whenever the room wakes.
const MAX_READINGS: usize = 20_000;
/// Ripples from all of a room's devices. Each ripple can add results, and every snapshot holds all results.
const MAX_RIPPLES: usize = 50;

pub fn record_reading(
    tx: &mut RoomTransaction,
    seat: SeatId,
    id: DeviceId,
    PostReading { field, value, nonce }: PostReading,
) -> Result<ReadingTaken> {
    let work = tx.work();
    work.check_open(tx.now())?;
    let device = work.devices.all.get(&id).filter(|device| device.seat == Some(seat) && !work.seats[&seat].left);
    let device = device.ok_or(Refusal::NotFound { what: "device" })?;
    nonce.iter().try_for_each(|nonce| check_text("a nonce", nonce, 255))?;
    let named = nonce.map(|nonce| tx.signer(seat.into()).stamp_for(&format!("reading {nonce}"), &[]));
    let nonces = match named {
        Some(stamp) if tx.has_event(stamp.id)? => vec![stamp.id],
        _ => Vec::new(),
    };
    let stamp = named.unwrap_or_else(|| tx.new_stamp());
    let manifest = device.manifest();
    let called = DeviceMachine { manifest, booked: Vec::new(), nonces }
        .call(stamp.id, DeviceCall::Report { field: &field, value });
    called.map_err(|error| match error {
        DeviceCallError::ReusedNonce => Refusal::Replayed { what: "nonce" },
        DeviceCallError::Oversized => Refusal::invalid("a value is within a million million of zero"),
        DeviceCallError::UnknownField | DeviceCallError::DoubleBooking | DeviceCallError::OutsideHours => {
            Refusal::invalid(format!(
                "this device's fields are {}",
                json!(Vec::from_iter(manifest.fields.iter().map(|own| &own.id)))
            ))
        }
    })?;
    if device.reading_count >= MAX_READINGS {
        return Err(Refusal::RoomLimit { what: "readings from one device", limit: MAX_READINGS }.into());
    }
    let own = manifest.fields.iter().find(|own| own.id == field).expect("the device took this field");
    let was_over = device.latest.get(&field).is_some_and(|last| last.value > own.threshold);
    let rippled =
        value > own.threshold && !was_over && work.has_quota(Quota::DeviceChanges, MAX_RIPPLES, device.owner, 1);
    let amount = |value: f64| format!("{value} {}", own.unit).trim_end().to_owned();
    let text = format!("{}: {field} is {}, which is over {}.", work.label(seat), amount(value), amount(own.threshold));
    // Before the first offers there is nothing to reopen.
    let needs = if work.has_offered() { device.tasks(work).map(|task| task.need.id).collect() } else { Vec::new() };

    let content = json!(PostReading { field, value, nonce: None }).to_string().into();
    let event_id = tx.sign_and_emit(
        stamp,
        seat.into(),
        Audience::Room,
        None,
        Act::Observe { source: Observed::Device, content, via: None },
    );
    if rippled {
        tx.emit_reply(seat, Some(event_id), Act::Ripple { text: text.into(), needs, withdraws: false, via: None });
    }
    Ok(ReadingTaken { event_id, rippled })
}

pub fn mark_silent(tx: &mut RoomTransaction) -> bool {
    let mut devices = tx.work().devices.all.iter();
    let silent = devices.find(|(_, device)| device.silence_deadline().is_some_and(|at| at <= tx.now()));
    let Some((&device, _)) = silent else { return false };
    tx.emit_public(Sender::Host, Act::Offline { device });
    true
}
