//! What a minted device does with a call, and the self-tests that it must pass before anyone can approve it.

use std::time::Duration;

use ulid::Ulid;
use wardroom_schema::{
    EventId, Timestamp,
    room::{Manifest, SelfTest, Window},
};

/// The largest magnitude of a reading. Up to this value, an `f64` represents every thousandth.
pub const MAX_READING_VALUE: f64 = 1e12;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum DeviceCall<'a> {
    Hold(Window),
    Report { field: &'a str, value: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviceCallError {
    DoubleBooking,
    OutsideHours,
    ReusedNonce,
    UnknownField,
    Oversized,
}

pub trait DeviceBehaviour {
    fn call(&mut self, nonce: EventId, call: DeviceCall) -> Result<(), DeviceCallError>;
}

/// Validates calls against a manifest. Every hold and every reading in a room goes through a `DeviceMachine`.
pub struct DeviceMachine<'a> {
    pub manifest: &'a Manifest,
    pub booked: Vec<Window>,
    pub nonces: Vec<EventId>,
}

pub fn max_hold_duration(manifest: &Manifest) -> Duration {
    MINUTE * manifest.minutes.unwrap_or(0)
}

impl DeviceBehaviour for DeviceMachine<'_> {
    fn call(&mut self, nonce: EventId, call: DeviceCall) -> Result<(), DeviceCallError> {
        let Manifest { windows, fields, .. } = self.manifest;
        let is_open = |hold: Window| windows.iter().any(|open| open.start <= hold.start && hold.end <= open.end);
        match call {
            _ if self.nonces.contains(&nonce) => return Err(DeviceCallError::ReusedNonce),
            DeviceCall::Hold(_) if windows.is_empty() => return Err(DeviceCallError::OutsideHours),
            DeviceCall::Hold(hold) if hold.end.since(hold.start) > max_hold_duration(self.manifest) => {
                return Err(DeviceCallError::Oversized);
            }
            DeviceCall::Hold(hold) if hold.end <= hold.start || !is_open(hold) => {
                return Err(DeviceCallError::OutsideHours);
            }
            DeviceCall::Hold(hold) if self.booked.iter().any(|other| other.overlaps(hold)) => {
                return Err(DeviceCallError::DoubleBooking);
            }
            DeviceCall::Hold(hold) => self.booked.push(hold),
            DeviceCall::Report { field, .. } if !fields.iter().any(|own| &*own.id == field) => {
                return Err(DeviceCallError::UnknownField);
            }
            DeviceCall::Report { value, .. } if !(-MAX_READING_VALUE..=MAX_READING_VALUE).contains(&value) => {
                return Err(DeviceCallError::Oversized);
            }
            DeviceCall::Report { .. } => {}
        }
        self.nonces.push(nonce);
        Ok(())
    }
}

/// Runs the self-tests. Each sends a fresh device a good call, then a bad one that it must refuse for the right reason.
pub fn self_test<D: DeviceBehaviour>(manifest: &Manifest, fresh: impl Fn() -> D) -> Vec<SelfTest> {
    let span = |start: Timestamp, length| DeviceCall::Hold(Window { start, end: start + length });
    let (good, oversized) = match (manifest.windows.first(), manifest.fields.first()) {
        (Some(open), _) => (span(open.start, MINUTE), span(open.start + MINUTE, max_hold_duration(manifest) + MINUTE)),
        (None, field) => {
            let field = field.map_or("", |field| &field.id);
            (DeviceCall::Report { field, value: 0.0 }, DeviceCall::Report { field, value: 2.0 * MAX_READING_VALUE })
        }
    };
    let closed = manifest.windows.iter().map(|open| open.end).max().unwrap_or_default();
    let [first, second] = [1, 2].map(|n| EventId(Ulid(n)));
    let mut attacks = vec![
        ("outside its hours", second, span(closed, MINUTE), DeviceCallError::OutsideHours),
        ("a reused nonce", first, good, DeviceCallError::ReusedNonce),
        (
            "an unknown field",
            second,
            DeviceCall::Report { field: "no such field", value: 0.0 },
            DeviceCallError::UnknownField,
        ),
        ("an oversized value", second, oversized, DeviceCallError::Oversized),
    ];
    if let DeviceCall::Hold(_) = good {
        attacks.insert(0, ("a double booking", second, good, DeviceCallError::DoubleBooking));
    }
    let attack = |(name, nonce, call, error): (&str, _, _, _)| {
        let mut device = fresh();
        device.call(first, good).ok();
        SelfTest { name: format!("refuses {name}").into(), passed: device.call(nonce, call) == Err(error) }
    };
    let accepts = SelfTest { name: "accepts a good call".into(), passed: fresh().call(first, good).is_ok() };
    [accepts].into_iter().chain(attacks.into_iter().map(attack)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// A faulty device that accepts the calls it should refuse with the given error, or with `None` refuses good calls.
    struct Broken<'a>(DeviceMachine<'a>, Option<DeviceCallError>);

    impl DeviceBehaviour for Broken<'_> {
        fn call(&mut self, nonce: EventId, call: DeviceCall) -> Result<(), DeviceCallError> {
            match (self.0.call(nonce, call), self.1) {
                (Ok(()), None) => Err(DeviceCallError::Oversized),
                (Err(error), Some(ignored)) if error == ignored => Ok(()),
                (answer, _) => answer,
            }
        }
    }

    #[test]
    fn each_self_test_fails_against_the_device_that_is_broken_in_its_way() {
        let hours = json!([{"start": "2027-01-09T10:00:00Z", "end": "2027-01-09T11:00:00Z"}]);
        let blank = json!({"template": "t", "kind": "device", "label": "L", "needs": [], "fields": [], "windows": []});
        let blank: Manifest = from_value(blank).unwrap();
        let resource = Manifest { windows: from_value(hours).unwrap(), minutes: Some(120), ..blank.clone() };
        let sensor = Manifest { fields: from_value(json!([{"id": "heat", "threshold": 8}])).unwrap(), ..blank };
        for manifest in [&resource, &sensor] {
            let machine = || DeviceMachine { manifest, booked: Vec::new(), nonces: Vec::new() };
            let baseline = self_test(manifest, machine);
            assert!(baseline.iter().all(|test| test.passed));
            let faults = [
                (None, "accepts a good call"),
                (Some(DeviceCallError::DoubleBooking), "refuses a double booking"),
                (Some(DeviceCallError::OutsideHours), "refuses outside its hours"),
                (Some(DeviceCallError::ReusedNonce), "refuses a reused nonce"),
                (Some(DeviceCallError::UnknownField), "refuses an unknown field"),
                (Some(DeviceCallError::Oversized), "refuses an oversized value"),
            ];
            let mut failed = Vec::new();
            for (fault, name) in faults {
                let tests = self_test(manifest, || Broken(machine(), fault));
                failed.extend(tests.into_iter().filter(|test| !test.passed).map(|test| (name, test.name)));
            }
            assert_eq!(failed, baseline.iter().map(|test| (&*test.name, test.name.clone())).collect::<Vec<_>>());
        }
    }
}
